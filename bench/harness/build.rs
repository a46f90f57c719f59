//! Compiles the calls to the peers that are written in C and C++.

fn main() {
    println!("cargo::rerun-if-changed=src/native.cpp");
    #[cfg(feature = "peers")]
    {
        let mut build = cc::Build::new();
        for name in ["pugixml", "libxml-2.0"] {
            build.includes(pkg_config::probe_library(name).unwrap_or_else(|error| panic!("{error}")).include_paths);
        }
        build.cpp(true).std("c++17").opt_level(2).define("NDEBUG", None).file("src/native.cpp").compile("native");
    }
}
