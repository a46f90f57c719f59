//! Runs routers against real nats-server processes on loopback.

#![cfg(unix)]

/// Skips the test on a machine without nats-server, or with one older than the version that is given.
macro_rules! need_nats {
    () => {
        if crate::processes::nats_server().is_none() {
            assert!(std::env::var_os("XSIEVE_TEST_ALL").is_none(), "nats-server is not installed");
            return;
        }
    };
    ($version:expr) => {
        need_nats!();
        if crate::processes::nats_version() < $version {
            return eprintln!(
                "skipped: this test needs nats-server {} or later",
                $version.map(|part| part.to_string()).join(".")
            );
        }
    };
}

mod access;
mod client;
mod content;
mod delivery;
mod failures;
mod full_store;
mod inputs;
mod laggards;
mod links;
mod monitoring;
mod networks;
mod peers;
mod processes;
mod pulls;
mod servers;
mod subscriptions;
mod user_streams;

use client::Message;

fn headers(lines: &str) -> Vec<u8> {
    format!("NATS/1.0\r\n{}\r\n\r\n", lines.replace('\n', "\r\n")).into()
}

/// Each copy as its subscriber, its names and its payload, in sorted order.
fn outline(copies: &[Message]) -> Vec<String> {
    let describe = |copy: &Message| {
        let mut names: Vec<_> = copy.header("Xsieve-Matches").unwrap().split(',').collect();
        names.sort_unstable();
        format!("{} {} {}", copy.subscriber(), names.join(","), copy.payload)
    };
    let mut lines: Vec<_> = copies.iter().map(describe).collect();
    lines.sort();
    lines
}
