use std::num::NonZeroUsize;

use super::{engine_of, namespaces, summary_of, texts};
use crate::{Namespaces, Options, SubscriptionErrorKind, Summary, covers};

#[test]
fn covers_that_go_one_way() {
    for (general, specific) in [
        ("//b", "/a/b[c]"),
        ("/*", "//a"),
        ("/a[b>1 and b<5]", "/a[b[.>1 and .<5]]"),
        ("/a[b=5]", "/a[b='5']"),
        ("/a[b!='x']", "/a[b='y']"),
        ("/a[b!=1]", "/a[b>1]"),
        ("/a[b>=1]", "/a[b>1]"),
        ("/a[b]", "/a[b<1 or b>=1]"),
        ("/a[not(b/c)]", "/a[not(b)]"),
        ("not(/a[b>5])", "not(/a[b>1])"),
        ("/a/b", "/a/b[2]"),
        ("/a[count(*)>1]", "/a[count(b)>2]"),
        ("/a/b='x'", "string(/a/b)='x'"),
        ("//*:a/@*", "//p:a/@k"),
        ("$t=('x','y')", "/a[$t='x']"),
        ("//a[contains(.,'or')]", "//a[starts-with(.,'storm')]"),
        ("//a[lower-case(.)='x']", "//a[.='X']"),
        ("contains-word(/a,'flood')", "contains-word(/a,'Flash Flood')"),
        ("in-cidr(/a/b,'10.0.0.0/8')", "in-cidr(/a/b,'10.1.0.0/16')"),
        ("in-cidr(/a,'2001:db8::/32')", "in-cidr(/a,'2001:db8:8000::/33')"),
        ("xs:date(/a)>xs:date('2026-01-01')", "xs:date(/a)=xs:date('2026-03-01')"),
        ("/a[b][c]", "/a/b[following-sibling::c]"),
        ("/a/b", "/a[b=c]"),
        ("//a[contains(.,'xyz')]", "//a[matches(.,'xyz.')]"),
    ] {
        assert!(covers(general, specific, &namespaces()).unwrap(), "{general} over {specific}");
        assert!(!covers(specific, general, &namespaces()).unwrap(), "{specific} over {general}");
    }
}

#[test]
fn neither_covers_the_other() {
    for pair in [
        ["/a/@b", "/a/b"],
        ["/a", "/p:a"],
        ["/a[b!='x']", "/a[not(b='x')]"],
        ["/a[not(b<1)]", "/a[b>=1]"],
        ["/a[b='5']", "/a[b='5.0']"],
        ["/a/*[2]", "/a/b[2]"],
        ["contains(/a/*,'x')", "contains(/a/b,'x')"],
        ["/a[count(b)=1]", "/a[count(b)=2]"],
        ["/a[text()='x']", "/a[.='x']"],
        ["$k", "/*/@k"],
        ["/a[b=c]", "/a[b][c][d]"],
        ["approximately(/a/b, 1)", "/a/c[@k]"],
        ["not(/a[b=c])", "not(/x)"],
        ["xs:date(/a)>xs:date('2026-01-01')", "xs:dateTime(/a)>xs:dateTime('2026-01-01')"],
    ] {
        for [general, specific] in [pair, [pair[1], pair[0]]] {
            assert!(!covers(general, specific, &namespaces()).unwrap(), "{general} over {specific}");
        }
    }
}

