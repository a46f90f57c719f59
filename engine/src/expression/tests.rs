use super::*;
use crate::document::XML_NAMESPACE;

fn namespaces() -> Namespaces {
    let mut namespaces = Namespaces::new();
    namespaces.bind("p", "urn:p").unwrap();
    namespaces
}

fn parse(text: &str) -> Result<Expression, SubscriptionError> {
    Parser::default().parse(text, &namespaces(), false).cloned()
}

/// The tree as text, with every group in parentheses and every name's URI in braces.
fn spell(tree: &Expression, id: ExprId) -> String {
    let join = |ids: &[ExprId], gap: &str| ids.iter().map(|&id| spell(tree, id)).collect::<Vec<_>>().join(gap);
    let predicates = |list| tree.list(list).iter().map(|&id| format!("[{}]", spell(tree, id))).collect::<String>();
    let or_any = |text: Option<Text>| text.map_or("*", |text| tree.str(text));
    match *tree.expr(id) {
        Expr::Or(list) => format!("({})", join(tree.list(list), " or ")),
        Expr::And(list) => format!("({})", join(tree.list(list), " and ")),
        Expr::Union(list) => format!("({})", join(tree.list(list), " | ")),
        Expr::Compare(operator, left, right) => format!("({})", join(&[left, right], &format!(" {operator:?} "))),
        Expr::Arithmetic(operator, left, right) => format!("({})", join(&[left, right], &format!(" {operator:?} "))),
        Expr::Negate(operand) => format!("Negate({})", spell(tree, operand)),
        Expr::Literal(text) => format!("'{}'", tree.str(text)),
        Expr::Property(name) => format!("${}", tree.str(name)),
        Expr::Number(value) => value.to_string(),
        Expr::Call(function, arguments) => format!("{function:?}({})", join(tree.list(arguments), ", ")),
        Expr::Sequence(list) => format!("({})", join(tree.list(list), ", ")),
        Expr::CompareValues(operator, left, right) => {
            format!("({})", join(&[left, right], &format!(" Value{operator:?} ")))
        }
        Expr::If(condition, then, otherwise) => format!("If({})", join(&[condition, then, otherwise], ", ")),
        Expr::Bind(binder, domain, body) => format!("{binder:?}({})", join(&[domain, body], ", ")),
        Expr::Variable(between, _) => format!("${between}"),
        Expr::Filter(nodes, list) => format!("({}){}", spell(tree, nodes), predicates(list)),
        Expr::Path(start, steps) => {
            let steps = tree.steps(steps).iter().map(|step| {
                let axis = if step.axis == Axis::Child { String::new() } else { format!("{:?}::", step.axis) };
                let test = match step.test {
                    NodeTest::Name { uri, local } => format!("{{{}}}{}", or_any(uri), or_any(local)).replace("{}", ""),
                    NodeTest::Instruction(target) => format!("Instruction({})", or_any(target)),
                    kind => format!("{kind:?}"),
                };
                format!("{axis}{test}{}", predicates(step.predicates))
            });
            let steps = steps.collect::<Vec<_>>().join("/");
            match start {
                Start::Document => format!("/{steps}"),
                Start::Context => steps,
                Start::Nodes(nodes) => format!("({})/{steps}", spell(tree, nodes)),
            }
        }
    }
}

fn spelled(text: &str, namespaces: &Namespaces, ignore_namespaces: bool) -> String {
    let mut parser = Parser::default();
    let tree = parser.parse_as_written(text, namespaces, ignore_namespaces).unwrap();
    spell(tree, tree.root())
}

