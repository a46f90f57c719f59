//! JSON's types and keys, messages inside strings, topic filters, EventBridge patterns and JMS selectors.

mod common;

use common::{check, explanation};
use xsieve::{Engine, Message, Options, SubscriptionKind};

#[test]
fn types() {
    let message = r#"{"s":"1","n":1,"z":null,"e":"","o":{},"t":true,"l":[[1],{"item":1},"\n",1e3]}"#;
    let kinds =
        ["/", "/s", "/n", "/z", "/e", "/o", "/t", "/l", "/l[2]", "/l[3]", "/l[4]", "/l/item", "/s/text()", "/x"];
    let joined = kinds.map(|path| format!("json-type({path})")).join(", ' ', ");
    let all = "object string number null string object boolean array object string number number string ";
    check(message, &[], &[(&format!("concat({joined}) = '{all}'"), true)]);
    check(message, &[], &[("/s[json-type() = 'number']", false), ("/n[json-type() = 'number'] = /s", true)]);
    check("\u{FEFF} [1]", &[], &[("json-type() = 'array'", true)]);
    check("<a>1</a>", &[("p", "1")], &[("concat(json-type(/), json-type(/a), json-type($p)) = ''", true)]);
    check(Message::Absent, &[], &[("json-type() = ''", true)]);
    check("5", &[], &[("//text() = 5", true), ("not(//text())", false)]);
}

