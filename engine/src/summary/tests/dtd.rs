use fastrand::Rng;

use super::namespaces;
use crate::summary::read::Reader;
use crate::testing::agreement::{Generator, Style};
use crate::{Dtd, Engine, Options};

const LIBRARY: &str = r#"<?xml encoding="ISO-8859-1"?>
<!ENTITY % text "title"> <!ENTITY % inline "%text; | em"> <!ENTITY % draft "IGNORE">
<!ENTITY % common 'kind (a | b | 7) "a" note CDATA #IMPLIED'>
<!ELEMENT book (%text;, (isbn | serial), section+, lost?)>
<!ATTLIST book %common; version CDATA #FIXED "1>0" xmlns:x CDATA #FIXED "urn:p" x:id ID #IMPLIED xml:lang CDATA #IMPLIED>
<!ATTLIST book kind CDATA #IMPLIED>
<![%draft;[ <!ELEMENT memo ANY> <![INCLUDE[ é ]]> ]]>
<![ INCLUDE [ <!ELEMENT section (title, (section* | x:extra))> ]]>
<!ENTITY % leaves "<!ELEMENT isbn EMPTY> <!ELEMENT serial (#PCDATA)>"> %leaves;
<!ELEMENT title (#PCDATA | %inline;)*> <!ELEMENT em (#PCDATA)> <!ELEMENT x:extra ANY>"#;

fn allows(dtd: &Dtd, xpath: &str) -> bool {
    dtd.allows(&Reader::new(&Options::default()).tree(xpath, &namespaces()).unwrap().0)
}

#[test]
fn what_a_dtd_allows_and_rules_out() {
    let unrooted = Dtd::parse(LIBRARY.as_bytes()).unwrap();
    let dtd = unrooted.with_root("book").unwrap();
    for (allowed, ruled_out) in [
        ("/book/section/section//em", "/book/title//section"),
        ("/book/section/p:extra/book", "//extra"),
        ("//em", "//memo"),
        ("/book[isbn][section]", "/book[isbn][serial]"),
        ("/book/section[9]", "/book/title[2]"),
        ("count(/book/*)>9", "/book[count(isbn)>1]"),
        ("//book[@kind=' b ']", "//book[@kind='c']"),
        ("//@kind>5", "//@kind>7"),
        ("//@version='1>0'", "//@version='2'"),
        ("//@p:id and //@xml:lang", "//@id"),
        ("//*[@*='urn:p']", "//@*:x"),
        ("//isbn=''", "//isbn='1'"),
        ("/book/text()", "/book[contains(text(),'x')]"),
        ("//title/text()='x'", "//isbn/text()"),
        ("not(//memo)", "/book/lost"),
        ("//memo or $topic", "/book and /title"),
        ("//em[parent::title]", "//em[parent::book]"),
        ("/book[isbn=title]", "/book[em=title]"),
        ("/book", "/title"),
    ] {
        assert!(allows(&dtd, allowed) && !allows(&dtd, ruled_out), "{allowed} but not {ruled_out}");
    }
    assert!(allows(&unrooted, "/title") && unrooted.with_root("memo").is_err());
}

#[test]
fn a_default_namespace_may_be_left_out() {
    let dtd = Dtd::parse(b"<!ELEMENT a (b)> <!ELEMENT b EMPTY> <!ATTLIST a xmlns CDATA #FIXED 'urn:p'>").unwrap();
    assert_eq!(
        ["/a/b", "/p:a/p:b", "/Q{urn:z}a", "/*/@*"].map(|xpath| allows(&dtd, xpath)),
        [true, true, false, false]
    );
}

#[test]
fn faults_are_named() {
    let bomb: String = (0..30).map(|level| format!("<!ENTITY % e{} '%e{level};%e{level};'>", level + 1)).collect();
    for (text, error) in [
        ("", "1:1: the DTD declares no element"),
        ("<!ELEMENT a (b,c|d)>", "1:17: expected ')' or the group's separator"),
        ("<!ELEMENT a (b", "but the DTD ends"),
        ("<!ELEMENT a ANY>\n<!ELEMENT a ANY>", "2:11: the element a is declared twice"),
        ("<!ENTITY % e SYSTEM 'e.dtd'> %e;", "1:30: the entity %e; is in another file"),
        ("<!ELEMENT a %e;>", "1:13: the entity %e; is not defined"),
        ("<!ENTITY % e '&#37;e;'> <!ELEMENT a %e;>", "refers to itself"),
        ("<!ENTITY % e 'ANY> <!ELEMENT b ANY'> <!ELEMENT a %e;>", "ends a declaration that it did not start"),
        ("<![INCLUDE[ <!ELEMENT a ANY>", "never closed"),
        ("<!DOCTYPE a [<!ELEMENT a ANY>]>", "holds declarations alone"),
        ("<a/>", "1:1: expected a declaration"),
        (&format!("<!ENTITY % e0 'xxxxxxxx'>{bomb}"), "expand past the limit"),
    ] {
        let found = Dtd::parse(text.as_bytes()).unwrap_err().to_string();
        assert!(found.contains(error), "{text}: {found}");
    }
}

/// A content model, and a way to draw children that fit it.
enum Model {
    Name(usize),
    Group(Vec<Model>, char, &'static str),
}

const NAMES: [&str; 5] = ["a", "b", "c", "d", "q:a"];

impl Model {
    fn random(rng: &mut Rng, depth: u8) -> Self {
        let part = |rng: &mut Rng| {
            if depth > 0 && rng.bool() { Self::random(rng, depth - 1) } else { Self::Name(rng.usize(..5)) }
        };
        let parts = (0..rng.u8(1..3)).map(|_| part(rng)).collect();
        Self::Group(parts, rng.choice([',', '|']).unwrap(), rng.choice(["", "?", "?", "*", "+"]).unwrap())
    }

    fn text(&self) -> String {
        match self {
            Self::Name(name) => NAMES[*name].into(),
            Self::Group(parts, by, times) => {
                format!("({}){times}", parts.iter().map(Self::text).collect::<Vec<_>>().join(&by.to_string()))
            }
        }
    }

    fn draw(&self, rng: &mut Rng) -> Vec<usize> {
        let (parts, by, times) = match self {
            Self::Name(name) => return vec![*name],
            Self::Group(parts, by, times) => (parts, *by, *times),
        };
        let count = rng.u8(u8::from(matches!(times, "" | "+"))..if matches!(times, "*" | "+") { 3 } else { 2 });
        let mut once = |_| match by {
            '|' => parts[rng.usize(..parts.len())].draw(rng),
            _ => parts.iter().flat_map(|part| part.draw(rng)).collect(),
        };
        (0..count).flat_map(&mut once).collect()
    }
}

/// None if it would nest too deep. An element without a model holds text, or nothing if it is `d`.
fn valid(models: &[Option<Model>], element: usize, depth: u8, rng: &mut Rng) -> Option<String> {
    let content = match &models[element] {
        Some(model) => {
            let children = model.draw(rng).into_iter().map(|child| valid(models, child, depth.checked_sub(1)?, rng));
            children.collect::<Option<Vec<_>>>()?.join(" ")
        }
        None => if element == 3 { "" } else { rng.choice(["x", "1", "2"]).unwrap() }.into(),
    };
    let attribute = [rng.choice([" k='x'", " k=' 2 '", " k='2'"]).unwrap(), " l='1'", " q:k='y'"][element % 3];
    Some(format!("<{0} xmlns:q='urn:p'{attribute}>{content}</{0}>", NAMES[element]))
}

#[test]
fn nothing_that_a_valid_message_matches_is_ruled_out() {
    let (mut ruled_out, mut matched) = (0, 0);
    for seed in 0..24 {
        let mut rng = Rng::with_seed(seed);
        let models: Vec<_> = NAMES.iter().map(|_| (rng.u8(..3) > 0).then(|| Model::random(&mut rng, 1))).collect();
        let declare = |(element, model): (usize, &Option<Model>)| {
            let model = model.as_ref().map_or(if element == 3 { "EMPTY" } else { "(#PCDATA)" }.into(), Model::text);
            let attribute = ["k (x|2) 'x'", "l CDATA #FIXED '1'", "q:k CDATA #REQUIRED"][element % 3];
            format!("<!ELEMENT {0} {model}><!ATTLIST {0} {attribute} xmlns:q CDATA #FIXED 'urn:p'>", NAMES[element])
        };
        let text: String = models.iter().enumerate().map(declare).collect();
        let dtd = Dtd::parse(text.as_bytes()).unwrap();
        let dtd = if seed % 2 == 0 { dtd.with_root("a").unwrap() } else { dtd };
        let mut generator = Generator::new(seed, [Style::Anything, Style::Ordered, Style::Spines][seed as usize % 3]);
        let (engine, subscriptions) = (Engine::new(), (0..150).map(|_| generator.subscription()).collect::<Vec<_>>());
        let ids = (0..150).filter(|&id| engine.add_with(id, &subscriptions[id as usize], &namespaces()).is_ok());
        let impossible: Vec<_> = ids.filter(|&id| !allows(&dtd, &subscriptions[id as usize])).collect();
        let mut matcher = engine.matcher();
        for message in (0..60).filter_map(|round| valid(&models, round % 5 * (seed as usize % 2), 4, &mut rng)) {
            for id in matcher.matches(message.as_bytes()).unwrap().ids() {
                assert!(!impossible.contains(id), "{} on {message} by {text}", subscriptions[*id as usize]);
                matched += 1;
            }
        }
        ruled_out += impossible.len();
    }
    assert!(ruled_out > 500 && matched > 5000, "{ruled_out} and {matched}");
}