#[test]
fn builds_the_tree() {
    for (text, tree) in [
        ("/", "/"),
        (" / a / @ b ", "/a/Attribute::b"),
        ("//a/..//.", "/DescendantOrSelf::Node/a/Parent::Node/DescendantOrSelf::Node/Itself::Node"),
        ("a or b or c and d and e", "(a or b or (c and d and e))"),
        ("1 - 2 - 3 * 4 mod 5", "((1 Subtract 2) Subtract ((3 Multiply 4) Modulo 5))"),
        ("a = b < c != d", "((a Equal (b Less c)) NotEqual d)"),
        ("-a | b | c * -(5)", "(Negate((a | b | c)) Multiply -5)"),
        ("--.5 + 1. + 2e3", "((0.5 Add 1) Add 2000)"),
        ("* * *", "({*}* Multiply {*}*)"),
        ("div div div or or", "((div Divide div) or or)"),
        ("a-b - a.b", "(a-b Subtract a.b)"),
        ("text/text ()|node", "(text/Text | node)"),
        ("child :: child/processing-instruction('x')", "child/Instruction(x)"),
        ("(a)[1][b]//c", "((a)[1][b])/DescendantOrSelf::Node/c"),
        ("a[b[c]/d][e]/f", "a[b[c]/d][e]/f"),
        ("name() = \"it's\"", "(Name(Itself::Node) Equal 'it's')"),
        ("p:a/p:*/*:b/Q{u}c/Q{u}*/Q{}d/Q", "{urn:p}a/{urn:p}*/{*}b/{u}c/{u}*/d/Q"),
        ("/año/名前", "/año/名前"),
        ("$content-type | $X.y | $'unit price'[1]", "($content-type | $X.y | ($unit price)[1])"),
        ("('y', 2, 'x', 'y') = a", "((a Equal 'x') or (a Equal 'y') or (a Equal 2))"),
        ("a != (3, 1, 2)", "((a NotEqual 1) or (a NotEqual 2))"),
        ("a < (3, '7', 5) and (3, 1, 2) <= b", "((a Less '7') and (b GreaterOrEqual 1))"),
        ("(a, b) = 1", "((a | b) Equal 1)"),
        ("fn:exists(xs:date(xs:dateTime(a)))", "Exists(Date(a))"),
        ("xs:date(xs:dateTime('1970-01-02T23:00:00-05:00'))", "Date(86400)"),
    ] {
        assert_eq!(spelled(text, &namespaces(), false), tree, "{text}");
    }
}

#[test]
fn the_default_namespace_is_for_elements_only() {
    let mut namespaces = Namespaces::new();
    namespaces.bind("", "d").unwrap();
    assert_eq!(spelled("a/*/Q{}b/@c/namespace::e", &namespaces, false), "{d}a/{*}*/b/Attribute::c/Namespace::e");
    assert_eq!(spelled("a/unbound:b/Q{u}c/@d", &namespaces, true), "{*}a/{*}b/{*}c/Attribute::{*}d");
    namespaces.bind("", "").unwrap();
    assert_eq!(namespaces, Namespaces::new());
}

#[test]
fn a_reused_parser_takes_the_new_bindings() {
    let (mut parser, mut namespaces) = (Parser::default(), namespaces());
    parser.parse("p:a[p:b[", &namespaces, false).unwrap_err();
    namespaces.bind("p", "other").unwrap();
    let tree = parser.parse("p:a/@xml:lang", &namespaces, false).unwrap();
    assert_eq!(spell(tree, tree.root()), format!("{{other}}a/Attribute::{{{XML_NAMESPACE}}}lang"));
}

#[test]
fn a_function_takes_any_prefix_for_its_namespace() {
    let mut namespaces = Namespaces::new();
    namespaces.bind("xsd", "http://www.w3.org/2001/XMLSchema").unwrap();
    namespaces.bind("f", "http://www.w3.org/2005/xpath-functions").unwrap();
    namespaces.bind("xs", "urn:other").unwrap();
    assert_eq!(
        spelled("f:not(xsd:date(a) = xs:date(xs:b))", &namespaces, false),
        "Not((Date(a) Equal Date({urn:other}b)))"
    );
    assert_eq!(spelled("unbound:date(a)", &namespaces, true), "Date({*}a)");
    for text in ["f:date(a)", "xsd:not(a)", "fn:date(a)", "xs:not(a)"] {
        assert!(Parser::default().parse(text, &namespaces, false).is_err(), "{text}");
    }
}