#[test]
fn a_value_that_repeats_with_another_type_is_told_apart() {
    let engine = Engine::new();
    for (id, text) in
        (0..).zip([r#"{"v":[1]}"#, r#"{"v":[{"prefix":"1"},{"suffix":"1"}]}"#, "json-type(/v) = 'number'"])
    {
        engine.add(id, text).unwrap();
    }
    let mut matcher = engine.matcher();
    for (message, expected) in [(r#"{"v":1}"#, &[0, 2][..]), (r#"{"v":"1"}"#, &[1])].into_iter().cycle().take(40) {
        let mut ids = matcher.matches_str(message).unwrap().ids().to_vec();
        ids.sort_unstable();
        assert_eq!(ids, expected);
    }
}

#[test]
fn keys() {
    let message = r#"{"@type":"x","tags":{"aws:team":"blue","it's \"so\"":[3,9],"":1}}"#;
    check(
        message,
        &[],
        &[
            ("/?'@type' = 'x'", true),
            ("?tags?'aws:team' = 'blue'", true),
            ("//?'aws:team' = 'red'", false),
            (r#"/tags[?'it''s "so"'[2] > 8]"#, true),
            ("/tags/?'' = 1", true),
        ],
    );
    let mut options = Options::default();
    options.ignore_namespaces = true;
    let engine = Engine::with_options(options).unwrap();
    assert_eq!(engine.add(1, "/tags?'aws:team' = 'blue'"), Ok(SubscriptionKind::Indexed));
    assert_eq!(engine.matcher().matches_str(message).unwrap().ids(), [1]);
}

#[test]
fn messages_inside_strings() {
    let inner = r#"{"n":[4,6],"xml":"<a k='1'><b>x</b><b>y</b></a>","again":"{\"deep\":true}"}"#;
    let message = serde_json::json!({"r": [{"body": inner}, {"body": "plain"}, {"body": "{\"n\":9}"}]}).to_string();
    check(
        &*message,
        &[("header", "{\"id\":7}")],
        &[
            ("/r[parse-json(body)/n > 8]", true),
            ("parse-json(/r/body)/n > 8", false),
            ("count(/r[not(parse-json(body))]) = 1", true),
            ("parse-json(parse-json(/r/body)/again)/deep = 'true'", true),
            ("parse-json(/r/body)[parse-xml(xml)/a[@k = 1]/b[2] = 'y']", true),
            ("parse-xml(/r/body)", false),
            ("parse-json(/r/body)/n[/again and not(/r) and $header]", true),
            ("count(parse-json(/r/body)/n | parse-json(/r[1]/body)/n[1] | parse-json(/r[3]/body)/n | /r) = 6", true),
            ("name(parse-json(/r/body)/n/following-sibling::*[last()]) = 'again'", true),
            ("parse-json($header)/id = 7 and parse-json(concat('[', 1 + 1, ']'))/item = 2", true),
        ],
    );
    let engine = Engine::new();
    assert_eq!(engine.add(1, "parse-json(/r/body)/n[. > 5]"), Ok(SubscriptionKind::Computed));
    engine.add(2, "parse-xml(parse-json(/r/body)/xml)/a ! map{'last': b[last()]}").unwrap();
    let mut matcher = engine.matcher();
    let results = matcher.results(&*message).unwrap();
    let texts: Vec<_> = results.iter().flat_map(|(_, items)| items.unwrap().iter().map(|item| item.text)).collect();
    assert_eq!(texts, ["6", r#"{"last":"y"}"#]);
}

#[test]
fn a_message_inside_a_string_has_the_limits_of_any() {
    let mut options = Options::default();
    options.max_depth = 3;
    let engine = Engine::with_options(options).unwrap();
    engine.add(1, "parse-json(/s)").unwrap();
    let mut matcher = engine.matcher();
    assert_eq!(matcher.matches_str(r#"{"s":"[[[1]]]"}"#).unwrap().ids(), [1]);
    assert!(matcher.matches_str(r#"{"s":"[[[[1]]]]"}"#).unwrap().ids().is_empty());
}

#[test]
fn many_strings_with_ever_new_keys_are_all_read() {
    let records: Vec<_> = (0..20_000).map(|n| format!(r#"{{"key{n}":1,"n":{n}}}"#)).collect();
    let engine = Engine::new();
    engine.add(1, "count(/item[parse-json(.)[*[1] = 1]/n >= 0]) = 20000").unwrap();
    assert_eq!(engine.matcher().matches_str(&serde_json::to_string(&records).unwrap()).unwrap().ids(), [1]);
}

#[test]
fn topics_and_subjects() {
    for (function, topic, matching, others) in [
        ("topic", "a/b/c", "a/b/c a/+/c +/+/+ a/# # a/b/c/# +/b/#", "a/b a/+ + a/b/c/+ a/b/c/d/# A/#"),
        ("topic", "/a/", "+/+/+ /a/+ /# /a/#", "+/+ /a"),
        ("topic", "$SYS/up", "$SYS/# $SYS/+", "# +/up"),
        ("topic", "", "", "# +"),
        ("subject", "a.b.c", "a.b.c a.*.c *.*.* a.> > a.b.>", "a.b.c.> a.* * a.b*.c"),
    ] {
        for (filters, expected) in [(matching, true), (others, false)] {
            for filter in filters.split_whitespace() {
                check(Message::Absent, &[("t", topic)], &[(&format!("{function}-matches($t, '{filter}')"), expected)]);
            }
        }
    }
}

#[test]
fn operators_of_patterns() {
    let event = r#"{"s":"Tea/pot","n":5,"q":"5","z":null,"t":true,"ip":"10.1.2.3","v6":"2001:db8:0::1","o":{"k":1},
        "l":["a","b"],"none":[],"id":9007199254740993,"greek":"ΟΔΟΣΑ"}"#;
    let cases = [
        (r#""s":["x","Tea/pot"]"#, true),
        (r#""n":[5.0]"#, true),
        (r#""n":["5"]"#, false),
        (r#""q":[5,{"numeric":[">",0]}]"#, false),
        (r#""z":[null]"#, true),
        (r#""z":[""]"#, false),
        (r#""t":["true"]"#, false),
        (r#""o":[1,{"exists":true}]"#, false),
        (r#""none":[{"exists":false}]"#, true),
        (r#""z":[{"exists":false}]"#, false),
        (r#""s":[{"prefix":"Tea"}],"l":[{"suffix":"b"}],"q":[{"exactly":"5"}]"#, true),
        (r#""n":[{"prefix":""}]"#, false),
        (r#""s":[{"suffix":{"equals-ignore-case":"POT"}}],"l":[{"equals-ignore-case":"A"}]"#, true),
        (r#""greek":[{"prefix":{"equals-ignore-case":"ΟΔΟΣ"}}]"#, true),
        (r#""s":[{"wildcard":"T*a/*t"}]"#, true),
        (r#""s":[{"wildcard":"Tea/p*pot"},{"wildcard":"Tea\\*"}]"#, false),
        (r#""n":[{"numeric":[">",4,"<=",5]}]"#, true),
        (r#""ip":[{"cidr":"10.1.9.9/16"}],"v6":["2001:db8::1"]"#, true),
        (r#""l":[{"anything-but":"a"}],"n":[{"anything-but":["5"]}],"z":[{"anything-but":{"prefix":"n"}}]"#, true),
        (r#""l":[{"anything-but":{"wildcard":["a*","*b"]}}]"#, false),
        (r#""missing":[{"anything-but":1}]"#, false),
        (r#""id":[9007199254740992]"#, false),
        (r#""id":[9007199254740993]"#, true),
        (r#""n":[1],"n":[5]"#, true),
        (r#""$or":[{"n":[1]},{"o":{"k":[1]}}]"#, true),
    ];
    cases.into_iter().for_each(|(fields, expected)| check(event, &[], &[(&format!("{{{fields}}}"), expected)]));
    for other in ["<b/>", "[{}]", "1"] {
        check(other, &[], &[(r#"{"a":[{"exists":false}]}"#, false), (r#"{"item":[{"exists":false}]}"#, false)]);
    }
}

#[test]
fn fields_under_one_array_hold_on_one_item() {
    check(
        r#"{"a":[{"b":1,"c":2},{"b":3,"d":4}],"e":5}"#,
        &[],
        &[
            (r#"{"a":{"b":[1],"c":[2]}}"#, true),
            (r#"{"a.b":[1],"a":{"d":[4]}}"#, false),
            (r#"{"a":{"b":[1]},"$or":[{"a.d":[4]},{"e":[0]}]}"#, false),
            (r#"{"a":{"b":[1]},"$or":[{"a.d":[4]},{"e":[5]}]}"#, true),
            (r#"{"a":{"b":[3],"c":[{"exists":false}]}}"#, true),
            (r#"{"a":{"c":[{"exists":false}]}}"#, false),
            (r#"{"a":{"c":[{"exists":false}],"b":[3,{"exists":false}]}}"#, true),
            (r#"{"a":{"x":[{"exists":false}],"$or":[{"b":[1],"y":[1]},{"d":[{"exists":false}]}]}}"#, false),
        ],
    );
}

#[test]
fn patterns_read_the_flattened_event_and_xpath_the_message() {
    check(
        r#"{"a.b":1,"a":{"c":[[2],[[{"d":3}]]]},"a":{"e":4}}"#,
        &[],
        &[
            (r#"{"a":{"b":[1],"c":[2],"c.d":[3],"e":[4]}}"#, true),
            (r#"{"a":{"c":{"item":[2]}}}"#, false),
            (r#"{"a":{"b":[{"exists":false}]}}"#, false),
            ("/a/b", false),
            ("/a/c/item = 2 and flattened(/a[b = 1]/c = 2 and count(/a) = 1)", true),
            ("/a.b = 1", true),
        ],
    );
}

#[test]
fn selectors_have_three_truth_values() {
    let given =
        [("s", "it's"), ("n", "10"), ("m", "10.0"), ("e", ""), ("t", "true"), ("$d", "1"), ("id", "9007199254740993")];
    let cases = [
        ("s = 'it''s' and N is null AND n = 0xA And n = 012 AND n = 10L AND $d = 1. -- comment\n", Some(true)),
        ("missing = 'x'", None),
        ("missing IN ('x') OR missing LIKE '%' OR missing BETWEEN 1 AND 2 OR missing", None),
        ("missing = 1 OR t", Some(true)),
        ("missing = 1 AND n > 10", Some(false)),
        ("s = 10", None),
        ("s = TRUE", None),
        ("e IS NULL", Some(false)),
        ("missing + 1 IS NULL AND (missing > 1) IS NULL", Some(true)),
        ("n = m AND s <> n AND n / 4 = 2.5 AND -n % 3 = -1 AND n - 1 BETWEEN 9 AND m", Some(true)),
        ("s > n", None),
        ("n = '10.0'", Some(false)),
        ("s LIKE 'i_''_' AND s LIKE '%t_s' AND s NOT LIKE 'i' AND s NOT LIKE 'it%t''s' AND e LIKE '%'", Some(true)),
        ("s LIKE 'it!_s' ESCAPE '!'", Some(false)),
        ("id = 9007199254740992", Some(false)),
        ("id = 9007199254740993 AND (n > 1) = t", Some(true)),
        ("XPATH '/order[@id = ''7'']' /* on the body */", Some(true)),
    ];
    for (selector, truth) in cases {
        let [plain, negated] = [format!("selector: {selector}"), format!("selector: NOT ({selector})")];
        check("<order id='7'/>", &given, &[(&plain, truth == Some(true)), (&negated, truth == Some(false))]);
    }
}

#[test]
fn errors_point_into_the_users_own_text() {
    for (text, place, cause) in [
        (r#"{"a": "x"}"#, r#""x""#, r#"write ["x"]"#),
        (r#"{"a": [{"prefx": "x"}]}"#, r#""prefx""#, "did you mean `prefix`?"),
        (r#"{"a": {"anything-but": {"prefix": "x"}}}"#, r#""anything"#, r#"write [{"anything-but": {"prefix": "x"}}]"#),
        (r#"{"a": [{"numeric": ["<", 5, ">", 1]}]}"#, r#""<""#, "starts with its lower bound"),
        (r#"{"a": [{"anything-but": [1, "x"]}]}"#, r#""x""#, "either strings or numbers"),
        (r#"{"é": [1],}"#, "}", "a comma too many"),
        (r#"{"$or": [{"a": [1]}]}"#, "[{", "two objects or more"),
        ("selector: a = 1 AND b != 2", "!=", "write `<>`"),
        ("selector: a = NULL", "NULL", "IS NULL"),
        ("selector: é > 'x'", "'x'", "only numbers have an order"),
        ("selector: content-type = 'x'", "content", "`-` subtracts"),
        ("selector: XPATH '/a = ''x'' and starts(b)'", "starts", "in this XPath, the function"),
        ("selector: a OR XPATH '/a) or (/b'", ") or", "in this XPath, expected an operator"),
        ("a LIKE 'x%'", "LIKE", "starts with `selector: `"),
        ("$.a[0]['b c'] = 1", "$", "as in /a[1]/?'b c'"),
        ("/tags/aws:team", "aws", "?'aws:team'"),
        ("topic-matches($t, 'a/#/b')", "'a", "`#` must come last"),
        ("matches(a, 'it''s (')", "'it", "in this pattern"),
    ] {
        let error = Engine::new().add(1, text).unwrap_err();
        assert!(text[error.offset().unwrap()..].starts_with(place) && error.cause().contains(cause), "{text}: {error}");
    }
}

#[test]
fn deep_and_exploding_texts_are_refused() {
    let ors: String = (0..40).map(|n| format!(r#","$or":[{{"a.b{n}":[1]}},{{"c":[{n}]}}]"#)).collect();
    for (text, limit) in [
        (format!("{}[1]{}", r#"{"a":"#.repeat(50_000), "}".repeat(50_000)), "max_expression_depth"),
        (format!(r#"{{"{}a":[1]}}"#, "a.".repeat(50_000)), "max_expression_depth"),
        (format!(r#"{{"a.x":[1]{ors}}}"#), "max_expression_bytes"),
        (format!("selector: {}a{}", "(".repeat(50_000), ")".repeat(50_000)), "max_expression_depth"),
        (format!("selector: a{} = 1", "+1".repeat(50_000)), "max_expression_depth"),
        (format!("selector: (a > 1){}", " = (a > 1)".repeat(60)), "max_expression_bytes"),
    ] {
        assert!(Engine::new().add(1, &text).unwrap_err().cause().contains(limit), "{}", &text[..40]);
    }
}

#[test]
fn a_value_of_nodes_that_are_picked_by_rereading_the_message() {
    let message = r#"{"a":3,"c":"{\"a\":3}"}"#;
    let cases = [
        ("number(a[flattened(c)]) > 2", true),
        ("number(a[approximately(., 1)]) > 2", true),
        ("lower-case(parse-json(c)[flattened(a)]/a) = '3'", true),
        ("string-length(parse-json($x)[flattened(a)]/b) = 0", true),
    ];
    check(message, &[], &cases);
}

#[test]
fn a_long_key_above_many_fields_is_kept_once() {
    let (key, fields) = ("k".repeat(400_000), (0..20_000).map(|n| format!(r#""k{n}":[1]"#)).collect::<Vec<_>>());
    check("{}", &[], &[(&format!(r#"{{"\u00e9{key}":{{{}}}}}"#, fields.join(",")), false)]);
}

#[test]
fn explanations_speak_in_the_users_own_terms() {
    let event = r#"{"detail":{"state":"open","n":"5","@type":"x","aws:x":1},"l":[{"a":1},{"b":2}],"body":"{\"k\":1}","odd.key":1,"":{"é":{"y":1}}}"#;
    for (text, says) in [
        (r#"{"detail": {"state": ["open"], "n": [5]}}"#, r#"  "n": [5]           false  <- fails here"#),
        (r#"{"detail": {"n": [5]}}"#, "`detail.n` is \"5\".\nTypes count: that is of type string, not number."),
        (r#"{"detail": {"State": ["open"]}}"#, "There is no `State` in `detail`.\nLetter case matters"),
        (r#"{"odd": {"key": [2]}}"#, "`odd.key` is 1."),
        (r#"{"": {"é": {"x": [1]}}}"#, "There is no `x` in `.é`."),
        ("flattened(/odd/key = 2)", "`/odd/key` is '1'."),
        ("parse-json(/body)[//k = 2]", "`//k` is '1'."),
        (r#"{"l": {"a": [1], "b": [2]}}"#, "on the same item"),
        ("selector: p = 'x' AND NOT q = 1", "No property `q` was passed"),
        ("selector: p > 1", "`p` is 'x', which is no number."),
        ("/detail[@type = 'x']", "This matches:\n  /detail[?'@type' = 'x']"),
        ("/detail?'aws:X' = 1", "This matches:\n  /detail/?'aws:x' = 1"),
        ("/detail = 'open'", "/detail is an object, so its value is the text of all its members joined."),
        ("/body/k = 1", "This matches:\n  parse-json(/body)/k = 1"),
        ("parse-json(/body)/K", "This matches:\n  parse-json(/body)/k"),
        ("parse-json(/detail/state)/k", "`/detail/state` is not JSON"),
    ] {
        let told = explanation(text, event, &[("p", "x")]);
        assert!(told.contains(says), "{text}\n{told}");
    }
}

#[test]
fn a_hint_spells_the_key_that_was_meant() {
    for (text, hint) in [
        ("/a/@type = 1", Some("write ?'@type'")),
        ("/@type = 1", Some("write ?'@type'")),
        ("/a.b = 2", Some(r#""a/b""#)),
        ("/a/b = 3", None),
    ] {
        let engine = Engine::new();
        engine.add(1, text).unwrap();
        let found = engine.matcher().key_hint(br#"{"a":{"@type":1,"b":2}}"#);
        assert_eq!(
            found.as_ref().map(|found| hint.is_some_and(|hint| found.contains(hint))),
            hint.map(|_| true),
            "{found:?}"
        );
    }
}

#[test]
fn summaries_and_saved_engines_take_every_language() {
    let [wide, narrow] = [r#"{"a":["x","y"]}"#, r#"{"a":["x"],"b":{"c d":[{"numeric":[">",1]}]}}"#];
    let covers = |general, specific| xsieve::covers(general, specific, &xsieve::Namespaces::new()).unwrap();
    let engine = Engine::new();
    assert!(covers(wide, narrow) && covers("selector: n > 1", "$n > 2 and /a"));
    assert!(!covers(narrow, wide) && !covers("/a = 'x'", narrow));
    (1..).zip([wide, "selector: n > 1"]).for_each(|(id, text)| _ = engine.add(id, text).unwrap());
    let mut matcher = Engine::from_bytes(&engine.to_bytes()).unwrap().matcher();
    assert_eq!(matcher.matches_with(r#"{"a":[["y"]]}"#, [("n", "2")]).unwrap().ids().len(), 2);
}

#[test]
fn a_summary_of_patterns_with_line_breaks_can_be_written() {
    let written = |texts: &[&str]| {
        let (mut summary, mut file) = (xsieve::Summary::new(), Vec::new());
        (1..).zip(texts).for_each(|(id, text)| summary.add(id, text, &xsieve::Namespaces::new()).unwrap());
        xsieve::files::write_summary(&summary.lines(), &mut file).map(|()| String::from_utf8(file).unwrap())
    };
    let file = written(&[r#"{"a":["x\ny"],"b":[1]}"#, "{\"a\":[\"x\\ny\"],\n\"b\":[2]}"]).unwrap();
    assert_eq!(file.lines().map(|line| line.contains(r#"["x\ny"]"#)).collect::<Vec<_>>(), [true, true]);
    assert!(written(&["selector: a = 1 -- or\n OR b = 2"]).is_err());
}

#[test]
fn an_explanation_ends_where_clauses_alone_grow_too_large() {
    let own = r#"{"$or":[{"p":[{"exists":false}]},{"q":[1,{"exists":false}],"r":[{"exists":false}]}]}"#;
    let fields: Vec<_> = (0..30).map(|n| format!(r#""k{n}":{own}"#)).collect();
    let text = format!(r#"{{"a":{{"x":[1],"$or":[{{{}}},{{"y":[1]}}]}}}}"#, fields.join(","));
    assert!(explanation(&text, r#"{"a":1}"#, &[]).contains("There is no `x` in `a`."));
}

#[test]
fn a_range_is_the_trigger_only_if_few_others_overlap_it() {
    for (width, trigger) in [(1, "2,000  $price in a range"), (1000, "2,000  $state = 'open'")] {
        let engine = Engine::new();
        for id in 0..2000 {
            engine.add(id, &format!("selector: state = 'open' AND price BETWEEN {id} AND {}", id + width)).unwrap();
        }
        let told = engine.explain_index().to_string();
        assert!(told.contains(trigger), "{told}");
    }
}
