//! Runs each `$ command` in the manual's `console` blocks, and expects the lines below it.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

const BUILD_AND_RUN: &str = "cargo run --release -p xsieve-cli --";

#[test]
fn the_examples_print_what_the_manual_shows() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let binaries = Path::new(env!("CARGO_BIN_EXE_xsieve")).parent().unwrap();
    let search_path = format!("{}:{}", binaries.display(), env::var("PATH").unwrap());
    let docs = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut count = 0;
    for page in docs.chain([root.join("README.md")]).filter(|path| path.extension() == Some("md".as_ref())) {
        let text = fs::read_to_string(&page).unwrap();
        let blocks = text.split("```console").skip(1).map(|rest| rest.split_once("\n```").unwrap().0);
        for example in blocks.flat_map(|block| block.split("\n$ ").skip(1)) {
            let (command, shown) = example.split_once('\n').unwrap_or((example, ""));
            let script = format!("exec 2>&1; {}", command.replace(BUILD_AND_RUN, "xsieve"));
            let output = Command::new("sh").args(["-c", &script]).current_dir(root).env("PATH", &search_path).output();
            let printed = String::from_utf8(output.unwrap().stdout).unwrap();
            assert_eq!(printed.trim_end(), shown, "{}: {command}", page.display());
            count += 1;
        }
    }
    assert!(count >= 7, "only {count} examples were found");
}

#[test]
fn the_manual_names_every_option() {
    let (help, manual) = (crate::run("match --help", "").stdout, include_str!("../../../docs/command.md"));
    let options: Vec<_> = help.split([' ', '\n']).filter(|word| word.starts_with("--") && *word != "--help").collect();
    assert!(options.contains(&"--lines"));
    options.iter().for_each(|option| assert!(manual.contains(&format!("`{option}")), "{option}"));
}