#[test]
fn refuses_bad_bindings() {
    for (prefix, uri, message) in [
        ("a:b", "u", "cannot bind `a:b`: a prefix is an XML name without a colon, such as `cap`"),
        ("1", "u", "cannot bind `1`: a prefix is an XML name without a colon, such as `cap`"),
        ("a", "", "cannot bind `a`: the URI is empty; for no namespace, write names without a prefix"),
        ("xml", "u", "cannot bind `xml`: it always stands for http://www.w3.org/XML/1998/namespace"),
        ("xmlns", "u", "cannot bind `xmlns`: it is reserved; the empty prefix sets the default namespace"),
    ] {
        assert_eq!(Namespaces::new().bind(prefix, uri).unwrap_err().to_string(), message);
    }
}

#[test]
fn errors_give_the_place_and_the_remedy() {
    let table = include_str!("errors.txt");
    for case in table.split("\n\n") {
        let (text, message) = case.trim_end().split_once('\n').unwrap();
        assert_eq!(parse(text).unwrap_err().to_string(), message, "{text}");
    }
    assert_eq!(parse("").unwrap_err().to_string(), "column 1: expected a path or a value, but the expression ends");
    assert_eq!(parse("a\u{a0}").unwrap_err().cause(), "expected an operator, found the character U+00A0");
}

#[test]
fn accepts_what_only_resembles_a_mistake() {
    for text in [
        "a = ./true",
        "a = child::null",
        "true/a = 1",
        "true[1] = 1",
        "true and false",
        "nullable = 1",
        "'paid: ' || (a = 1)",
        "(a = b || c) = true()",
        "(a = 1) = true()",
        "a > ' 1.5 '",
        "'a' < 'b'",
        "a = 9007199254740991",
        "a > 9007199254740993",
        "a = 6.02e23",
        "count(a) = 9007199254740993",
    ] {
        assert_eq!(parse(text).err(), None, "{text}");
    }
}

#[test]
fn the_excerpt_points_at_the_place() {
    let error = parse("/é\n== 1").unwrap_err().with_id(7);
    assert_eq!((error.offset(), error.column(), error.excerpt()), (Some(4), Some(4), Some("/é == 1\n   ^")));
    assert_eq!(error.to_string(), "subscription 7: column 4: `==` is not an operator; write `=`");

    let error = parse(&format!("{0}#{0}", "a".repeat(500))).unwrap_err();
    let window = format!("...{}#{}...\n{}^", "a".repeat(60), "a".repeat(59), " ".repeat(63));
    assert_eq!(error.excerpt(), Some(&*window));
}

