//! Seeded properties. The makers note what each node must give while they write the message.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::store::Layout;
use crate::support::simd;
use crate::{Engine, Matcher, Message, Namespaces, Options};

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

/// The same `shape` seed gives the same markup, whatever the values are, so that known shapes are met too.
struct Maker {
    shape: Rng,
    values: Rng,
    /// One for each element, in document order.
    expected: Vec<String>,
}

impl Maker {
    fn text(&mut self, pieces: &[&str]) -> String {
        let long = "v".repeat(self.values.usize(..70));
        (0..self.values.usize(..3)).map(|_| pick(&mut self.values, &[&["v", &long], pieces].concat())).collect()
    }

    fn aside(&mut self) -> &'static str {
        pick(&mut self.shape, &["", "", "", "\r\n ", "<!-- <a> \" -->", "<!--></a-->", "<?p </a>?>", "<?p?>"])
    }

    fn element(&mut self, depth: usize, outer: &BTreeMap<&'static str, &'static str>) -> String {
        let (number, mut scope, mut inherited, mut rest) =
            (self.expected.len(), outer.clone(), outer.clone(), String::new());
        self.expected.push(String::new());
        for name in ["xmlns:q", "xmlns", "xmlns:p"] {
            if self.shape.u8(..6) == 0 {
                let uri =
                    pick(&mut self.shape, &["u", "v", "&#34;&#9;&#38;>'", if name == "xmlns" { "" } else { "u" }]);
                rest += &format!(" {name}=\"{uri}\"");
                scope.insert(name, uri);
                inherited.remove(name);
            }
            if self.shape.u8(..4) == 0 {
                rest += &format!(
                    "\n{} = '{}'",
                    name.replace("xmlns", "a").replace(':', "-"),
                    self.text(&["/>", "\"", "\t"])
                );
            }
        }
        let name = pick(&mut self.shape, &["a", "é", "a--", if scope.contains_key("xmlns:p") { "p:a" } else { "b" }]);
        rest += pick(&mut self.shape, &[">", ">", ">", " >", "/>", " />"]);
        if !rest.ends_with("/>") {
            for _ in 0..self.shape.usize(..=2 * depth) {
                rest += self.aside();
                rest += &self.element(depth - 1, &scope);
            }
            rest += &match self.shape.u8(..5) {
                0 => format!("<![CDATA[{}]]>", self.text(&["<a>", ">", "</a>", "&", "[", "]"])),
                _ => {
                    self.text(&["&lt;", ">", "[", "\r", "&#13;", "]]&gt;", "<![CDATA[<b>]]>", "\u{2028}"])
                        + self.aside()
                }
            };
            rest += &format!("</{name}{}>", pick(&mut self.shape, &["", "", "\n"]));
        }
        let declared = inherited.iter().filter(|(_, uri)| !uri.is_empty());
        let declared: String = declared.map(|(name, uri)| format!(" {name}=\"{uri}\"")).collect();
        self.expected[number] = format!("<{name}{declared}{rest}");
        format!("<{name}{rest}")
    }

    fn xml(&mut self) -> String {
        let start = pick(&mut self.shape, &["", "", "\u{FEFF}", "<?xml version='1.0'?>"]);
        let message = [start, self.aside(), &self.element(3, &BTreeMap::new()), self.aside()].concat();
        self.expected.insert(0, self.expected[0].clone());
        message
    }

    fn value(&mut self, depth: usize, has_key: bool) -> String {
        let kind = self.shape.u8(if depth == 4 {
            0..2
        } else if depth == 0 {
            2..5
        } else {
            0..5
        });
        let number = (kind != 1 || !has_key).then(|| (self.expected.push(String::new()), self.expected.len() - 1).1);
        let value = match kind {
            0 | 1 => {
                let members = (0..self.shape.usize(..4)).map(|_| {
                    let keys: &[_] =
                        if kind == 0 { &[r#""a":"#, r#""a b" : "#, r#""":"#, r#""<\"[":"#] } else { &[""] };
                    let (key, gap) = (pick(&mut self.shape, keys), pick(&mut self.shape, &["", "", " ", "\r\n\t"]));
                    [gap, key, &self.value(depth - 1, kind == 0), gap].concat()
                });
                let members = members.collect::<Vec<_>>().join(",");
                if kind == 0 { format!("{{{members}}}") } else { format!("[{members}]") }
            }
            2 => format!("\"{}\"", self.text(&[r#"\""#, r"\\", r"\ud83d\ude80", r"\u0000", "é", "]", "}", ","])),
            3 => pick(&mut self.values, &["true", "false", "null"]).into(),
            _ => pick(&mut self.values, &["0", "-7", "1.50", "-0.0", "1E+2", "12345678901234567890123"]).into(),
        };
        number.inspect(|&number| self.expected[number].clone_from(&value));
        value
    }

    fn json(&mut self) -> String {
        [pick(&mut self.shape, &["", "", " ", "\u{FEFF}\n"]), &self.value(4, false), pick(&mut self.shape, &["", "\n"])]
            .concat()
    }
}

fn texts<'a>(matcher: &mut Matcher, message: impl Into<Message<'a>>) -> BTreeMap<u32, Vec<String>> {
    let results = matcher.results(message).unwrap();
    results.iter().map(|(id, items)| (id, items.unwrap().iter().map(|item| item.text.into()).collect())).collect()
}

fn nodes_are_as_written(write: fn(&mut Maker) -> String) {
    let engine = Engine::new();
    engine.add(1, "/ | //*").unwrap();
    let (mut matcher, mut count) = (engine.matcher(), 0);
    for seed in 0..1500 {
        let mut maker = Maker { shape: Rng::with_seed(seed / 10), values: Rng::with_seed(seed), expected: Vec::new() };
        let message = write(&mut maker);
        assert_eq!(texts(&mut matcher, &message)[&1], maker.expected, "{message}");
        if message.starts_with('<') && seed % 10 == 0 {
            let wide: Vec<u8> =
                "\u{FEFF}".encode_utf16().chain(message.encode_utf16()).flat_map(u16::to_be_bytes).collect();
            assert_eq!(texts(&mut matcher, &wide)[&1], maker.expected, "{message}");
            // Each stands alone, and is then its own root.
            for alone in &maker.expected {
                assert_eq!(&texts(&mut matcher, alone)[&1][0], alone);
            }
        }
        count += maker.expected.len();
    }
    assert!(count > 5000, "{count}");
}

#[test]
fn xml_nodes_are_as_written_and_stand_alone() {
    nodes_are_as_written(Maker::xml);
}

#[test]
fn json_nodes_are_as_written() {
    nodes_are_as_written(Maker::json);
}

#[test]
fn each_id_has_the_results_of_its_latest_subscription() {
    let message = "<a xmlns:p='u0' xmlns:q='u1'><p:b>0</p:b><q:b>1</q:b><c>x</c></a>";
    for seed in 0..12 {
        let mut rng = Rng::with_seed(seed);
        let options = Options { cache_bytes: [None, Some(0), Some(3000)][seed as usize % 3], ..Options::default() };
        let layout = Layout { fewest_to_split: 8, ..Layout::new(&options, 1 + seed as usize % 2) };
        let mut engine = Engine::with_layout(layout, options, simd::levels()[0]);
        let (mut matcher, mut expected) = (engine.matcher(), BTreeMap::new());
        let spacing = [1, 1, 1, u32::MAX / 399][seed as usize % 4];
        for _ in 0..120 {
            for _ in 0..[1, 1, 3, 20, 300][rng.usize(..5)] {
                let (id, tag, space, mut namespaces) =
                    (rng.u32(..400) * spacing, rng.u8(..40), rng.u8(..2), Namespaces::new());
                namespaces.bind("n", &format!("u{space}")).unwrap();
                let left = pick(&mut rng, &["/a", "/a[c='x']", "/a[c + 1 != 2]", "/z", ""]);
                let xpath = format!("{left} ! map{{'tag': {tag}, 'b': n:b}}");
                match left {
                    "" => _ = engine.remove(id),
                    _ => _ = engine.replace_with(id, &xpath, &namespaces).unwrap(),
                }
                expected.remove(&id);
                expected
                    .extend(left.starts_with("/a").then(|| (id, vec![format!(r#"{{"tag":{tag},"b":"{space}"}}"#)])));
            }
            match rng.u8(..40) {
                0 => {
                    engine = Engine::from_bytes(&engine.to_bytes()).unwrap();
                    matcher = engine.matcher();
                }
                1..10 => engine.prepare(),
                _ => {}
            }
            assert_eq!(texts(&mut matcher, message), expected, "seed {seed}");
        }
    }
}

/// The line, column, path and text of each result of one subscription.
fn located<'a>(matcher: &mut Matcher, id: u32, message: impl Into<Message<'a>>) -> Vec<(usize, usize, String, String)> {
    let items = matcher.locate(message).unwrap().get(id).unwrap().unwrap();
    let pairs = items.locations().map(Option::unwrap).zip(items.iter());
    pairs.map(|(at, item)| (at.line, at.column, at.path.into(), item.text.into())).collect()
}

/// The offset of a line and column, found without the engine's counter.
fn offset_at(message: &str, line: usize, column: usize) -> usize {
    let mut at = if message.starts_with('\u{FEFF}') { '\u{FEFF}'.len_utf8() } else { 0 };
    for _ in 1..line {
        at += message[at..].find(['\r', '\n']).unwrap();
        at += if message[at..].starts_with("\r\n") { 2 } else { 1 };
    }
    at + message[at..].char_indices().nth(column - 1).unwrap().0
}

#[test]
fn each_path_selects_its_node_and_no_other() {
    for seed in 0..240 {
        let mut maker = Maker { shape: Rng::with_seed(seed), values: Rng::with_seed(seed), expected: Vec::new() };
        let message = if seed % 3 == 0 { maker.json() } else { maker.xml() };
        let engine = Engine::with_options(Options { ignore_namespaces: seed % 5 == 0, ..Options::default() }).unwrap();
        engine.bind_prefix(["", "n", "p", "n"][seed as usize % 4], ["u", "v"][seed as usize % 7 % 2]).unwrap();
        engine.add(0, "/ | //node() | //@* | //namespace::*").unwrap();
        let mut matcher = engine.matcher();
        let all = located(&mut matcher, 0, &message);
        engine.remove(0);
        (1..).zip(&all).for_each(|(id, (.., path, _))| _ = engine.add(id, path).expect(path));
        for (id, node) in (1..).zip(&all).step_by(1 + all.len() / 60) {
            assert_eq!(located(&mut matcher, id, &message), std::slice::from_ref(node), "{message}");
        }
    }
}

#[test]
fn each_line_and_column_is_at_the_start_of_its_node() {
    let engine = Engine::new();
    let xpaths = ["//*", "//* ! map{'n': name()}", "//@* ! map{'n': name()}", "//node()[not(self::*)]"];
    (1..).zip(xpaths).for_each(|(id, xpath)| _ = engine.add(id, &xpath.replace("//", "/ | //")).unwrap());
    let mut matcher = engine.matcher();
    for seed in 0..600 {
        let mut maker = Maker { shape: Rng::with_seed(seed / 6), values: Rng::with_seed(seed), expected: Vec::new() };
        if seed < 180 {
            let json = maker.json();
            for (line, column, _, text) in &located(&mut matcher, 1, &json)[1..] {
                assert!(json[offset_at(&json, *line, *column)..].starts_with(text), "{json}");
            }
            continue;
        }
        let (before, doctype) = (maker.aside(), ["", "<!DOCTYPE a [\n<!--d-->]>"][seed as usize % 2]);
        let start = pick(&mut maker.shape, &["", "\u{FEFF}", "<?xml version='1.0'\n?>"]);
        let xml = [start, before, doctype, maker.aside(), &maker.element(3, &BTreeMap::new()), maker.aside()].concat();
        for (id, opening) in [(2, "<"), (3, ""), (4, "")] {
            let mut last = None;
            for (line, column, path, text) in &located(&mut matcher, id, &xml)[1..] {
                let at = offset_at(&xml, *line, *column);
                let is_right = match text.strip_prefix(r#"{"n":""#) {
                    Some(name) => xml[at..].starts_with(&format!("{opening}{}", name.trim_end_matches("\"}"))),
                    None if path.contains("text()") => {
                        let is_markup = xml[at..].starts_with('<') && !xml[at..].starts_with("<![");
                        xml[..at].ends_with('>') && !is_markup
                    }
                    None => xml[at..].starts_with(text),
                };
                assert!(is_right && last.replace(at) < Some(at), "{path} at {line}:{column} of {xml}");
            }
        }
    }
}

#[test]
fn selected_results_give_each_owner_a_total_of_its_own() {
    let engine = Engine::with_options(Options { max_total_result_bytes: 150, ..Options::default() }).unwrap();
    for (id, owner, xpath) in [(1, 7, "/a"), (2, 7, "/a/b"), (3, 8, "/a/b"), (4, 8, "/a/c"), (5, 9, "/*")] {
        engine.subscribe(Some(id), crate::Subscription { owner: Some(owner), ..xpath.into() }).unwrap();
    }
    let (mut matcher, message) = (engine.matcher(), format!("<a><b>{}</b><c/></a>", "x".repeat(80)));
    let results = matcher.selected_results::<str, str>(&*message, [], |own| own.owner != Some(9)).unwrap();
    let counts: Vec<_> = results.iter().map(|(_, items)| items.map(|items| items.iter().len())).collect();
    assert_eq!(counts, [Ok(1), Err(super::ResultError::TotalTooLarge(150)), Ok(1), Ok(1), Ok(0)]);
}