#[test]
fn merged_lines() {
    let cases: &[(&[&str], &[&str])] = &[
        (&["/a[b='y']", "/a/b='x'", "/a[b=3]"], &["/a/b=('x','y',3)"]),
        (&["/a[@k>=1 and @k<2]", "/a[@k>=2][@k<3]"], &["/a/@k[.>=1 and .<3]"]),
        (&["/a[@k>1 and @k<2]", "/a[@k>2 and @k<3]"], &["/a/@k[.>1 and .<2 or .>2 and .<3]"]),
        (&["/a[b>=1 and b<2]", "/a[b>=2 and b<3]"], &["/a[b>=1 and b<2]", "/a[b>=2 and b<3]"]),
        (&["/a<5", "/a>=5"], &["/a[.<0 or .>=0]"]),
        (&["/a[b!='x']", "/a[b!='y']"], &["/a[b!='x']", "/a[b!='y']"]),
        (&["/a[not(b='x')]", "/a[not(b='y')]"], &["/a[not(b='x')]", "/a[not(b='y')]"]),
        (&["/a=\"it's\"", "/a='\"\t'''"], &["/a=('\"\t''',\"it's\")"]),
        (&["/a='\n'", "/a='x'"], &["/a='\n'", "/a='x'"]),
        (&["/a=0.1", "/a=1e300", "/a=-0", "/a=9007199254740992.0"], &["/a=(0,0.1,9.007199254740992e15,1e300)"]),
        (&["/*[local-name()='a b']=1", "/*[local-name()='a b']=2"], &["/*[local-name()='a b']=(1,2)"]),
        (&["/*[name()='a b']=1", "/*[name()='a b']=2"], &["/*[name()='a b']=1", "/*[name()='a b']=2"]),
        (&["/a[./true=1][b]", "/a[./true=2][b]"], &["/a[b][./true=(1,2)]"]),
        (&["$'a b'='x' and /p:a", "/p:a[$'a b'='y']"], &["$'a b'=('x','y') and /p:a"]),
        (&["lower-case(/a/b)='x'", "lower-case(/a/b)='y'"], &["lower-case(/a/b)=('x','y')"]),
        (&["/a[.='x' and .='y']", "/a[@k>2 and @k<1]", "false()"], &[]),
        (&["/a[b=c]", "/a[b=c]", "/a[b=d]"], &["/a[b=c]", "/a[b=d]"]),
        (&["/a[b=1][c=1]", "/a[b=1][c=2]", "/a[b=2][c=1]", "/a[b=2][c=2]"], &["/a[b=(1,2)][c=(1,2)]"]),
    ];
    for (subscriptions, lines) in cases {
        assert_eq!(texts(summary_of(*subscriptions).compacted()), *lines);
    }
}

#[test]
fn lines_carry_the_namespaces_that_they_need() {
    let (mut summary, mut one, mut other) = (Summary::new(), namespaces(), Namespaces::new());
    one.bind("unused", "urn:u").unwrap();
    other.bind("", "urn:p").unwrap();
    summary.add(1, "/p:a[b=1]", &one).unwrap();
    assert_eq!(summary.lines()[0].namespaces, namespaces());
    summary.add(2, "/a[Q{}b=2]", &other).unwrap();
    summary.add(3, "/a[b=3]", &other).unwrap();
    summary.add(4, "/c > 1e5-p:a", &one).unwrap();
    let lines = summary.lines();
    let mut matcher = engine_of(&lines, &Options::default()).matcher();
    let mut matches =
        |b: &str| !matcher.matches(format!("<a xmlns='urn:p'>{b}</a>").as_bytes()).unwrap().ids().is_empty();
    assert_eq!(["<b xmlns=''>2</b>", "<b>2</b>", "<b>3</b>"].map(&mut matches), [true, false, true]);
    assert_eq!(lines.len(), 3);
}

#[test]
fn lines_stay_within_the_limits() {
    let options = Options { max_expression_bytes: 12, max_expression_depth: 1, ..Options::default() };
    let mut summary = Summary::with_options(options.clone()).unwrap();
    (0..20).for_each(|id| summary.add(id, &format!("/a/b='v{id}'"), &namespaces()).unwrap());
    assert_eq!(engine_of(&summary.compacted(), &options).len(), 20);
    assert_eq!(engine_of(&summary.reduced(NonZeroUsize::MIN, &[]).unwrap(), &options).len(), 1);
}

#[test]
fn changes_are_net() {
    let mut summary = summary_of(["/a/b", "/a/c"]);
    assert_eq!(summary.take_changes().added.len(), 2);
    summary.add(7, "/a", &namespaces()).unwrap();
    assert_eq!(summary.add(7, "/b", &namespaces()).unwrap_err().kind(), SubscriptionErrorKind::IdInUse);
    assert_eq!(summary.add(8, "/b[", &namespaces()).unwrap_err().id(), Some(8));
    assert!(summary.remove(7) && !summary.remove(8));
    assert_eq!(summary.take_changes(), Default::default());
}