#[test]
fn nesting_is_limited_and_fits_a_small_stack() {
    let test = || {
        for (open, close) in
            [("(", ")"), ("not(", ")"), ("a[", "]"), ("(a)[", "]"), ("-", ""), ("", "+1"), ("a or (", ")")]
        {
            let nested = |depth| format!("{}a{}", open.repeat(depth), close.repeat(depth));
            assert_eq!(parse(&nested(200)).err(), None, "{open}");
            for depth in [201, 100_000] {
                let error = parse(&nested(depth)).unwrap_err();
                assert!(error.cause().contains("nested more than 200 deep"), "{error}");
            }
        }
        parse(&format!("{}a{}", "(a[".repeat(200), "])".repeat(200))).unwrap();
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(test).unwrap().join().unwrap();
}

#[test]
fn long_lists_are_flat_and_size_is_limited() {
    let values = |count| (0..count).map(|value| format!("a={value}")).collect::<Vec<_>>().join(" or ");
    let tree = parse(&values(10_000)).unwrap();
    assert!(matches!(*tree.expr(tree.root()), Expr::Or(list) if tree.list(list).len() == 10_000));
    assert_eq!(
        parse(&values(100_000)).unwrap_err().to_string(),
        "the expression has 1088886 bytes, and the limit is 1048576; split it into several subscriptions, \
         or raise the limit (max_expression_bytes)"
    );
}

#[test]
fn no_text_makes_the_parser_panic() {
    let pieces: Vec<_> = "a p: é * / // . .. @ :: ( ) [ ] , ' \" Q{ } | - = < ! $ 1 9007199254740993 e or \
        true true() text() not( count( child + || to eq $v if( then else (: :) xs:date( \0 ≠"
        .split(' ')
        .chain([" ", "for $v in ", " return ", " cast as xs:date"])
        .collect();
    let (mut random, mut parser, namespaces) = (fastrand::Rng::with_seed(1), Parser::default(), namespaces());
    let mut accepted = 0;
    for _ in 0..200_000 {
        let text: String = (0..random.usize(1..8)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        match parser.parse(&text, &namespaces, false) {
            Ok(_) => accepted += 1,
            Err(error) => assert!(text.is_char_boundary(error.offset().unwrap()), "{text}"),
        }
    }
    assert!(accepted > 3_000, "{accepted}");
}

#[test]
fn knows_which_predicates_are_positional() {
    for (text, positional) in [
        ("1", true),
        ("count(a)", true),
        ("a and not(position() = 2)", true),
        ("id(last())/a", true),
        ("a[last()]", false),
        ("(a)[position() = 1] = 2", false),
    ] {
        let tree = parse(text).unwrap();
        assert_eq!(tree.is_positional(tree.root()), positional, "{text}");
    }
}

#[test]
fn reads_numbers() {
    for (text, value) in [("7.", 7.0), (".5", 0.5), ("+8", 8.0), (" \t-2.5E3\r\n", -2500.0), ("007", 7.0)] {
        assert_eq!(number::parse(text), value, "{text}");
    }
    for text in ["", "-", ".", "1e", "e3", "1.2.3", "1..2", "--1", "- 1", "inf", "NaN", "0x10", "1_0", "1 2", "\u{a0}1"]
    {
        assert!(number::parse(text).is_nan(), "{text}");
    }
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..100_000 {
        let mut text: String = (0..random.usize(1..19)).map(|_| random.digit(10)).collect();
        text.insert(random.usize(..=text.len()), '.');
        text.insert_str(0, ["", "-"][random.usize(..2)]);
        assert_eq!(number::parse(&text).to_bits(), text.parse::<f64>().unwrap().to_bits(), "{text}");
    }
}

#[test]
fn writes_numbers() {
    for (value, text) in [
        (-0.0, "0"),
        (1.50, "1.5"),
        (1e21, "1000000000000000000000"),
        (-1e-7, "-0.0000001"),
        (f64::NAN, "NaN"),
        (f64::NEG_INFINITY, "-Infinity"),
    ] {
        let mut written = String::new();
        number::write(value, &mut written).unwrap();
        assert_eq!(written, text);
    }
}

#[test]
fn lists_cannot_multiply_into_far_more_than_their_text() {
    let parse = |text: String| Parser::default().parse(&text, &Namespaces::new(), false).map(|tree| tree.expr_count());
    let numbers = |count: usize| (0..count).map(|number| number.to_string()).collect::<Vec<_>>().join(",");
    let lists = |count| parse(format!("({}) = ({})", vec!["string(a)"; count].join(","), numbers(count)));
    let twig =
        |sides, count| parse(format!("approximately(({}) = ({}), 1)", vec!["a"; sides].join("|"), numbers(count)));
    assert!(lists(16).is_ok() && twig(10, 100).is_ok() && twig(4, 5_000).is_ok());
    assert!(lists(64).unwrap() < 500);
    assert!(twig(300, 5_000).unwrap_err().to_string().contains("too long a list"));
}

#[test]
fn a_map_leaves_the_tree_of_its_left_side() {
    for left in ["/", ".", "//p:a[b > 3] | /c", "$topic", "/*[approximately(a/b, 1)]"] {
        for map in ["!map{}", "! map { 'a' : p:b , \"\":matches(c, 'x+'), 'n': .[approximately(d, 2)] } "] {
            assert_eq!(format!("{:?}", parse(&format!("{left}{map}")).unwrap()), format!("{:?}", parse(left).unwrap()));
        }
    }
}
