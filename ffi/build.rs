//! Names the shared library, and keeps it mapped.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux" || os.ends_with("bsd")) {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libxsieve.so.{}", env!("CARGO_PKG_VERSION_MAJOR"));
        // The engine's threads and thread-local destructors may still run after a host's `dlclose`.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    }
}
