//! Answers requests for a router's health, readiness and metrics.

use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};

use crate::error::Result;
use crate::monitor::prometheus;
use crate::nats::connection::PAUSE;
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
        ["GET" | "HEAD", "/metrics"] => ("200 OK", prometheus::render(&router).await),
        // A restart mends nothing that a running router cannot, so to answer is to be healthy.
        ["GET" | "HEAD", "/healthz"] => ("200 OK", "healthy\n".into()),
        ["GET" | "HEAD", "/readyz"] => match router.unreadiness() {
            None => ("200 OK", "ready\n".into()),
            Some(cause) => ("503 Service Unavailable", format!("not ready: {cause}\n")),
        },
        _ => ("404 Not Found", "Ask for /metrics, /healthz or /readyz.\n".into()),
    };
    let head = format!("HTTP/1.1 {status}\r\nContent-Type: text/plain; version=0.0.4\r\nConnection: close");
    let shown = if request.starts_with("HEAD") { "" } else { &body };
    socket.write_all(format!("{head}\r\nContent-Length: {}\r\n\r\n{shown}", body.len()).as_bytes()).await
}
