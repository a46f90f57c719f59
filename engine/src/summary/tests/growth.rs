//! Shapes that would take quadratic or exponential time if they were compared pair by pair.

use super::{namespaces, summary_of, texts};
use crate::covers;

const MANY: u32 = 5000;

#[test]
fn thresholds_come_back_one_by_one() {
    let mut summary = summary_of((0..2000).map(|limit| format!("/a[b>{limit}]")));
    for id in 0..2000 {
        assert_eq!(texts(summary.take_changes().added), [format!("/a[b>{id}]")]);
        summary.remove(id);
    }
}

#[test]
fn a_cover_of_many_comes_and_goes() {
    let mut summary = summary_of((0..MANY).map(|number| format!("/a/b{number}")));
    let before = texts(summary.take_changes().added);
    summary.add(MANY, "/a", &namespaces()).unwrap();
    assert_eq!(summary.take_changes().removed.len(), before.len());
    summary.remove(MANY);
    assert_eq!(texts(summary.take_changes().added), before);
}

#[test]
fn covers_are_found_among_near_equal_twigs() {
    let shapes: [fn(u32) -> [String; 2]; 4] = [
        |n| [format!("/a[@k>={n} and @k<={n}.5]"), format!("/a[@k={n}.25][b]")],
        |n| [format!("/a[starts-with(@k,'urn:x:{n}/')]"), format!("/a[@k='urn:x:{n}/y']")],
        |n| [format!("/a[contains(b,'<{n}>')]"), format!("/a[contains(b,'<{n}>')][c]")],
        |n| [format!("/a[b={}][c={}]", n / 70, n % 70), format!("/a[b='{}'][c={}]", n / 70, n % 70)],
    ];
    for shape in shapes {
        // Half of the covers come first, and half last.
        let twigs =
            [0, 1].into_iter().flat_map(|round| (0..2000).map(move |n| shape(n)[(n as usize + round) % 2].clone()));
        assert_eq!(summary_of(twigs).forest.roots().len(), 2000, "{:?}", shape(0));
    }
}

#[test]
fn long_lists_are_split_and_ranges_still_join() {
    let scrambled = || (0..MANY).map(|number| number * 2003 % MANY);
    let lines = summary_of(scrambled().map(|number| format!("/a='value {number}'"))).lines();
    assert!(lines.len() < 70 && lines.iter().all(|line| line.xpath.len() < 2100), "{}", lines.len());
    let mut ranges = summary_of(scrambled().map(|from| format!("/a[.>={from} and .<{}]", from + 1)));
    assert_eq!(texts(ranges.compacted()), ["/a[.>=0 and .<5000]"]);
}

#[test]
fn deep_and_wide_twigs() {
    let (general, specific) = ("//a".repeat(20), "/a".repeat(40));
    assert!(covers(&general, &specific, &namespaces()).unwrap());
    // All ways to place the steps fail, and then the other branch is found.
    let specific = format!("/r[{}][b{}/c]", &specific[1..], "/a".repeat(20));
    assert!(covers(&format!("{general}//c"), &specific, &namespaces()).unwrap());
    let wide = |count| format!("/a{}", (0..count).map(|number| format!("[b{number}]")).collect::<String>());
    assert_eq!(texts(summary_of([wide(MANY + 1), wide(MANY)]).lines()), [wide(MANY)]);
}
