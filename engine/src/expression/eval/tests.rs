use super::*;
use crate::document::Decoded;
use crate::expression::{Namespaces, Parser};
use crate::parse::{ScanOptions, Scanner};
use crate::support::simd;

fn parse(text: &str) -> Expression {
    let mut namespaces = Namespaces::new();
    namespaces.bind("p", "urn:p").unwrap();
    Parser::default()
        .parse_as_written(text, &namespaces, false)
        .unwrap_or_else(|error| panic!("{text}: {error}"))
        .clone()
}

fn with_document<T>(message: &str, test: impl FnOnce(&Document) -> T) -> T {
    let mut scanner = Scanner::new(simd::level().unwrap(), ScanOptions::default());
    test(&Document::new(scanner.scan(message.as_bytes()).unwrap(), &mut Decoded::default()))
}

/// The answer, which must be the same whether the run remembers nothing, everything, or starts to on the way.
fn answer(evaluator: &mut Evaluator, text: &str, document: &Document) -> bool {
    let expression = parse(text);
    let answers = [(u64::MAX, 0), (0, 0), (30, 1)].map(|(patience, passes)| {
        let mut budget = Budget {
            patience,
            passes,
            ..Budget::new(&Evaluator::default().bounds, Steps::Whole, &expression, document)
        };
        let answer = evaluator.run(&expression, document, &mut budget);
        assert!(budget.held == 0 || text.contains("namespace::"), "{text} keeps a buffer");
        answer
    });
    assert_eq!(answers, [answers[0]; 3], "{text}");
    answers[0].unwrap()
}

/// Checks that each expression has the string beside it as its value.
fn check(message: &str, cases: &[(&str, &str)]) {
    with_document(message, |document| {
        let mut evaluator = Evaluator::default();
        for (text, value) in cases {
            assert!(answer(&mut evaluator, &format!("string({text}) = '{value}'"), document), "{text} is not {value}");
            assert!(!answer(&mut evaluator, &format!("string({text}) != '{value}'"), document), "{text}");
        }
    });
}

#[test]
fn axes_run_in_their_direction() {
    let message = "<r><a>1<b/><!--2--></a>3<c k='4' l='5'><d>6</d><?e 7?></c><f><g/>8</f>9</r>";
    // Each node is spelled by its name or, having none, its value. The document node is left out.
    for (path, nodes) in [
        ("//c/child::node()", "de"),
        ("/r/descendant::node()", "a1b23cd6efg89"),
        ("//c/descendant-or-self::node()", "cd6e"),
        ("//c/attribute::node()", "kl"),
        ("//d/ancestor::*", "cr"),
        ("//d/text()/ancestor-or-self::node()[..]", "6dcr"),
        ("//c/following::node()", "fg89"),
        ("//c/following-sibling::node()", "f9"),
        ("//d/preceding::node()", "32b1a"),
        ("//f/preceding-sibling::node()", "c3a"),
        ("//comment()/preceding-sibling::node()", "b1"),
        ("//comment()/following::*", "cdfg"),
        ("//@l/following::*", "dfg"),
        ("//@l/preceding::*", "ba"),
        ("//@l/parent::*", "c"),
        ("//@k/following-sibling::node()", ""),
        ("//@k/descendant-or-self::node()", "k"),
        ("//@k/self::*", ""),
        ("//c/namespace::*", "xml"),
        ("/r/descendant::processing-instruction('e')", "e"),
    ] {
        let spell = |node| format!("name({node}), {node}[not(name())]");
        let each: Vec<_> = (1..15).map(|position| spell(format!("{path}[{position}]"))).collect();
        check(message, &[(&format!("concat({})", each.join(", ")), nodes)]);
    }
}

