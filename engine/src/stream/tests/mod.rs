mod context;
mod documents;

use fastrand::Rng;

use crate::testing::fuzzing::streams::Reader;
use crate::testing::judges::describe;
use crate::{Engine, MessageError, Options};

const SEEDS: u64 = 400;

type Name = (&'static str, &'static str);

/// A node of a generated document, with its markup.
struct Node {
    /// The URI and the local name of an element.
    name: Option<Name>,
    /// That of each item of an array.
    items: Option<Name>,
    opening: String,
    children: Vec<Node>,
    closing: &'static str,
}

/// A path as the reference reads it: whether `//` comes before each step, its URI and its local name.
type Steps = &'static [(bool, &'static str, &'static str)];

const PATHS: [(&str, Steps); 7] = [
    ("/*", &[(false, "*", "*")]),
    ("/*/a", &[(false, "*", "*"), (false, "", "a")]),
    ("//a", &[(true, "", "a")]),
    ("/*/*/*", &[(false, "*", "*"); 3]),
    ("//*:a//*:b", &[(true, "*", "a"), (true, "*", "b")]),
    ("/*//Q{u}*", &[(false, "*", "*"), (true, "u", "*")]),
    ("//b/item", &[(true, "", "b"), (false, "", "item")]),
];

fn leads_to(steps: Steps, names: &[(&str, &str)]) -> bool {
    let ([(descends, uri, local), later @ ..], [name, below @ ..]) = (steps, names) else {
        return steps.is_empty() && names.is_empty();
    };
    let fits = ["*", name.0].contains(uri) && ["*", name.1].contains(local);
    (fits && leads_to(later, below)) || (*descends && leads_to(steps, below))
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn xml_element(rng: &mut Rng, depth: usize, mut default: &'static str) -> Node {
    let spellings = [
        ("a", "</a>"),
        ("a", "</a\n>"),
        ("b", "</b>"),
        ("p:a", "</p:a>"),
        ("a-name-of-over-16-bytes-a", "</a-name-of-over-16-bytes-a>"),
        ("aa", "</aa>"),
        ("é", "</é>"),
    ];
    let (spelling, closing) = pick(rng, &spellings);
    let mut opening = format!("<{spelling}{}", if depth == 0 { " xmlns:p='u'" } else { "" });
    opening +=
        pick(rng, &["", "", " k='/>'", " k=\"'>\" l='\"'", "\r\nk = \"xmlns='u' is only a long, long, long value\""]);
    if rng.u8(..5) == 0 {
        let declaration;
        (declaration, default) = pick(rng, &[(" xmlns=\"u\"", "u"), (" xmlns = ''", ""), (" xmlns='&#117;'", "u")]);
        opening += declaration;
    }
    let name = Some(spelling.strip_prefix("p:").map_or((default, spelling), |local| ("u", local)));
    if rng.u8(..5) == 0 {
        return Node { name, items: None, opening: opening + "/>", children: Vec::new(), closing: "" };
    }
    let mut children: Vec<Node> = Vec::new();
    for _ in 0..rng.usize(..if depth < 3 { 6 } else { 2 }) {
        let follows_text = children.last().is_some_and(|last| !last.opening.starts_with('<'));
        let leaves = ["<!-- </a><a> -->", "<?a </a>?>", "<![CDATA[</a>]]]>", "\n ", "\r\n", "é&amp;", "]]", ">", "/>"];
        let leaf = pick(rng, &leaves[..if follows_text { 3 } else { leaves.len() }]);
        children.push(match depth < 4 && rng.bool() {
            true => xml_element(rng, depth + 1, default),
            false => Node { name: None, items: None, opening: leaf.into(), children: Vec::new(), closing: "" },
        });
    }
    Node { name, items: None, opening: opening + ">", children, closing }
}

/// The elements under one key, or one item. An array under a key is a node without a name.
fn json_value(rng: &mut Rng, depth: usize, key: &str, local: &'static str) -> Node {
    let (name, mut children) = (Some(("", local)), Vec::new());
    let count = rng.usize(..5);
    match if depth < 4 { rng.u8(..if depth == 0 { 2 } else { 3 }) } else { 2 } {
        0 => {
            for _ in 0..count {
                let keys = [("\"a\":", "a"), ("\"b\" : ", "b"), (r#""\u0061":"#, "a"), (r#""p:\"":"#, "p:\"")];
                let (key, local) = pick(rng, &keys);
                children.push(json_value(rng, depth + 1, key, local));
            }
            Node { name, items: None, opening: format!("{key}{{"), children, closing: "}" }
        }
        1 => {
            let items = if key.is_empty() { "item" } else { local };
            children.extend((0..count).map(|_| json_value(rng, depth + 1, "", items)));
            Node {
                name: name.filter(|_| key.is_empty()),
                items: Some(("", items)),
                opening: format!("{key}[\r\n"),
                children,
                closing: " ]",
            }
        }
        _ => {
            let scalar = pick(rng, &["1", "-2.5e1", "true", "null", r#""]}é""#, r#""\\""#, r#""\\\"[""#, r#""""#]);
            Node { name, items: None, opening: format!("{key}{scalar}"), children, closing: "" }
        }
    }
}

/// Writes out the message of each record from the tree, as the manual words it.
#[derive(Default)]
struct Reference {
    steps: Steps,
    /// Nothing is left out before the first record, as with `until`.
    sees_all: bool,
    separator: &'static str,
    names: Vec<Name>,
    /// Counts the records, and the arrays where records would be.
    holders: usize,
    /// The labels of the nodes that have held one of those.
    ancestors: Vec<Vec<Name>>,
    messages: Vec<String>,
}

impl Reference {
    fn text(&self, node: &Node) -> String {
        let children: Vec<_> = node.children.iter().map(|child| self.text(child)).collect();
        format!("{}{}{}", node.opening, children.join(self.separator), node.closing)
    }

    /// Returns what later records see of the node.
    fn visit(&mut self, node: &Node, before: &str, after: &str) -> Option<String> {
        let (holders, depth) = (self.holders, self.names.len());
        self.names.extend(node.name);
        let mut kept = Vec::new();
        if node.name.is_some() && leads_to(self.steps, &self.names) {
            self.messages.push(format!("{before}{}{after}", self.text(node)));
            self.holders += 1;
        } else {
            self.holders += usize::from(self.is_array_of_records(node));
            for child in &node.children {
                let own = self.holds(child).then(|| self.label(child));
                self.ancestors.extend(own);
                let earlier: String = self.context(&kept).map(|text| format!("{text}{}", self.separator)).collect();
                let (before, after) =
                    (format!("{before}{}{earlier}", node.opening), format!("{}{after}", node.closing));
                kept.push((child, self.visit(child, &before, &after)));
            }
        }
        let seen: Vec<_> = self.context(&kept).collect();
        let text = format!("{}{}{}", node.opening, seen.join(self.separator), node.closing);
        self.names.truncate(depth);
        (self.sees_all || self.holders == holders).then_some(text)
    }

    /// Of the earlier children of the innermost node, what a record sees.
    fn context<'a>(&'a self, earlier: &'a [(&Node, Option<String>)]) -> impl Iterator<Item = &'a str> {
        let mut has_gap = false;
        earlier.iter().filter_map(move |(node, seen)| {
            let is_filler = ["<!--", "<?", "\n", "\r"].iter().any(|start| node.opening.starts_with(start));
            let seen = seen.as_deref().filter(|_| self.sees_all || !self.ancestors.contains(&self.label(node)));
            has_gap |= seen.is_none();
            seen.filter(|_| !(has_gap && is_filler)).map(|text| if text == ">" { "&gt;" } else { text })
        })
    }

    /// The names from the root to a child of the innermost node, or to its items.
    fn label(&self, child: &Node) -> Vec<Name> {
        [&self.names[..], &[child.name.or(child.items).unwrap_or_default()]].concat()
    }

    fn is_array_of_records(&self, node: &Node) -> bool {
        node.items.is_some_and(|items| leads_to(self.steps, &[&self.names[..], &[items]].concat()))
    }

    fn holds(&mut self, node: &Node) -> bool {
        let depth = self.names.len();
        self.names.extend(node.name);
        let is_record = node.name.is_some() && leads_to(self.steps, &self.names);
        let holds = is_record || self.is_array_of_records(node) || node.children.iter().any(|child| self.holds(child));
        self.names.truncate(depth);
        holds
    }
}

/// A document, its path, and the message of each record.
fn generate(rng: &mut Rng, sees_all: bool) -> (Vec<u8>, &'static str, Vec<String>) {
    let (path, steps) = pick(rng, &PATHS);
    let is_json = rng.u8(..3) == 0;
    let mut reference =
        Reference { steps, sees_all, separator: if is_json { "," } else { "" }, ..Reference::default() };
    if is_json {
        let root = Node { name: None, ..json_value(rng, 0, "", "") };
        reference.visit(&root, "", "");
        return (
            (pick(rng, &["", " \n", "\u{FEFF}"]).to_owned() + &reference.text(&root)).into(),
            path,
            reference.messages,
        );
    }
    let subset = "<!DOCTYPE a [<!-- it's ]> --><!ENTITY e '<a>]>'>\n<!ATTLIST b d CDATA 'x'>]>";
    let (root, prolog) = (xml_element(rng, 0, ""), pick(rng, &["", "<!DOCTYPE a SYSTEM '[>'>\n<!--c-->", subset]));
    reference.visit(&root, prolog, "");
    let text = format!("{prolog}{}{}", reference.text(&root), pick(rng, &["", "\n<!--e--><?e?>\n"]));
    let declared = |label: &str| format!("<?xml version='1.0' encoding='{label}'?>\n{text}");
    let document = match rng.u8(..8) {
        0 => format!("\u{FEFF}{}", declared("UTF-8")).into(),
        1 => declared("ISO-8859-1").chars().map(|character| character as u8).collect(),
        2 => format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        3 => declared("UTF-16").encode_utf16().flat_map(u16::to_be_bytes).collect(),
        4 => encoding_rs::GB18030.encode(&declared("gb18030")).0.into(),
        _ => text.into(),
    };
    (document, path, reference.messages)
}

fn each_level_in_turn() -> impl Iterator<Item = Engine> {
    crate::support::simd::levels().into_iter().cycle().map(|level| Engine::with_level(Options::default(), level))
}

#[test]
fn records_are_those_of_the_tree_at_every_split() {
    let mut total = 0;
    for (seed, engine) in (0..SEEDS).zip(each_level_in_turn()) {
        let (document, path, messages) = generate(&mut Rng::with_seed(seed), false);
        let first = generate(&mut Rng::with_seed(seed), true).2.into_iter().next();
        let (mut reader, case) = (Reader::new(&engine, path), format!("{path} in {}", document.escape_ascii()));
        let trees: Vec<_> = messages.iter().map(|text| describe(reader.scanner.scan_str(text).unwrap())).collect();
        let whole = reader.fed([&document[..]]);
        assert_eq!((&whole.0, whole.1.as_ref().map(Option::is_some)), (&trees, Ok(trees.is_empty())), "{case}");
        assert_eq!(reader.fed(document.chunks(1)), whole, "{case}");
        assert_eq!(reader.read(&document, 1 + seed as usize), whole, "{case}");
        for at in (0..document.len()).filter(|_| seed < 60 && document.len() < 600) {
            assert_eq!(reader.fed([&document[..at], &document[at..]]), whole, "at {at}: {case}");
        }
        let mut until = engine.until(path).unwrap();
        let start = describe(reader.scanner.scan(until.cut(&document).unwrap()).unwrap());
        let expected = first.map_or(reader.scanner.scan(&document).map(describe), |first| {
            reader.scanner.scan_str(&first).map(describe)
        });
        assert_eq!((Ok(start), Ok(until.hint())), (expected, whole.1), "{case}");
        total += trees.len();
    }
    assert!(total > 250, "{total}");
}

#[test]
fn a_damaged_document_has_the_fault_of_the_whole_message_at_every_split() {
    let mut refused = 0;
    for (seed, engine) in (0..4 * SEEDS).zip(each_level_in_turn()) {
        let rng = &mut Rng::with_seed(seed);
        let (mut document, path, _) = generate(rng, false);
        let at = rng.usize(..document.len());
        match rng.u8(..4) {
            0 => document.truncate(at),
            1 => _ = document.remove(at),
            _ => document.insert(at, pick(rng, b"<>/&\"'!?[]{},:\\ x\0\xFF")),
        }
        let (mut reader, case) = (Reader::new(&engine, path), format!("{path} in {}", document.escape_ascii()));
        let whole = reader.fed([&document[..]]);
        assert_eq!(reader.fed(document.chunks(1)), whole, "{case}");
        assert_eq!(reader.read(&document, rng.usize(1..200)), whole, "{case}");
        for at in (0..document.len()).filter(|_| seed < 60 && document.len() < 600) {
            assert_eq!(reader.fed([&document[..at], &document[at..]]), whole, "at {at}: {case}");
        }
        crate::testing::fuzzing::records(&[&[rng.u8(..)], &document[..]].concat());
        match (whole.1, reader.scanner.scan(&document).map(drop)) {
            (Ok(_), Ok(())) => {}
            (Err(found), Err(expected)) => {
                // A whole message is decoded first, so of two faults it may name the later.
                let is_earlier = (found.line(), found.column()) < (expected.line(), expected.column());
                let is_second = is_earlier && expected.cause().contains("not valid");
                assert!(found == expected || is_second, "{found}, not {expected}, for {case}");
                refused += 1;
            }
            outcomes => panic!("{outcomes:?} for {case}"),
        }
    }
    assert!(refused > 700, "{refused}");
}

fn outcome(mut reader: Reader, document: &str) -> (usize, String) {
    let whole = reader.fed([document.as_bytes()]);
    (1..70).for_each(|step| assert_eq!(reader.fed(document.as_bytes().chunks(step)), whole));
    (whole.0.len(), whole.1.map_or_else(|error| error.to_string(), Option::unwrap_or_default))
}

#[track_caller]
fn assert_ends(path: &str, document: &str, count: usize, ending: &str) {
    let found = outcome(Reader::new(&Engine::new(), path), document);
    assert!(found.0 == count && found.1.contains(ending) && found.1.is_empty() == ending.is_empty(), "{found:?}");
}

#[test]
fn a_record_is_given_with_its_last_byte() {
    for (path, start) in [("/a/b", "<a><b>x</b>"), ("/a/b", "<a><b/>"), ("/item", "[{}"), ("/a", r#"{"a":"x""#)] {
        let mut records = Engine::new().records(path).unwrap();
        for (left, byte) in (0..start.len()).rev().zip(start.bytes()) {
            records.feed(&[byte]);
            assert_eq!(records.next_with(|_| Ok(())).unwrap().is_some(), left == 0, "{start}");
        }
    }
}

#[test]
fn faults_between_and_after_records_have_their_place() {
    assert_ends("/a/b", "<a>\r\n<b/>é &x <b/></a>", 1, "2:7: '&' must start");
    assert_ends("/a/b", "<a><b/>\n<b>é</c></b></a>", 1, "2:5: </c> closes <b>");
    assert_ends("/a/b", "<a><b/></a>\n<a/>", 1, "2:1: only comments");
    assert_ends("/a/b", "<a><b/><b/>", 2, "1:12: the message ends before <a> is closed");
    assert_ends("/item", "[1,2", 1, "1:5: expected ',' or ']'");
    assert_ends("/item", "[{},\n{} {}]", 2, "2:4: expected ',' or ']'");
    assert_ends("/item", "[1][2]", 1, "1:4: expected the end");
}

#[test]
fn a_fault_that_hides_the_end_of_a_record_is_found_before_the_stream_ends() {
    for (path, start, more) in [("/a/b", "<a><b></c>", "<b/>"), ("/item", "[{\"a\":1,,", "{},")] {
        let mut records = Engine::new().records(path).unwrap();
        records.feed((start.to_owned() + &more.repeat(1000)).as_bytes());
        assert!(records.next_with(|_| Ok(())).unwrap_err().column() < 10);
    }
    // What an entity leaves open, no later text can close.
    let mut records = Engine::new().records("/a/b").unwrap();
    records.feed(format!("<!DOCTYPE a [<!ENTITY e '<!--'>]><a><b>&e;{}", "<c/>".repeat(1000)).as_bytes());
    assert!(records.next_with(|_| Ok(())).unwrap_err().to_string().starts_with("1:40: in &e;"));
}

#[test]
fn a_record_is_told_from_a_sibling_that_looks_like_it() {
    let siblings = "<b/> <b k='>'>1</b><b xmlns='u'/><b/><bb/><b></b><b></b><b\n/>\n";
    assert_ends("/a/b", &format!("<a>{}</a>", siblings.repeat(9)), 54, "");
    assert_ends("/a/Q{u}b", &format!("<a>{}</a>", siblings.repeat(9)), 9, "");
}

#[test]
fn a_dtd_applies_to_the_path() {
    assert_ends("/Q{u}a/Q{u}b", "<!DOCTYPE a [<!ATTLIST a xmlns CDATA 'u'>]><a><b/><b/></a>", 2, "");
    assert_ends("/a/Q{u}b", "<!DOCTYPE a [<!ENTITY u 'u'>]><a><b xmlns='&u;'/><b/></a>", 1, "");
    assert_ends("/a/b", "<!DOCTYPE a [<!ENTITY e '<c/>'>]><a>&e;<b>&e;</b></a>", 1, "");
    assert_ends("/a/b", "<!DOCTYPE a [<!ENTITY e '<b/>'>]><a><b/>&e;</a>", 1, "1:41: an entity here holds");
    assert_ends("//b", "<!DOCTYPE a [<!ENTITY e '<c/>'>]><a><p:c>&e;<b/></p:c></a>", 0, "1:37: the prefix p is not");
}

#[test]
fn the_limits_on_a_message_are_for_each_record() {
    let engine = Engine::with_options(Options { max_message_bytes: 40, max_depth: 3, ..Options::default() }).unwrap();
    let ending = |document: String| outcome(Reader::new(&engine, "/a/b"), &document);
    assert_eq!(ending(format!("<a>{}{}</a>", "<b/>".repeat(99), "<c/>".repeat(99))), (99, String::new()));
    let too_long = "1:8: the message is longer than the limit of 40 bytes (max_message_bytes)";
    assert_eq!(ending(format!("<a><b/><b>{}", "x".repeat(99))), (1, too_long.into()));
    assert!(ending("<a><c><c><c>".into()).1.starts_with("1:10: the nesting is deeper"));
}

#[test]
fn a_hint_says_what_the_document_has_instead() {
    assert_ends(
        "/feed/entry",
        "<feed xmlns='u'/>",
        0,
        r#"has "feed" in the namespace "u", but the path looks for it in no"#,
    );
    assert_ends("/a/b", "<a><c><b/></c><d/><c/></a>", 0, r#"step 2 looks for "b", where the document has "c", "d""#);
    assert_ends("/rows", "[{}]", 0, r#"step 1 looks for "rows", where the document has "item""#);
    assert_ends("/rows", r#"{"rows":[]}"#, 0, "the array there is empty");
    assert_ends("/a/b", "<a/>", 0, "has no element");
}

#[test]
fn a_path_is_only_names_and_wildcards() {
    let engine = Engine::new();
    let long = "/a".repeat(64);
    let refusals = [
        ("/a[1]", "predicate"),
        ("/a/@b", "down to elements"),
        ("/a/..", "down to elements"),
        ("/a/text()", "down to elements"),
        ("/a | /b", "union"),
        ("/", "end in an element"),
        ("/a//.", "end in an element"),
        ("/a ! map{'b': b}", "map"),
        ("/p:a", "`p`"),
        (&long, "63 steps"),
    ];
    for (path, cause) in refusals {
        assert!(engine.records(path).unwrap_err().cause().contains(cause), "{path}");
    }
    assert_ends(&long[2..], &("<a>".repeat(63) + &"</a>".repeat(63)), 1, "");
}

#[test]
fn until_reads_and_checks_no_more_than_it_needs() {
    let mut until = Engine::new().until("/a/b").unwrap();
    assert_eq!(until.cut(b"<a><b/>\xFF</c>").unwrap(), b"<a><b/></a>");
    assert_eq!(until.cut(br#"{"a":{"b":[1,2 oops"#).unwrap(), br#"{"a":{"b":[1]}}"#);
    assert!(until.cut(b"<?xml version='1.0' encoding='US-ASCII'?><a><b/>\xFF").is_ok());
    let decoded = until.cut("<?xml version='1.0' encoding='UTF-16'?><a><b>é</b>").unwrap();
    assert_eq!(decoded, "<?xml version='1.0'                  ?><a><b>é</b></a>".as_bytes());
    let endless = std::io::Read::chain(&b"<a><b/>"[..], std::io::repeat(b'<'));
    assert_eq!(until.read(endless).unwrap().unwrap(), b"<a><b/></a>");
    assert_eq!(until.cut("<a></c><b/>").unwrap_err().to_string(), "1:4: </c> closes <a>");
}

#[test]
fn until_asks_for_more_bytes_just_while_they_could_complete_the_element() {
    let (engine, mut incomplete) = (Engine::new(), 0);
    for seed in 0..SEEDS / 4 {
        let (document, path, _) = generate(&mut Rng::with_seed(seed), false);
        let mut until = engine.until(path).unwrap();
        let cuts = (0..document.len().min(600)).map(|len| (len, until.cut(&document[..len]).map(<[u8]>::to_vec)));
        let mut cuts = cuts.skip_while(|(_, cut)| cut.as_ref().is_err_and(MessageError::is_incomplete));
        let Some((len, first)) = cuts.next() else { continue };
        let case = format!("{path} in {}", document[..len].escape_ascii());
        let (first, mut matcher) = (first.expect(&case), engine.matcher());
        assert!(matcher.matches(&first).is_ok(), "{case}");
        assert!(until.hint().is_some() || until.cut(&document).unwrap() == first, "{case}");
        incomplete += len;
    }
    assert!(incomplete > 5000, "{incomplete}");

    let mut until = engine.until("/a/h").unwrap();
    let error = until.cut("<a><h>1").unwrap_err();
    assert!(error.is_incomplete() && error.to_string() == "1:8: the message ends before <h> is closed", "{error}");
    assert_eq!(until.hint(), None);
    for damaged in ["<a><h></b><c>", "<a>&x;<c>", r#"{"a":{"h":{1,"#, "<a/><"] {
        assert!(!until.cut(damaged).is_err_and(|error| error.is_incomplete()), "{damaged}");
    }
}
