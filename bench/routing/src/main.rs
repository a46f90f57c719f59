//! The timed parts of the routing benchmarks. Each starts its servers on loopback, and prints one JSON object, with
//! times in seconds and sizes in bytes.

mod links;
mod neighbours;
mod processes;
mod proxy;
mod rates;
mod thin;
mod traffic;

use clap::Parser;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The relay gets the allocator that the command has.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
enum Measurement {
    /// The router's rate and latency beside the relay's, in both delivery modes.
    Rates(traffic::Arguments),
    /// A subscriber's rate and latency beside neighbours that lag, and the rate of their return.
    Neighbours(traffic::Arguments),
    /// Bytes and latency along a chain of three sites, matching at the edge and hop by hop.
    Links(traffic::Arguments),
    /// Bytes, rate and latency across a thin link, in each format and over a leaf node.
    Thin(thin::Thin),
    /// Sends as many copies of each message as its subject says, and matches nothing.
    Relay(rates::Relay),
}

#[tokio::main]
async fn main() -> Result<()> {
    let measurement = Measurement::parse();
    let report = tokio::spawn(async move {
        match measurement {
            Measurement::Rates(arguments) => rates::run(&arguments).await,
            Measurement::Neighbours(arguments) => neighbours::run(&arguments).await,
            Measurement::Links(arguments) => links::run(&arguments).await,
            Measurement::Thin(thin) => thin.run().await,
            Measurement::Relay(relay) => relay.run().await,
        }
    });
    println!("{}", report.await??);
    Ok(())
}