#[test]
fn positions_count_within_each_step() {
    check(
        "<r><g><a>1</a><a k=''>2</a></g><g><a k=''>3</a><a>4</a><a k=''>5</a></g></r>",
        &[
            ("sum(//a[1])", "4"),
            ("sum((//a)[1])", "1"),
            ("sum(//a[last()])", "7"),
            ("sum(//a[last() - 1])", "5"),
            ("sum(//a[@k][1])", "5"),
            ("sum(//a[1][@k])", "3"),
            ("sum(//a[position() < 2.5])", "10"),
            ("count(//a[0] | //a[1.5] | //a[-1])", "0"),
            ("sum(//a/preceding-sibling::a[last()])", "4"),
            ("//a[. = 4]/preceding::a", "1"),
            ("count(//a/.. | //g | /r)", "3"),
        ],
    );
}

#[test]
fn case_is_compared_whatever_it_does_to_the_length() {
    // The Kelvin sign has three bytes, and its lower case has one.
    check(
        "<r><a>\u{212a}\u{212a}</a><a>ß</a><a>kkéééééééé</a><a>00000000000000000000000000000007</a><b>kk</b></r>",
        &[
            ("count(//a[lower-case(.) = 'kk'])", "1"),
            ("count(//a[lower-case(.) != 'kk'])", "3"),
            ("count(//a[upper-case(.) = 'SS'])", "1"),
            ("count(//a[lower-case(.) = ''])", "0"),
            ("count(//a[lower-case(.) = //b])", "1"),
            ("count(//a[lower-case(.) != //b])", "3"),
            ("count(//a[lower-case(.) = ('kk', 7)])", "2"),
        ],
    );
}

#[test]
fn a_phrase_with_no_word_is_never_found() {
    let phrases = ["$w", "/nope", "//sign"].map(|phrase| format!("contains-word(/r, {phrase})"));
    check("<r>a b<sign>+</sign></r>", &phrases.each_ref().map(|text| (&**text, "false")));
}

#[test]
fn string_functions() {
    check(
        "<r><t> añ\n <i>b</i>  c </t></r>",
        &[
            ("normalize-space()", "añ b c"),
            ("count(//*[normalize-space() = 'añ b c'])", "2"),
            ("count(//*[normalize-space() != 'b'])", "2"),
            ("count(//*[normalize-space() = ' b' or normalize-space() = 'añ  b c' or normalize-space() = ''])", "0"),
            ("count(//text()[normalize-space(@none) = ''][normalize-space(@none) != ' '])", "3"),
            ("string-length(//t)", "10"),
            ("concat(1.0, true(), //i, //none)", "1trueb"),
            ("substring('añbcd', 1.5, 2.6)", "ñbc"),
            ("substring('añbcd', 0, 3)", "añ"),
            ("substring(concat('añ', 'bcd'), 3)", "bcd"),
            ("substring('abc', 0 div 0)", ""),
            ("substring('abc', 2, -1)", ""),
            ("substring('abc', -9, 1 div 0)", "abc"),
            ("substring('abc', -1 div 0, 1 div 0)", ""),
            ("substring-before('a/b/c', '/')", "a"),
            ("substring-after('a/b/c', '/')", "b/c"),
            ("substring-after('abc', '')", "abc"),
            ("substring-after('abc', 'x')", ""),
            ("translate('añb-a', 'ñaa-', 'NéX')", "éNbé"),
            ("contains('', '') and starts-with(//i, 'b') and not(starts-with('b', 'bb'))", "true"),
        ],
    );
}

#[test]
fn number_functions() {
    check(
        "<r><n>+1e1</n><n> 2.5 </n><w>12kg</w></r>",
        &[
            ("sum(//n)", "12.5"),
            ("sum(/r/*)", "NaN"),
            ("number(//none)", "NaN"),
            ("-5 mod 2", "-1"),
            ("concat(round(2.5), round(-2.5), round(0.49999999999999994))", "3-20"),
            ("1 div round(-0.2)", "-Infinity"),
            ("concat(floor(-1.5), ceiling(-1.5))", "-2-1"),
            ("true() + true()", "2"),
            ("boolean(0 div 0)", "false"),
        ],
    );
}

