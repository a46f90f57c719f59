//! `--costs`.

use crate::Folder;

const ARGUMENTS: &str = "match --costs costs.txt -e approximately(/book/author,0.5) -e approximately(/book/author,0.4)";

#[test]
fn costs_come_from_a_file() {
    let outcome =
        Folder::new().with("costs.txt", "rename author writer 0.5\n").run(ARGUMENTS, "<book><writer/></book>");
    outcome.assert_prints(0, &[r#"{"source":"-","matches":[1]}"#]);
}

#[test]
fn a_bad_or_missing_costs_file_stops_the_run() {
    let outcome = Folder::new().with("costs.txt", "insert a x\n\ndelete\n").run(ARGUMENTS, "<a/>");
    for news in ["costs.txt:1: `x` is not a cost", "costs.txt:3: write", "2 errors in the costs"] {
        outcome.assert_tells(2, news);
    }
    Folder::new().run(ARGUMENTS, "<a/>").assert_tells(2, "cannot read costs.txt");
    Folder::new().run("match --costs - -e /a", "").assert_tells(2, "standard input can be read only once");
}
