//! Every SIMD level, with warm caches, gives what the parser gives alone.

use fastrand::Rng;

use crate::parse::ScanOptions;
use crate::testing::judges::Judges;
use crate::tuning::Mechanism;
use crate::tuning::settable::Settings;

/// Random messages. The same `template` seed gives the same markup, whatever the values are.
struct Maker {
    template: Rng,
    values: Rng,
    /// One choice in this many is an unusual one.
    rarity: u32,
    prefers_single_quotes: bool,
    out: String,
}

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

impl Maker {
    fn markup<'a>(&mut self, usual: &[&'a str], unusual: &[&'a str]) -> &'a str {
        let choices = if self.template.u32(..self.rarity) == 0 { unusual } else { usual };
        let chosen = pick(&mut self.template, choices);
        self.out += chosen;
        chosen
    }

    fn text(&mut self, unusual: &[&str]) {
        for _ in 0..self.values.usize(..3) {
            let longest = if self.values.u8(..8) == 0 { 80 } else { 8 };
            self.out += &"v".repeat(self.values.usize(..longest));
            if self.values.u32(..self.rarity) == 0 {
                self.out += pick(&mut self.values, unusual);
            }
        }
    }

    fn element(&mut self, depth: usize) {
        let long = "n".repeat(self.template.usize(25..70));
        self.out.push('<');
        let name = self.markup(&["a", "b", "ab", "p:a", "q:a"], &[&long, "é"]);
        if depth == 0 {
            self.out +=
                [" xmlns:p='u' xmlns:q=\"v\"", " xmlns:q=\"v\" xmlns:p='u'"][usize::from(self.prefers_single_quotes)];
        } else {
            self.markup(&[""], &[" xmlns=\"u\"", " xmlns:q=\"u\"", " xmlns=''", ""]);
        }
        let first = self.template.usize(..4);
        let quotes = if self.prefers_single_quotes { ["='", "=\"", " = '"] } else { ["=\"", "='", " = \""] };
        for attribute in ["a", "b", "p:c", "c"].into_iter().cycle().skip(first).take(self.template.usize(..4)) {
            self.markup(&[" "], &["\n\t", "  "]);
            self.markup(&[attribute], &[attribute, attribute, &format!("{attribute}{long}"), attribute, "q:c"]);
            let quote = self.markup(&quotes[..1], &quotes[1..]);
            self.text(&["&amp;", ">", "\t", "\r\n", "é", "&#10;", "=", if quote.ends_with('\'') { "\"" } else { "'" }]);
            self.out += &quote[quote.len() - 1..];
        }
        if self.markup(&[">", ">", ">", "/>"], &[" >", " />"]).ends_with("/>") {
            return;
        }
        let children = if depth < 4 && self.template.bool() { self.template.usize(..5) } else { 0 };
        for _ in 0..children {
            self.markup(&["", "\n  "], &["\r\n", "<!-- <a> \" -->", "<?p \"?>", "\"", "&gt;", "<![CDATA[<a>]]>"]);
            self.element(depth + 1);
        }
        let is_cdata = !self.markup(&[""], &["<![CDATA["]).is_empty();
        self.text(&["&lt;", ">", "\"", "'", "\n", "\r", "é", "] ", "<!---->", "\"\n\""]);
        self.out.extend([if is_cdata { "]]>" } else { "" }, "</", name]);
        self.markup(&[">"], &[" >"]);
    }

    fn value(&mut self, depth: usize) {
        match self.template.u8(if depth == 0 {
            0..2
        } else if depth < 4 {
            0..6
        } else {
            2..6
        }) {
            kind @ (0 | 1) => {
                self.out.push(if kind == 0 { '{' } else { '[' });
                for member in 0..self.template.usize(..5) {
                    self.out += if member > 0 { "," } else { "" };
                    self.markup(&[""], &[" ", "\r\n\t", &format!("\n{:40}", "")]);
                    if kind == 0 {
                        self.markup(&["\"a\":", "\"b\": ", "\"\":"], &["\n\"\\u0061\" :", "\"é\":"]);
                    }
                    self.value(depth + 1);
                }
                self.out.push(if kind == 0 { '}' } else { ']' });
            }
            2 => {
                self.out.push('"');
                self.text(&["\\\"", "\\\\", "\\ud83d\\ude80", "\\u0000", "é", "<", "\x7F"]);
                self.out.push('"');
            }
            3 => self.out += pick(&mut self.values, &["true", "false", "true", "false", "null"]),
            _ => {
                let long = "1234567890".repeat(4);
                let long = &long[..self.values.usize(1..40)];
                self.out += pick(&mut self.values, &["", "", "-"]);
                self.out += pick(&mut self.values, &["0", "7", "10", long]);
                self.out += pick(&mut self.values, &["", "", "", ".5", ".50", ".0", ".01", &format!(".{long}"), "e2"]);
            }
        }
    }
}