#[test]
fn names_languages_and_ids() {
    check(
        "<q:r xmlns:q='urn:p' xml:lang='en-GB'><a xml:id='x'>y x</a><p:a xmlns:p='urn:p' xml:id='y' xml:lang='de'/></q:r>",
        &[
            ("concat(name(/*), ' ', local-name(/*), ' ', namespace-uri(/*))", "q:r r urn:p"),
            ("concat(name(), name(//a/text()), name(//none))", ""),
            ("concat(count(//p:*), count(//a), count(//*:a), count(//Q{urn:p}a))", "2121"),
            ("concat(count(//p:a/namespace::*), //a/namespace::q)", "3urn:p"),
            ("concat(count(//*[lang('EN')]), count(//*[lang('e')]), count(//text()[lang('en-gb')]))", "201"),
            ("concat(name(id('y')), count(id(//a)), count(id('z')))", "p:a20"),
        ],
    );
}

#[test]
fn comparisons_hold_for_some_pair() {
    check(
        r#"{"a":[1,"2.0","x"],"b":[2,3],"c":[3,3]}"#,
        &[
            ("a = b", "false"),
            ("a = 2 and a != 2 and b = c and b != c", "true"),
            ("c != c or c != 3 or a = none or a != none", "false"),
            ("a >= b and c > b and 2 < b", "true"),
            ("a > b or 3 < b", "false"),
            ("count(b[. - 1 = /a])", "2"),
            ("count(b[. + 0 != /a[3]])", "2"),
            ("count(a[concat(., '') != /c])", "3"),
            ("none = (1 = 2) and a > (1 = 2)", "true"),
            ("'1.0' = 1 and '1.0' != '1' and true() = 'x' and 2 > true()", "true"),
        ],
    );
}

#[test]
fn a_search_in_an_ancestor_answers_for_its_descendants() {
    let pad = ".".repeat(70);
    check(
        &format!("<r><a>{pad}<i/>x</a>y<a><i/>{pad}</a><a><b><i/>{pad}xy</b></a></r>"),
        &[("count(//*[contains(., 'xy')])", "3"), ("count(//*[contains(., 'z')])", "0")],
    );
}

#[test]
fn a_list_answers_as_its_comparisons_do() {
    let (mut random, mut evaluator) = (fastrand::Rng::with_seed(4), Evaluator::default());
    let subjects = ["a", "@a", "following::b", "preceding-sibling::*", "../b", "//a/@a", "string(b)", "count(*)"];
    for _ in 0..30 {
        with_document(&format!("<a>{}</a>", random_content(&mut random, 2)), |document| {
            for _ in 0..40 {
                let subject = random.choice(subjects).unwrap();
                let operator = random.choice(["=", "=", "!=", "<", "<=", ">", ">="]).unwrap();
                let values = ["0", "1", "2", "12", "'1'", "'2'", "'01'", "b", "../@b", "1 + 1"];
                let most = if subject == "count(*)" { 4 } else { random.choice([7, 7, 10]).unwrap() };
                let items: Vec<_> = (0..random.usize(..6)).map(|_| values[random.usize(..most)]).collect();
                let is_mirrored = random.bool();
                let compare = |other: &str| match is_mirrored {
                    true => format!("{other} {operator} {subject}"),
                    false => format!("{subject} {operator} {other}"),
                };
                let listed = compare(&format!("({})", items.join(", ")));
                let spelled: String = items.iter().map(|item| compare(item) + " or ").collect();
                assert!(
                    !answer(&mut evaluator, &format!("//*[({listed}) != ({spelled} false())]"), document),
                    "{listed}"
                );
            }
        });
    }
}