#[test]
fn a_lossy_line_keeps_the_path_that_its_subscriptions_share() {
    let mut summary = summary_of(["/a[b='x'][c]", "/a[b='y'][d]"]);
    assert_eq!(texts(summary.reduced(NonZeroUsize::MIN, &[]).unwrap()), ["/a/b=('x','y')"]);
}

#[test]
fn lists_that_would_stay_short_give_way_to_shared_steps() {
    let mut summary = summary_of((0..60).map(|n| format!("/r{}/field{n}='{n}'", n % 3)));
    assert_eq!(texts(summary.reduced(NonZeroUsize::new(3).unwrap(), &[]).unwrap()), ["/r0", "/r1", "/r2"]);
}

#[test]
fn samples_decide_what_is_kept() {
    let mut summary = summary_of(["/a[b][c]", "/a[b][d]", "/a[e][c]", "/a[e][d]"]);
    let mut reduced = |common: [&str; 2]| {
        let samples: Vec<_> = common.repeat(10).iter().map(|child| format!("<a><{child}/></a>")).collect();
        let samples: Vec<_> = samples.iter().map(Into::into).collect();
        texts(summary.reduced(NonZeroUsize::new(2).unwrap(), &samples).unwrap())
    };
    assert_eq!(reduced(["b", "e"]), ["/a/c", "/a/d"]);
    assert_eq!(reduced(["c", "d"]), ["/a/b", "/a/e"]);
    assert_eq!(summary.reduced(NonZeroUsize::MAX, &["<a/>".into(), "<a>".into()]).unwrap_err().index, 1);
}

#[test]
fn boxes_are_drawn_around_neighbours() {
    let square = |[x, y]: [u32; 2]| format!("/p[@x>={x} and @x<={} and @y>={y} and @y<={}][not(@z>5)]", x + 2, y + 2);
    let mut summary = summary_of([[0, 50], [70, 0], [1, 51], [71, 1], [2, 49], [69, 2]].map(square));
    let samples: Vec<_> = (0..900).map(|at| format!("<p x='{}' y='{}'/>", at % 30 * 3, at / 30 * 3)).collect();
    let samples: Vec<_> = samples.iter().map(Into::into).collect();
    assert_eq!(
        texts(summary.reduced(NonZeroUsize::new(2).unwrap(), &samples).unwrap()),
        [
            "/p[@x[.>=0 and .<=4]][not(@z>5)]/@y[.>=49 and .<=53]",
            "/p[@x[.>=69 and .<=73]][not(@z>5)]/@y[.>=0 and .<=4]"
        ]
    );
}

#[test]
fn a_range_under_not_is_never_widened() {
    let mut summary =
        summary_of((0..4).map(|n| format!("/p[@x>{n} and @x<{}][not(@z[.>{n} and .<{}])]", n + 1, n + 1)));
    let lines = summary.reduced(NonZeroUsize::MIN, &["<p x='0.5' z='0.5'/>".into()]).unwrap();
    assert_eq!(engine_of(&lines, &Options::default()).matcher().matches(b"<p x='0.5' z='2.5'/>").unwrap().ids(), [0]);
}

#[test]
fn lists_keep_to_the_length_of_a_line() {
    let long_numbers = |n: u32| format!("/a[b=0.1234567890{n}1][c{n}]");
    let long_names = |n: u32| format!("/observation/procedure[@reference='station-{}'][c{n}]", n * n);
    for shape in [long_numbers, long_names] {
        let longest = (shape(99).len() * 3 / 2).max(40);
        for max in [20, 35, 50, 70] {
            let lines = texts(summary_of((0..100).map(shape)).reduced(NonZeroUsize::new(max).unwrap(), &[]).unwrap());
            assert!(lines.len() <= max && lines.iter().all(|line| line.len() <= longest), "{lines:#?}");
        }
    }
}

#[test]
fn long_values_are_listed_without_their_names_where_room_is_short() {
    let mut summary = summary_of((0..4).map(|n| format!("/observation/procedure/@reference='{n}-station'")));
    assert_eq!(
        texts(summary.reduced(NonZeroUsize::MIN, &[]).unwrap()),
        ["//@*=('0-station','1-station','2-station','3-station')"]
    );
}