fn mutate(rng: &mut Rng, message: &mut Vec<u8>) {
    let (at, from) = (rng.usize(..message.len()), rng.usize(..message.len()));
    let bytes = b"<>\"'&/=]: \t\r\0\x01\xC3\xFFab0.-e,\\{}";
    let byte = bytes[rng.usize(..bytes.len())];
    match rng.u8(..6) {
        0 => message[at] = byte,
        1 | 2 => message.insert(at, byte),
        3 => drop(message.drain(at..message.len().min(at + rng.usize(1..6)))),
        4 => message.truncate(at),
        _ => drop(message.splice(at..at, message[from..message.len().min(from + rng.usize(..16))].to_vec())),
    }
}

fn judges() -> Judges {
    Judges::new(ScanOptions { max_depth: 5, ..ScanOptions::default() })
}

fn agree_on_random_messages(write: impl Fn(&mut Maker)) {
    let (mut rng, mut well_formed, mut recognised) = (Rng::with_seed(1), 0, 0);
    for round in 0..20 {
        let (mut tuned, mut judges) = (judges(), judges());
        tuned.settings = Settings::drawn(round);
        let templates: [u64; 12] = std::array::from_fn(|_| rng.u64(..));
        for _ in 0..1000 {
            let seed = templates[rng.usize(..templates.len())];
            let rarity = if seed.is_multiple_of(3) { 6 } else { 40 };
            let mut maker = Maker {
                template: Rng::with_seed(seed),
                values: rng.fork(),
                rarity,
                prefers_single_quotes: seed % 4 == 1,
                out: String::new(),
            };
            write(&mut maker);
            let mut message = maker.out.into_bytes();
            if rng.bool() {
                mutate(&mut rng, &mut message);
            }
            let verdict = judges.verdict(&message);
            well_formed += usize::from(verdict.is_ok());
            recognised += usize::from(judges.confirm(&message, &verdict));
            tuned.confirm(&message, &verdict);
        }
    }
    assert!((8_000..16_000).contains(&well_formed) && recognised > 2_000, "{well_formed} {recognised}");
}

#[test]
fn on_random_and_mutated_xml() {
    agree_on_random_messages(|maker| maker.element(0));
}

#[test]
fn on_random_and_mutated_json() {
    agree_on_random_messages(|maker| maker.value(0));
}

#[test]
fn at_every_length_and_alignment() {
    let mut judges = judges();
    let tail = "<b c=\"1\" d=\"2\t\">x</b><b c=\"1\" d=\"\"/><b c=\"\" d=\"\">\"\n</b></a>";
    for padding in (0..200).chain(3950..4250).chain(8050..8300) {
        for filler in ["v", "<b/>"] {
            let filler = filler.repeat(padding / filler.len()) + &" ".repeat(padding % filler.len());
            let message = format!("<a><b c=\"\" d=\"\"></b>{filler}{tail}");
            assert!(judges.agree_on(message.as_bytes()));
            assert!(!judges.agree_on(message.replace("\" d=\"\"/>", "\" c=\"\"/>").as_bytes()));
            assert!(!judges.agree_on(message.replace('x', "\x0B").as_bytes()));
            assert!(!judges.agree_on(&message.as_bytes()[..message.len() - 1 - padding % tail.len()]));
        }
    }
}