#[test]
fn a_property_is_a_node_with_no_relatives() {
    let properties = [("tag", "x"), ("unit price", "7"), ("tag", "y"), ("empty", ""), ("sent", "2026-03-01")];
    let mut scanner = Scanner::new(simd::level().unwrap(), ScanOptions::default());
    let mut decoded = Decoded::default();
    let tape = scanner.scan(b"<!--c--><r xml:lang='en'><a>y</a><b>7</b></r>").unwrap();
    let (document, mut evaluator) =
        (Document::new(tape, &mut decoded).with_properties(&properties), Evaluator::default());
    for text in [
        "$tag = 'x' and $tag = 'y' and string($tag) = 'x' and $tag[2] = /r/a and count($tag | $tag) = 2",
        "$'unit price' > 6 and //b[. = $'unit price'] and name($'unit price') = 'unit price'",
        "$empty and $empty = '' and not($none or $Tag or $none = '' or $none != '') and empty($none)",
        "$tag[ends-with(., 'y')] and $tag = ('w', 'y') and xs:date($sent) = xs:date('2026-03-01')",
        "not($tag[lang('en')] or $tag[../r] or $tag/self::tag) and count($tag/self::node()) = 2",
    ] {
        assert!(answer(&mut evaluator, text, &document), "{text}");
    }
    let axes = "ancestor ancestor-or-self attribute child descendant descendant-or-self following following-sibling \
        namespace parent preceding preceding-sibling self";
    for (axis, others) in axes.split(' ').flat_map(|axis| ["/none", "/", "//a", "//b"].map(|others| (axis, others))) {
        let own = if axis.ends_with("self") { 2 } else { 0 };
        let text = format!(
            "count(($tag | {others})/{axis}::node()) = count(({others})/{axis}::node()) + {own} \
             and count($tag[{axis}::node()]) = {own} and count($tag[count({axis}::node()) = 1]) = {own}"
        );
        assert!(answer(&mut evaluator, &text, &document), "{text}");
    }
}

#[test]
fn reading_text_is_paid_for() {
    let message = |size| format!("<a>{}{}</a>", " ".repeat(size), "é b ".repeat(size));
    for call in [
        "lower-case(/)",
        "upper-case(/)",
        "contains-word(/, 'c')",
        "matches(/, 'c')",
        "xs:date(/)",
        "in-cidr(/, '::1')",
    ] {
        let [small, large] =
            [10_000, 40_000].map(|size| with_document(&message(size), |document| work(call, document).1));
        assert!((3 * small..5 * small).contains(&large), "{call}: {small} and {large}");
    }
}

fn random_content(random: &mut fastrand::Rng, depth: u32) -> String {
    let item = |_| match (random.u32(..8), random.char('a'..='b'), random.u32(..3)) {
        (0, ..) => "<!--1-->".to_owned(),
        (1..4, _, value) => value.to_string(),
        (_, name, 0) => {
            let language = random.choice(["", " xml:lang='en'", " xml:lang='da'"]).unwrap();
            format!(
                "<{name}{language}>{}</{name}>",
                if depth == 0 { "".into() } else { random_content(random, depth - 1) }
            )
        }
        (_, name, value) => format!("<{name} a='{value}' b='1'>{value}</{name}>"),
    };
    (0..5).map(item).collect()
}

fn random_path(random: &mut fastrand::Rng, depth: u32) -> String {
    let axes = "ancestor ancestor-or-self attribute child child descendant descendant-or-self following \
        following-sibling namespace parent preceding preceding-sibling self";
    let steps = random.usize(1..4);
    let step = |_| {
        let axis = random.choice(axes.split(' ').collect::<Vec<_>>()).unwrap();
        let test = random.choice(["a", "*", "node()", "node()", "text()"]).unwrap();
        let inner = if depth == 0 { ".".to_owned() } else { random_path(random, depth - 1) };
        let predicate = random.choice([
            "",
            "",
            "",
            "[1]",
            "[last()]",
            "[#]",
            "[# = 1]",
            "[count(#) > 1]",
            "[. = #]",
            "[count(#) = 2]",
            "[lang('en')]",
            "[string(@a) = #]",
        ]);
        format!("{axis}::{test}{}", predicate.unwrap().replace('#', &inner))
    };
    (0..steps).map(step).collect::<Vec<_>>().join("/")
}

