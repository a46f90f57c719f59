//! `approximately()` and costs files, as their documentation gives them.

use xsieve::files::FileError;
use xsieve::{Costs, Engine, Options};

fn engine(costs: &str, ignore_namespaces: bool) -> Engine {
    let mut options = Options::default();
    (options.costs, options.ignore_namespaces) = (costs.parse().unwrap(), ignore_namespaces);
    let engine = Engine::with_options(options).unwrap();
    engine.bind_prefix("p", "urn:p").unwrap();
    engine
}

/// The least limit, in tenths up to 9.9, at which the twig matches.
fn cost(engine: &Engine, twig: &str, message: &str) -> Option<f64> {
    for id in 0..100 {
        engine.replace(id, &format!("approximately({twig}, {})", f64::from(id) / 10.0)).unwrap();
    }
    engine.prepare();
    let ids = engine.matcher().matches_str(message).unwrap().ids().to_vec();
    let least = ids.iter().copied().min()?;
    assert_eq!(ids.len() as u32, 100 - least, "a higher limit lost the match");
    Some(f64::from(least) / 10.0)
}

#[track_caller]
fn assert_costs(engine: &Engine, cases: &[(&str, &str, Option<f64>)]) {
    for &(twig, message, expected) in cases {
        assert_eq!(cost(engine, twig, message), expected, "{twig} on {message}");
    }
}

const BOOK: &str = "/book[author='Li']/title";