#[test]
fn on_json_escapes_at_every_alignment() {
    let sound = [r"\\", r#"\""#, r#"\\\""#, r"\\\\\\", r"\/\b\f\n\r\t", r"\\u", r"é\u00E9", r"\ud83d\uDE80"];
    let sound = [
        sound,
        [r"\u0000\uFFFF", r"\ud83d", r"\ude80", r"\ud83d\n", r"\ud83d\u0041", r"\ud83d\ud83d", r"\uFFFD", r"\ude80\\"],
    ]
    .concat();
    let faulty = [r"\", r"\\\", r"\x", r"\é", r"\u12", r"\u+123", r"\ud83d\u12", "\\\n", "\\\\\n"];
    let mut judges = judges();
    for (before, after) in (0..70).flat_map(|before| [0, 1, 40].map(|after| (before, after))) {
        let messages = |escapes| {
            let string = format!("\"{}{escapes}{}\"", "v".repeat(before), "v".repeat(after));
            [format!("[{string}]"), format!("{{{string}:1}}")]
        };
        for message in sound.iter().copied().flat_map(messages) {
            let quick_reads = || Mechanism::QuickJson.uses() + Mechanism::Templates.uses();
            let earlier = quick_reads();
            assert!(judges.agree_on(message.as_bytes()) && quick_reads() > earlier, "{message}");
        }
        // The letter `v` follows a lone backslash no better than the closing quote does.
        for message in faulty.into_iter().flat_map(messages) {
            assert!(!judges.agree_on(message.as_bytes()), "{message}");
        }
    }
}

#[test]
fn a_template_takes_values_with_escapes() {
    let mut judges = judges();
    let known = [r"a\\b", r"\n", r#"\"é\u00e9"#, "plain"].map(|value| {
        let message = format!(r#"{{"k\/":"{value}"}}"#);
        judges.confirm(message.as_bytes(), &judges.verdict(message.as_bytes()))
    });
    assert_eq!(known, [false, false, true, true]);
}

#[test]
fn on_json_at_the_limit_of_depth() {
    let mut judges = judges();
    for (depth, (open, close)) in (1..8).flat_map(|depth| [("[", "]"), ("{\"a\":", "}")].map(|pair| (depth, pair))) {
        for (innermost, levels) in [("1", 0), ("[]", 1), ("{}", 1)] {
            let message = open.repeat(depth) + innermost + &close.repeat(depth);
            assert_eq!(judges.agree_on(message.as_bytes()), depth + levels <= 5, "{message}");
        }
    }
}

#[test]
fn when_the_caches_overflow() {
    let (mut judges, mut rng) = (judges(), Rng::with_seed(2));
    for _ in 0..5000 {
        let children: String = (0..4).map(|_| format!("<b{0} c{1}=\"1\">v</b{0}>", rng.u8(..), rng.u8(..9))).collect();
        assert!(judges.agree_on(format!("<a>{children}</a>").as_bytes()));
    }
}

#[test]
fn when_encodings_alternate() {
    let (mut judges, mut rng, mut well_formed) = (judges(), Rng::with_seed(3), 0);
    for _ in 0..3000 {
        let text = match pick(&mut rng, &["", "UTF-8", "ISO-8859-1", "US-ASCII", "UTF-16"]) {
            "" => "<a>é</a>".to_owned(),
            label => format!("<?xml version=\"1.0\" encoding=\"{label}\"?><a>é</a>"),
        };
        let mut message: Vec<u8> = match rng.u8(..3) {
            0 => text.into_bytes(),
            1 => text.chars().map(|character| character as u8).collect(),
            _ => format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        };
        if rng.bool() {
            mutate(&mut rng, &mut message);
        }
        well_formed += usize::from(judges.agree_on(&message));
    }
    assert!(well_formed > 500, "{well_formed}");
}
