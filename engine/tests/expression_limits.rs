//! No expression overflows the stack or stalls a match, and ordinary ones get their answer on awkward messages.

use xsieve::{Engine, Options};

/// Half of the 256 KiB that a host must give, so that the other half is left for its own frames.
const STACK: usize = 128 << 10;

fn on_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(STACK).spawn(test).unwrap().join().unwrap();
}

fn engine(set: impl FnOnce(&mut Options)) -> Engine {
    let mut options = Options::default();
    set(&mut options);
    Engine::with_options(options).unwrap()
}

/// `None` if it is undecided.
fn answer(engine: &Engine, message: &str) -> Option<bool> {
    let mut matcher = engine.matcher();
    let matches = matcher.matches(message.as_bytes()).unwrap();
    matches.undecided().is_empty().then(|| matches.ids().contains(&1))
}

fn indexed_answer(engine: &Engine, xpath: &str, message: &str) -> Option<bool> {
    engine.replace(1, xpath).unwrap();
    engine.prepare();
    answer(engine, message)
}

/// Takes an expression through the tail, the index, the merges that writers do, and a saved file.
fn answer_at_every_stage(engine: Engine, xpath: &str, message: &str) -> Option<bool> {
    engine.prepare();
    engine.add(1, xpath).unwrap();
    let in_tail = answer(&engine, message);
    for id in 2..16 {
        engine.prepare();
        engine.add(id, "/other").unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    engine.save(folder.path().join("engine")).unwrap();
    let loaded = Engine::load(folder.path().join("engine")).unwrap();
    assert_eq!([answer(&engine, message), answer(&loaded, message)], [in_tail; 2]);
    in_tail
}

fn nest(open: &str, inner: &str, close: &str, depth: usize) -> String {
    format!("{}{inner}{}", open.repeat(depth), close.repeat(depth))
}

fn joined(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

/// What opens and closes a layer, and how many levels that takes.
const LAYERS: [(&str, &str, usize); 22] = [
    ("(", ")", 1),
    ("a[", "]", 1),
    ("(a[", "])", 1),
    ("a[1][", "]", 1),
    ("a/../a[", "]", 1),
    ("a/a/a[", "]", 1),
    ("(a)[", "]", 1),
    ("self::node()[", " = 1]", 2),
    ("a[. = ", "]", 2),
    ("a[count(", ")]", 2),
    ("a[name(", ")]", 2),
    ("(a | ", ")", 1),
    ("(", ")/a", 1),
    ("not(not(", "))", 2),
    ("a and (", ")", 1),
    ("b or (a and (", "))", 2),
    ("1 = (", ")", 1),
    ("", " + 1", 1),
    ("-", "", 1),
    ("translate(", ", 'x', 'y')", 1),
    ("substring(concat(", ", ''), 1)", 2),
    ("id(", ")", 1),
];

#[test]
fn the_deepest_expressions_fit_a_small_stack() {
    on_small_stack(|| {
        let message = nest("<a>", "1", "</a>", 3_001);
        // Up to 16 levels run on the caller's stack, however small it is.
        for depth in [16, 200, 1_000] {
            for (open, close, levels) in LAYERS {
                let engine = engine(|options| (options.max_expression_depth, options.max_depth) = (depth, 3_001));
                let answer = answer_at_every_stage(engine, &nest(open, "a", close, depth / levels), &message);
                assert_eq!(answer, Some(open != "id("), "{depth} of {open} {close}");
            }
        }
    });
}

#[test]
fn a_refusal_names_the_limit_and_its_option() {
    on_small_stack(|| {
        for (open, close, levels) in LAYERS {
            for (limit, depth) in [(200, 201), (200, 40_000), (4, 5), (1_000, 1_001)] {
                let engine = engine(|options| options.max_expression_depth = limit);
                let error = engine.add(1, &nest(open, "a", close, usize::div_ceil(depth, levels))).unwrap_err();
                let cause = error.cause();
                assert!(cause.contains(&format!("{limit} deep")) && cause.contains("max_expression_depth"), "{cause}");
            }
        }
    });
    let engine = engine(|options| options.max_expression_bytes = 5);
    engine.add(1, "/a/bc").unwrap();
    let error = engine.add(2, "/a/bcd").unwrap_err();
    assert!(error.cause().contains("limit is 5") && error.cause().contains("max_expression_bytes"), "{error}");
}

#[test]
fn long_flat_expressions_fit_a_small_stack() {
    on_small_stack(|| {
        for (start, repeated, end) in [
            ("", "b or ", "a"),
            ("", "a and ", "a"),
            ("", "b|", "a"),
            ("", "a/../", "a"),
            ("", "./", "a"),
            ("a", "[.]", ""),
            ("(a)", "[1]", ""),
            ("concat(", "a, ", "a)"),
        ] {
            let xpath = format!("{start}{}{end}", repeated.repeat(100_000));
            assert_eq!(answer_at_every_stage(Engine::new(), &xpath, "<a>1</a>"), Some(true), "{repeated}");
        }
    });
}

#[test]
fn a_long_or_of_values_is_indexed() {
    let engine = Engine::new();
    engine.add(1, &format!("/a[{}]", joined(10_000, " or ", |value| format!("b = 'v{value}'")))).unwrap();
    assert_eq!(engine.stats().evaluated, 0);
    assert_eq!(answer(&engine, "<a><b>v9999</b></a>"), Some(true));
    assert_eq!(answer(&engine, "<a><b>v10000</b></a>"), Some(false));
}

#[test]
fn alternatives_are_not_multiplied_out() {
    for xpath in [
        joined(60, " and ", |number| format!("(a = {number} or b = {number})")),
        format!("/a{}", "[b = 1 or c = 2]".repeat(60)),
        nest("(a | b | ", "c", ")[d = 1 or e = 2]", 60),
        format!("/a{}", "[.//@b = 1 or .//text() = 2]".repeat(60)),
    ] {
        let engine = Engine::new();
        engine.add(1, &xpath).unwrap();
        let bytes = engine.stats().memory_bytes;
        assert!(bytes < 1 << 20, "{bytes} for {xpath}");
    }
}

#[test]
fn the_work_budget_is_an_option_and_other_answers_stand() {
    let message = format!("<a>{}</a>", joined(500, "", |row| format!("<b>{row}</b>")));
    let costly = "//b[. > following-sibling::b]";
    assert_eq!(indexed_answer(&Engine::new(), costly, &message), Some(false));
    assert_eq!(indexed_answer(&engine(|options| options.work_budget = usize::MAX), costly, &message), Some(false));

    let engine = engine(|options| options.work_budget = 100_000);
    engine.add_many(&[(1, costly), (2, "sum(//b) > 1"), (3, "sum(//b) < 1")]).unwrap();
    let mut matcher = engine.matcher();
    let matches = matcher.matches(message.as_bytes()).unwrap();
    assert_eq!((matches.ids(), matches.undecided()), (&[2][..], &[1][..]));
}

/// The messages are large enough that work in the square of their size would pass the budget.
#[test]
fn ordinary_subscriptions_get_their_answer() {
    let siblings = format!("<a>{}<c/></a>", joined(50_000, "", |row| format!("<b xml:id='i{row}'>{row}</b>")));
    let pairs = format!("<r>{}</r>", joined(50_000, "", |row| format!("<x id='{row}'/><y ref='-{row}'/>")));
    let deep = nest(&format!("<a><b><c><p>{}</p>", "words ".repeat(2_000)), "", "</c></b></a>", 341);
    let engine = Engine::new();
    for (message, xpath, expected) in [
        (&siblings, "/a/b[following-sibling::c]", true),
        (&siblings, "/a/b[following-sibling::d or preceding-sibling::c or following::d or preceding::c]", false),
        (&siblings, "//b[. = preceding::b]", false),
        (&siblings, "count(//b[id(@xml:id)][not(lang('en'))][count(preceding::b) = .]) = 50000", true),
        (&pairs, "//x[@id = //y/@ref]", false),
        (&pairs, "//x[@id = following-sibling::y/@ref]", false),
        (&deep, "//a//b//c[.//d]", false),
        (&deep, "//*[contains(., 'z')]", false),
        (&deep, "count(//*[contains(., 'z')]) = 0", true),
    ] {
        assert_eq!(indexed_answer(&engine, xpath, message), Some(expected), "{xpath}");
    }
}

#[test]
fn the_deepest_patterns_fit_a_small_stack() {
    on_small_stack(|| {
        let nested = |open: &str, close: &str, depth| format!("{}b{}", open.repeat(depth), close.repeat(depth));
        let classes = format!("{}[c]{}", "[a-c-".repeat(60), "]".repeat(60));
        for pattern in [nested("(", ")", 250), nested("(a|", ")+", 80), nested("(a?", ")", 120), classes] {
            let xpath = format!("{}matches(/a, '{pattern}'){}", "boolean(".repeat(14), ")".repeat(14));
            assert_eq!(answer_at_every_stage(Engine::new(), &xpath, "<a>bcé</a>"), Some(true), "{pattern:.9}");
        }
        let error = Engine::new().add(1, &format!("matches(/a, '{}')", nested("(", ")", 50_000))).unwrap_err();
        assert!(error.cause().contains("nested"), "{error}");
    });
}

#[test]
fn a_pattern_answers_in_linear_time_or_is_undecided() {
    let (engine, mut random) = (Engine::new(), fastrand::Rng::with_seed(1));
    let message = format!("<a>{}!</a>", "a".repeat(1 << 20));
    assert_eq!(indexed_answer(&engine, "matches(/a, '^(a+)+$')", &message), Some(false));
    let message = format!("<a>c{}</a>", (0..100_000).map(|_| random.char('a'..='b')).collect::<String>());
    assert_eq!(indexed_answer(&engine, "matches(/a, 'a[ab]{2000}c')", &message), None);
}

#[test]
fn long_lists_are_searched() {
    let dates = |day| format!("{}-01-{:02}", 1000 + day / 20, 1 + day % 20);
    let list = |item: &dyn Fn(u32) -> String| (0..10_000).map(|number| item(2 * number)).collect::<Vec<_>>().join(",");
    for (subject, items, value) in [
        (".", list(&|number| format!("'v{number}'")), &(|number| format!("v{number}")) as &dyn Fn(u32) -> String),
        (".", list(&|number| number.to_string()), &|number| number.to_string()),
        ("xs:date(.)", list(&|day| format!("xs:date('{}')", dates(day))), &dates),
    ] {
        let message =
            format!("<a>{}</a>", (0..20_000).map(|number| format!("<b>{}</b>", value(number))).collect::<String>());
        let xpath = format!("count(//b[{subject} = ({items})]) = 10000");
        assert_eq!(answer_at_every_stage(Engine::new(), &xpath, &message), Some(true), "{subject}");
    }
}

#[test]
fn nested_lists_do_not_multiply() {
    let nested = format!("{}.{}", "string(".repeat(60), " = ('true', 'x'))".repeat(60));
    let paths = format!("{}.{}", "self::*[".repeat(60), " = ('x', 'y')]".repeat(60));
    for xpath in
        [format!("/a[{nested} = 'true']"), format!("approximately(/a[{nested} = 'true'], 1)"), format!("/a[{paths}]")]
    {
        assert_eq!(answer_at_every_stage(Engine::new(), &xpath, "<a>x</a>"), Some(true));
    }
}
