//! Serves a router's counts in Prometheus's text format.

use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};

use crate::connection::PAUSE;
use crate::error::Result;
use crate::router::Router;

pub(crate) async fn serve(router: Arc<Router>, listener: TcpListener) -> Result<()> {
    loop {
        match listener.accept().await {
            Ok((socket, _)) => _ = tokio::spawn(timeout(Duration::from_secs(5), respond(Arc::clone(&router), socket))),
            Err(_) => sleep(PAUSE).await,
        }
    }
}

async fn respond(router: Arc<Router>, mut socket: TcpStream) -> std::io::Result<()> {
    let mut lines = BufReader::new((&mut socket).take(16 << 10)).lines();
    let request = lines.next_line().await?.unwrap_or_default();
    while lines.next_line().await?.is_some_and(|line| !line.is_empty()) {}
    let (status, body) = match request.split([' ', '?']).take(2).collect::<Vec<_>>()[..] {
        ["GET", "/metrics"] => ("200 OK", render(&router)),
        _ => ("404 Not Found", "Ask for /metrics.\n".into()),
    };
    let head = format!("HTTP/1.1 {status}\r\nContent-Type: text/plain; version=0.0.4\r\nConnection: close");
    socket.write_all(format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes()).await
}

fn render(router: &Router) -> String {
    let (counts, subscriptions) = (&router.metrics, router.table().engine.len());
    let metrics = [
        ("messages_total", "Messages routed.", counts.messages.get()),
        ("copies_total", "Copies published for subscribers and links.", counts.copies.get()),
        ("dead_letters_total", "Dead letters published.", counts.dead_letters.get()),
        ("dropped_total", "Messages dropped for lack of room, with --at-most-once.", counts.dropped.get()),
        ("retries_total", "Copies published again.", counts.retries.get()),
        (
            "stalled_seconds_total",
            "Time spent waiting on a full or absent stream.",
            counts.stalled_milliseconds.get() / 1e3,
        ),
        ("subscriptions", "Subscriptions in force.", subscriptions as f64),
        ("refused_subscriptions", "Entries of the bucket that are refused.", router.refused().len() as f64),
        ("current", "1 if connected and caught up with the bucket.", u8::from(router.is_current()).into()),
    ];
    let describe = |(name, help, value): (&str, &str, f64)| {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        format!("# HELP xsieve_{name} {help}\n# TYPE xsieve_{name} {kind}\nxsieve_{name} {value}\n")
    };
    metrics.map(describe).concat()
}