#[test]
fn the_default_costs() {
    assert_costs(
        &engine("", false),
        &[
            (BOOK, "<book><author>Li</author><title/></book>", Some(0.0)),
            (BOOK, "<book><credits><author>Li</author></credits><title/></book>", Some(1.0)),
            (BOOK, "<shop><book><author>Li</author><title/></book></shop>", Some(1.0)),
            (BOOK, "<book><info><author>Li</author><title/></info></book>", Some(2.0)),
            (BOOK, "<book><author>Wu</author><title/></book>", Some(2.0)),
            (BOOK, r#"{"author":"Li","title":"Tea"}"#, Some(2.0)),
            (BOOK, "<film><author>Li</author><title/></film>", Some(3.0)),
            (BOOK, "<book><author>Li</author></book>", None),
            ("/a[b[c][d]/e]", "<a/>", Some(2.0)),
            ("/a[b and c]", "<a/>", Some(4.0)),
            ("/a[b or c]", "<a><i><c/></i></a>", Some(1.0)),
            ("/a[b='1' or b='2' or b='3' or b='4']", "<a><i><b>3</b></i></a>", Some(1.0)),
            ("/a[b = ('1', 3)][exists(c)][empty(i/c)]", "<a><i><b>3.0</b></i></a>", Some(3.0)),
            ("/a[2 < b]", "<a><i><b>3</b></i></a>", Some(1.0)),
            ("/a[not(b)]/c", "<a><b/><c/></a>", None),
            ("/a//b", "<a><i><i><b/></i></i></a>", Some(0.0)),
            ("/a/@k", "<a><i k=''/></a>", Some(1.0)),
            ("/a/text() = 'x'", "<a>y<i>x</i></a>", Some(1.0)),
            ("/a = 1 and /b/c = 2", r#"{"i":{"a":1},"c":2}"#, Some(3.0)),
            ("/a = 1 and /b = 2", r#"{"a":1}"#, None),
            (".[a = 1][b = 2]", r#"{"a":1}"#, Some(2.0)),
        ],
    );
}

#[test]
fn costs_by_name_and_synonyms() {
    let costs = "insert i 0.1\ninsert j 0.2\ninsert free 0\ninsert quote never\ndelete isbn never\ndelete year 0.5\n\
                 rename author writer @by 0.5\nrename writer poet 0.5\nrename 'Li' \"Lee #1\" 0.2";
    assert_costs(
        &engine(costs, false),
        &[
            ("/a", "<i><free><j><a/></j></free></i>", Some(0.3)),
            ("/a", "<quote><a/></quote>", None),
            ("//a", "<quote><a/></quote>", Some(0.0)),
            ("/a[ids/isbn]", "<a><ids/></a>", None),
            ("/a[year][b/year]", "<a/>", Some(2.5)),
            (BOOK, "<book><writer>Lee #1</writer><title/></book>", Some(0.7)),
            (BOOK, "<book by='Li'><title/></book>", Some(0.5)),
            ("/author", "<poet/>", None),
            ("/writer", "<author/>", None),
            ("/a[contains(., 'Li')]", "<a>Lee #1</a>", None),
        ],
    );
}

#[test]
fn names_in_namespaces() {
    let costs = "xmlns:q='urn:p'\ninsert q:i 0.1\ninsert i 0.2\nrename a b 1\nrename q:c *:d 2\nrename c Q{}e 3";
    let cases = |strict: Option<f64>, insert| {
        [
            ("/p:a", "<b xmlns='urn:p'/>", Some(1.0)),
            ("/p:a", "<b/>", strict.map(|_| 1.0)),
            ("/c", "<d/>", strict),
            ("/p:c", "<d xmlns='urn:z'/>", Some(2.0)),
            ("/p:c", "<e/>", Some(3.0)),
            ("/*:a", "<i xmlns='urn:p'><i xmlns=''><a/></i></i>", insert),
        ]
    };
    assert_costs(&engine(costs, false), &cases(None, Some(0.3)));
    assert_costs(&engine(costs, true), &cases(Some(2.0), Some(0.2)));
}

#[test]
fn a_relative_twig_sees_only_what_is_below_its_node() {
    let engine = engine("", false);
    engine.add(1, "//shelf[@k='1'][approximately(book/text()='x', 3)]").unwrap();
    let matches = |message| engine.matcher().matches_str(message).unwrap().ids().len();
    assert_eq!(matches("<r><shelf k='1'><i><book>x</book></i></shelf></r>"), 1);
    assert_eq!(matches("<r>x<shelf k='1'><book/></shelf>x<book>x</book></r>"), 0);
}

#[test]
fn what_is_no_twig_is_refused_with_advice() {
    for (arguments, column, advice) in [
        ("/a", 1, "write approximately(twig, cost)"),
        ("/a, -1", 19, "a number, zero or more"),
        ("/a, /b", 19, "a number, zero or more"),
        ("'/a', 1", 15, "takes paths"),
        ("not(/a), 1", 15, "outside the call"),
        ("/a[1], 1", 18, "edits change positions"),
        ("/a/../b, 1", 15, "leads only downward"),
        ("/a[contains(b, 'x')], 1", 27, "a/b[contains(., 'x')]"),
        ("/a[b = c], 1", 18, "compare it with a constant"),
        ("(/a | /b)/c, 1", 15, "write `a/c | b/c`"),
        ("/a and b, 1", 22, "must start alike"),
        (&format!("{}, 1", "/a".repeat(1000)), 1, "more than 1000 steps"),
    ] {
        let error = Engine::new().add(1, &format!("approximately({arguments})")).unwrap_err();
        assert!(error.cause().contains(advice) && error.column() == Some(column), "{arguments}: {error}");
    }
}

#[test]
fn every_bad_line_of_a_costs_file_is_reported() {
    let lines = [
        ("insert a", "write `insert NAME COST`"),
        ("swap a b 1", "write `insert NAME COST`"),
        ("rename a 1", "write `insert NAME COST`"),
        ("rename a b c", "`c` is not a cost"),
        ("insert a -1", "`-1` is not a cost"),
        ("insert a 0,5", "`0,5` is not a cost"),
        ("insert a 1e-9", "millionths"),
        ("insert @a 1", "remove the `@`"),
        ("delete a/b 1", "`a/b` is not a name"),
        ("delete p:a 1", "the prefix `p` is not bound"),
        ("rename a 'b' 1", "can only be renamed to another"),
        ("rename ‘a’ ‘b’ 1", "straight quotes"),
        ("rename 'a 1", "is not closed"),
        ("xmlns:p=urn", "write a binding"),
        ("delete *:z 2", "line 1 prices the same edit"),
    ];
    let text = lines.iter().fold("delete z 1".to_owned(), |text, (line, _)| text + "\n" + line);
    let Err(FileError::BadLines(bad)) = text.parse::<Costs>() else { panic!("it was taken") };
    assert_eq!(bad.len(), lines.len());
    for ((bad, (line, cause)), number) in bad.iter().zip(lines).zip(2..) {
        assert!(bad.number == number && bad.cause.contains(cause), "{line}: {bad}");
    }
}

#[test]
fn a_costs_file_as_people_save_it() {
    let costs =
        "\u{FEFF}# Names\r\n\r\n  Rename\ta \u{A0} b\t0.50  # why\r\nINSERT * Never \r\nrename ' x'\t\"it's\" .25";
    assert_costs(&engine(costs, false), &[("/a = ' x'", "<b>it's</b>", Some(0.8)), ("/a", "<i><a/></i>", None)]);
}

#[test]
fn costs_are_saved_with_the_engine() {
    let saved = engine("xmlns:q='urn:p'\nrename a q:b 0.5\nrename 'x' 'y' 1", false);
    saved.add(7, "approximately(/a = 'x', 1.5)").unwrap();
    for bytes in [&saved.to_bytes()[..], include_bytes!("data/version-2.xsieve")] {
        let loaded = Engine::from_bytes(bytes).unwrap();
        assert_eq!(loaded.options().costs, saved.options().costs);
        assert_eq!(loaded.matcher().matches(b"<b xmlns='urn:p'>y</b>").unwrap().ids(), [7]);
    }
}

#[test]
fn deep_twigs_and_messages_fit_a_small_stack() {
    let work = || {
        let mut options = Options::default();
        (options.max_depth, options.max_expression_depth) = (200_000, 1000);
        let engine = Engine::with_options(options).unwrap();
        let twigs = [
            format!("approximately({}, 1)", "/a".repeat(990)),
            format!("approximately(/{}a{}, 1)", "a[".repeat(900), "]".repeat(900)),
            format!("approximately(/a[{}a{}], 1)", "b or (a and (".repeat(160), "))".repeat(160)),
            "approximately(/a/z, 99999)".into(),
            "approximately(/a/z, 99998)".into(),
        ];
        (0..).zip(&twigs[..3]).for_each(|(id, twig)| _ = engine.add(id, twig).unwrap());
        let matches = |depth| {
            let message = format!("{}<z/>{}", "<a>".repeat(depth), "</a>".repeat(depth));
            let mut matcher = engine.matcher();
            let matches = matcher.matches_str(&message).unwrap();
            assert_eq!(matches.undecided(), [0; 0]);
            let mut ids = matches.ids().to_vec();
            ids.sort_unstable();
            ids
        };
        assert_eq!((matches(900), matches(901), matches(990)), (vec![2], vec![1, 2], vec![0, 1, 2]));
        assert!(engine.remove(2));
        (0..).zip(&twigs[3..]).for_each(|(id, twig)| assert!(engine.replace(id, twig).unwrap()));
        assert_eq!(matches(100_000), [0]);
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(work).unwrap().join().unwrap();
}

#[test]
fn the_work_is_charged_to_the_budget() {
    let mut options = Options::default();
    options.work_budget = 10_000;
    let engine = Engine::with_options(options).unwrap();
    engine.add(1, "approximately(/a/b, 1)").unwrap();
    let message = format!("<a>{}</a>", "<b/>".repeat(5000));
    assert_eq!(engine.matcher().matches_str(&message).unwrap().undecided(), [1]);
}
