//! The committed header is what cbindgen makes. `UPDATE_HEADER=1 cargo test -p xsieve-ffi` writes it anew.

use std::path::Path;
use std::{env, fs};

#[test]
fn the_header_is_current() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut config = cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap();
    let version = env!("CARGO_PKG_VERSION");
    config.after_includes = Some(format!(
        r#"
/** The version of this header. */
#define XSIEVE_VERSION "{version}"

/** The length of a null message, where there are only properties. Subscriptions then see an empty document. */
#define XSIEVE_NO_MESSAGE SIZE_MAX"#
    ));
    let mut made = Vec::new();
    cbindgen::Builder::new().with_config(config).with_src(root.join("src/lib.rs")).generate().unwrap().write(&mut made);

    let header = root.join("include/xsieve.h");
    if env::var_os("UPDATE_HEADER").is_some() {
        fs::write(&header, &made).unwrap();
    }
    assert!(fs::read(header).unwrap() == made, "xsieve.h is stale: run UPDATE_HEADER=1 cargo test -p xsieve-ffi");
}
