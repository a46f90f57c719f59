//! A proxy on loopback that counts the bytes both ways, and can limit their rate.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::Result;

pub struct Proxy {
    pub address: String,
    line: Arc<Line>,
}

struct Line {
    bytes: AtomicU64,
    /// In each direction. Zero is no limit.
    bits_per_second: AtomicU64,
    /// Until when each direction is busy, for all connections together.
    busy: [Mutex<Instant>; 2],
}

impl Proxy {
    pub fn to(target: &str) -> Result<Self> {
        let (listener, target) = (TcpListener::bind("127.0.0.1:0")?, target.to_string());
        let busy = [(); 2].map(|()| Mutex::new(Instant::now()));
        let line = Arc::new(Line { bytes: 0.into(), bits_per_second: 0.into(), busy });
        let proxy = Self { address: listener.local_addr()?.to_string(), line: Arc::clone(&line) };
        // It has threads of its own, since tokio's timers count whole milliseconds.
        std::thread::spawn(move || -> std::io::Result<()> {
            loop {
                let (near, far) = (listener.accept()?.0, TcpStream::connect(&target)?);
                for (direction, (from, to)) in
                    [(near.try_clone()?, far.try_clone()?), (far, near)].into_iter().enumerate()
                {
                    let line = Arc::clone(&line);
                    std::thread::spawn(move || (line.carry(direction, &from, &to), to.shutdown(Shutdown::Both)));
                }
            }
        });
        Ok(proxy)
    }

    pub fn limit(&self, bits_per_second: u64) {
        self.line.bits_per_second.store(bits_per_second, Ordering::Relaxed);
    }

    pub fn take_bytes(&self) -> u64 {
        self.line.bytes.swap(0, Ordering::Relaxed)
    }
}

impl Line {
    fn carry(&self, direction: usize, mut from: &TcpStream, mut to: &TcpStream) -> std::io::Result<()> {
        to.set_nodelay(true)?;
        let mut buffer = vec![0; 32 << 10];
        while let count @ 1.. = from.read(&mut buffer)? {
            self.bytes.fetch_add(count as u64, Ordering::Relaxed);
            if let Some(time) = (8_000_000_000 * count as u64).checked_div(self.bits_per_second.load(Ordering::Relaxed))
            {
                let mut busy = self.busy[direction].lock().expect("no thread panics");
                *busy = Instant::now().max(*busy) + Duration::from_nanos(time);
                let wait = *busy - Instant::now();
                drop(busy);
                std::thread::sleep(wait);
            }
            to.write_all(&buffer[..count])?;
        }
        Ok(())
    }
}