#[test]
fn searching_selecting_and_remembering_agree() {
    let (mut random, mut evaluator, mut selected) = (fastrand::Rng::with_seed(3), Evaluator::default(), 0);
    for _ in 0..40 {
        with_document(&format!("<a>{}</a>", random_content(&mut random, 2)), |document| {
            for _ in 0..50 {
                let (all, path) = ("(/ | //node() | //@*)", random_path(&mut random, 1));
                let differs =
                    format!("boolean({path}) != (count({path}) > 0) or string({path}) != string(({path})[1])");
                assert!(!answer(&mut evaluator, &format!("{all}[{differs}]"), document), "{path}");
                // A positional predicate makes each origin walk its whole axis.
                let one_by_one = path.replace(")/", ")[position() > 0]/").replace("*/", "*[position() > 0]/");
                let same = format!("count({all}/{path}) = count({all}/{one_by_one})");
                assert!(answer(&mut evaluator, &same, document), "{path}");
                selected += u32::from(answer(&mut evaluator, &format!("{all}/{path}"), document));
            }
        });
    }
    assert!(selected > 500, "{selected}");
}

fn work(text: &str, document: &Document) -> (Outcome<bool>, u64) {
    let expression = parse(text);
    let mut budget = Budget::new(&Evaluator::default().bounds, Steps::Whole, &expression, document);
    (Evaluator::default().run(&expression, document, &mut budget), budget.spent)
}

/// Four times the message must take well under the sixteen times the work of a quadratic method.
fn check_linear(message: impl Fn(usize) -> String, size: usize, cases: &[(&str, bool)]) {
    with_document(&message(size), |small| {
        with_document(&message(4 * size), |large| {
            for &(text, expected) in cases {
                let ((small_answer, small_work), (large_answer, large_work)) = (work(text, small), work(text, large));
                assert_eq!((small_answer, large_answer), (Ok(expected), Ok(expected)), "{text}");
                assert!(large_work < 6 * small_work, "{text}: {small_work}, then {large_work}");
            }
        });
    });
}

#[test]
fn many_siblings_take_linear_work() {
    check_linear(
        |count| format!("<a>{}<e/></a>", "<b>1</b>\n".repeat(count)),
        2_000,
        &[
            ("/a/b[following-sibling::c]", false),
            ("/a/b[not(following-sibling::e)]", false),
            ("/a/b[following::b = 2 or preceding::b/@k]", false),
            ("/a/b/following-sibling::b/preceding-sibling::c", false),
            ("count(/a/b/following-sibling::b/preceding::b/following::e) = 1", true),
            ("//b[preceding-sibling::b[1] = 'x']", false),
            ("//b[preceding-sibling::c[1] = 'x']", false),
            ("//b[following-sibling::b[last()] = 2]", false),
            ("//b[count(preceding-sibling::b) < 0]", false),
            ("//text()[following-sibling::comment()]", false),
            ("//b[count(preceding::b) < 0]", false),
            ("//b[preceding::b[last()] = 2]", false),
            ("//b[contains(preceding-sibling::b, '2') or name(preceding::*) = 'e']", false),
            ("//b[count(. | //e[1]) = 1]", false),
            ("//b[last()] = 1", true),
            ("//b[../c or . != ../b or . > sum(../b) or contains(.., 'z')]", false),
            ("//b[. > count(//b) or . = normalize-space(/a/e)]", false),
            ("//b/parent::a[sum(b) = 0]", false),
            ("count(//b[ancestor::a[sum(b) > 0]]) > 1", true),
        ],
    );
}

#[test]
fn deep_nesting_takes_linear_work() {
    let nested = |depth| format!("{}{}", "<a><b><c>some words here".repeat(depth), "</c></b></a>".repeat(depth));
    check_linear(
        nested,
        80,
        &[
            ("//a//b//c[.//d]", false),
            ("count(//a//b//c/ancestor::a) > 1", true),
            ("//*[contains(., 'z')]", false),
            ("//*[. = 'z' or . > 1]", false),
            ("//*[normalize-space() = 'z']", false),
            ("//*[lower-case(.) = 'z']", false),
            ("//*['Z' = upper-case(.)]", false),
            ("//*[not(lower-case(.) != 'z')]", false),
            ("//*[lower-case(.) = ('y', 'z')]", false),
            ("//c[ancestor::d]", false),
            ("//a[count(.//b) = 0]", false),
            ("//a[last()]/d", false),
            ("//*[lang('en')]", false),
            ("//*[count(ancestor::*) + count(preceding::*) < 0 or ancestor::*[last()]/d]", false),
        ],
    );
}

#[test]
fn a_leaf_does_not_make_its_ancestors_be_searched_again() {
    let nested = |depth| format!("<a><p>{}</p>", "x".repeat(500)).repeat(depth) + &"</a>".repeat(depth);
    check_linear(nested, 200, &[("//*[contains(., 'z')]", false)]);
}

#[test]
fn joins_along_an_axis_keep_to_it() {
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..20 {
        with_document(&format!("<a>{}</a>", random_content(&mut random, 3)), |document| {
            for axis in ["following", "following-sibling", "preceding", "preceding-sibling"] {
                for rest in ["*", "node()", "a[@b]/@a", "*/text()"] {
                    // A filter around the path keeps it from being joined.
                    let differs = format!("(. = {axis}::{rest}) != (. = ({axis}::{rest})[true()])");
                    let text = format!("(/ | //node() | //@*)[{differs}]");
                    assert!(!answer(&mut Evaluator::default(), &text, document), "{text}");
                }
            }
        });
    }
}

#[test]
fn lists_and_namespaces_count_as_memory() {
    let declarations: String = (0..300).map(|number| format!(" xmlns:p{number}='u'")).collect();
    let children: String = (0..5_000).map(|number| format!("<b xmlns:q='{number}'/>")).collect();
    with_document(&format!("<a{declarations}>{children}</a>"), |document| {
        let nested_lists = format!("{}.{}", "(//b)[".repeat(50), "]".repeat(50));
        for (text, fits) in [("count(//b)", true), (&nested_lists, false), ("//b[not(namespace::*)]", false)] {
            let expression = parse(text);
            let mut budget = Budget {
                room: 1 << 20,
                ..Budget::new(&with_budget(usize::MAX).bounds, Steps::Whole, &expression, document)
            };
            assert_eq!(Evaluator::default().run(&expression, document, &mut budget).is_ok(), fits, "{text}");
        }
    });
}

#[test]
fn joins_take_linear_work() {
    let rows = |count| (0..count).map(|row| format!("<x id='{}'/><y ref='-{row}'/>", row + 1)).collect::<String>();
    check_linear(
        |count| format!("<r>{}</r>", rows(count)),
        2_000,
        &[
            ("//x[@id = //y/@ref]", false),
            ("//x[//y/@ref > @id]", false),
            ("//x[@id * 2 = //y/@ref]", false),
            ("//x[concat('+', @id) = ../y/@ref]", false),
            ("//x/@id = //y/@ref", false),
            ("//x[@id = preceding::x/@id or following-sibling::y/@ref = string(@id)]", false),
            ("count(//x[. = following::y][not(@id = preceding-sibling::*/@*)]) = count(//x)", true),
            ("count(//x[concat('-', @id) = //y/@ref]) = count(//x) - 1", true),
        ],
    );
}

#[test]
fn a_long_or_of_values_is_looked_up() {
    let any = |subject: &str, quote: &str| {
        let tests: Vec<_> =
            (-5_000..5_000).rev().map(|half| format!("{subject} = {quote}{}{quote}", 2 * half)).collect();
        tests.join(" or ")
    };
    let rows: String = (0..20_000).map(|row| format!("<b>{row}</b>")).collect();
    with_document(&format!("<a>{rows}<b>-0.0</b><b>x</b></a>"), |document| {
        for (test, count) in
            [(any(".", ""), 5_001), (any("text()", "'"), 5_000), (any("substring(., 1, 4)", "'"), 10_000)]
        {
            let (answer, spent) = work(&format!("count(//b[{test}]) = {count}"), document);
            assert!(answer == Ok(true) && spent < 2_000_000, "{count}: {answer:?} after {spent}");
        }
    });
    let misses = "b = 1 or b = 2 or b = 3 or b = 4 or b = 5 or b = 6 or b = 7 or b = 8";
    for (last, value) in [("b = 9", "false"), ("c = 9", "true"), ("b = 'x'", "true"), ("b != 9", "true")] {
        check(r#"{"b":"x","c":9}"#, &[(&format!("{misses} or {last}"), value)]);
    }
}

#[test]
fn searches_through_near_matches_are_stopped() {
    let searches = vec!["substring-after(/, 'ababababba')"; 300].join(" or ");
    with_document(&format!("<a>{}</a>", "ab".repeat(5_000)), |document| {
        assert_eq!(with_budget(300_000).matches(&parse(&searches), document), Err(OverBudget));
    });
}

#[test]
fn existence_stops_at_the_first_node() {
    with_document(&format!("<a>{}</a>", "<b>1</b>".repeat(10_000)), |document| {
        for text in ["//b", "/a/b = 1", "/a/b[2]", "contains(//b, '1')", "//b | //c"] {
            let (answer, spent) = work(text, document);
            assert!(answer == Ok(true) && spent < 100, "{text}: {spent}");
        }
    });
}

#[test]
fn a_costly_subscription_is_undecided_and_the_next_is_answered() {
    let rows: String = (0..10_000).map(|row| format!("<b>{row}</b>")).collect();
    with_document(&format!("<a>{rows}<t>{}</t></a>", "x".repeat(100_000)), |document| {
        let mut evaluator = Evaluator::default();
        let swelling = format!("concat({}.)", "., ".repeat(1_000));
        for costly in ["//b[. > following-sibling::b]", &swelling] {
            assert_eq!(evaluator.matches(&parse(costly), document), Err(OverBudget));
            assert_eq!(evaluator.matches(&parse("//b[. = 9999]"), document), Ok(true));
        }
    });
}

#[test]
fn memory_from_a_huge_message_is_given_back() {
    let (mut evaluator, expression) = (Evaluator::default(), parse("count(//b) > 0"));
    let mut capacity_after = |count| {
        let message = format!("<a>{}</a>", "<b/>".repeat(count));
        assert_eq!(with_document(&message, |document| evaluator.matches(&expression, document)), Ok(true));
        evaluator.memory.lists.bytes
    };
    assert!(capacity_after(1_000) >= 8_000);
    assert!(capacity_after(300_000) < 100_000);
}

fn with_budget(work_budget: usize) -> Evaluator {
    Evaluator::new(&crate::Options { work_budget, ..crate::Options::default() })
}

#[test]
fn remembering_changes_no_answer_beside_variables() {
    use crate::testing::agreement::{Generator, Style};
    let (mut generator, mut evaluator, mut matches) = (Generator::new(1, Style::Sequences), Evaluator::default(), 0);
    for _ in 0..3000 {
        let (text, message) = (generator.subscription(), generator.message(20));
        if Parser::default().parse(&text, &Namespaces::new(), false).is_ok() {
            matches += usize::from(with_document(&message, |document| answer(&mut evaluator, &text, document)));
        }
    }
    assert!(matches > 500, "{matches}");
}
