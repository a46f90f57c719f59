use fastrand::Rng;

use super::dialect::Detail;
use super::needs::Literal;
use super::program::Scratch;
use super::search::{Compiled, KEPT_BYTES};
use super::*;
use crate::expression::text::Form;

const LIMIT: usize = 4 << 20;

fn read(source: &str, flags: &str) -> Result<Pattern, PatternError> {
    Pattern::new(source, Flags::parse(flags).unwrap(), LIMIT)
}

fn is_match(searcher: &mut Searcher, pattern: &Pattern, text: &str) -> bool {
    searcher.is_match(pattern, text, &mut { u64::MAX }).unwrap_or_else(|| panic!("{pattern:?} did not run"))
}

#[test]
fn patterns_are_read_as_xpath_reads_them() {
    let mut searcher = Searcher::default();
    for (source, flags, matched, unmatched) in [
        ("", "", &["", "a"][..], &[][..]),
        ("^a.c$", "", &["abc", "aéc"], &["a\nc", "a\rc", "abc\n", "ac"]),
        ("a.c", "s", &["a\nc", "a\rc"], &["ac"]),
        ("^b$", "m", &["a\nb\nc"], &["a\rb", "b\r\n"]),
        ("^kσ$", "i", &["KΣ", "\u{212a}ς"], &["ks"]),
        (r"\p{Lu}", "i", &["É"], &["é"]),
        ("a b[ ]#c\\ d", "x", &["ab #c7"], &["a b #c7", "ab"]),
        (r"\p {Lu}", "ix", &["É"], &["é"]),
        ("a.[ \\", "qix", &["A.[ \\"], &["ab[ \\"]),
        (r"^\w+$", "", &["a1+$", "é中"], &["a_b", "a-b", "é b", "é’"]),
        (r"^[\W]$", "i", &["_", "’"], &["k", "S", "ſ"]),
        (r"^\d\D$", "", &["1a", "٣é"], &["11", "1٣"]),
        (r"\s", "", &["\t", "\r"], &["\u{a0}", "\u{c}"]),
        (r"^\i\c*$", "", &["_a-1.b:c", "é·"], &["1a", "a b"]),
        ("^[a-z-[aeiou]]$", "", &["b"], &["e", "-"]),
        ("^[^a-c-[x]]$", "", &["d"], &["a", "x"]),
        ("^[a-e-[b-d-[c]]]$", "", &["a", "c"], &["b"]),
        ("^[a&&b~~.-]+$", "", &["a&b~.-"], &["c"]),
        ("^[+--]$", "", &[",", "-"], &["."]),
        (r"^[\--/]$", "", &["-", ".", "/"], &[","]),
        ("^[:alpha:]$", "", &[":", "p"], &["b"]),
        (r"\<a\>", "", &["<a>"], &["a"]),
        (r"(?i)\bé(?:b|c)+?\b", "", &["- Éb é"], &["aéb", "ébé"]),
    ] {
        let pattern = read(source, flags).unwrap();
        matched.iter().for_each(|text| assert!(is_match(&mut searcher, &pattern, text), "{source} on {text:?}"));
        unmatched.iter().for_each(|text| assert!(!is_match(&mut searcher, &pattern, text), "{source} on {text:?}"));
    }
}

#[test]
fn the_short_classes_have_the_ascii_of_the_full_ones() {
    let mut scratch = Scratch::default();
    for source in [r"\w", r"\W", r"\d", r"[\D]", r"\s", ".", r"\c"] {
        let pattern = read(source, "i").unwrap();
        let mut both = [Detail::Exact, Detail::Ascii].map(|detail| Compiled::new(&pattern, detail).unwrap());
        for text in ('\0'..='\x7f').map(String::from) {
            let found = pattern.program().unwrap().search(&text, 1, &mut scratch).0;
            assert_eq!(
                both.each_mut().map(|one| one.search(&text, 0, [&mut 0, &mut { u64::MAX }])),
                [found; 2],
                "{text:?}"
            );
        }
    }
}

#[test]
fn the_large_classes_need_no_automaton_beyond_ascii() {
    let mut scratch = Scratch::default();
    let characters = || ('\u{80}'..'\u{700}').chain(('\u{700}'..=char::MAX).step_by(997)).chain("’€Ⅷⓐ\u{2003}".chars());
    for source in
        [r"\w", r"\W", r"\d", r"\D", r"[\w.-]", r"[^\W\d]", r"\p{L}", r"[\p{L}\d]", r"[\P{L}]", r"[\w-[\p{L}]]"]
    {
        for flags in ["", "i"] {
            let pattern = read(source, flags).unwrap();
            let mut exact = Compiled::new(&pattern, Detail::Exact).unwrap();
            for text in characters().filter(|&character| character != 'ſ').map(String::from) {
                let found = pattern.program().unwrap().search(&text, 1, &mut scratch).0;
                if found.is_some() || flags.is_empty() || !source.contains('L') {
                    assert_eq!(
                        found,
                        exact.search(&text, 0, [&mut 0, &mut { u64::MAX }]),
                        "{source} with {flags:?} on {text:?}"
                    );
                }
            }
        }
    }
}

#[test]
fn edges_of_words_take_little_work_in_long_text_beyond_ascii() {
    let pattern = read(r"\b(storm|flood|hurricane|tornado)\b", "i").unwrap();
    let prose = "it’s the first of these storms ".repeat(3_000);
    for (text, expected) in [(prose.clone(), false), (prose + "Flood", true)] {
        assert_eq!(Searcher::default().is_match(&pattern, &text, &mut (4 * text.len() as u64)), Some(expected));
    }
}

#[test]
fn small_patterns_on_short_text_compile_nothing() {
    let mut searcher = Searcher::default();
    for source in [r"^\w+ 7$", r"\p{L} \d", r"\b7"] {
        for text in ["Koln 7", "Köln 7"] {
            assert!(is_match(&mut searcher, &read(source, "").unwrap(), text), "{source} on {text}");
        }
    }
    assert_eq!(searcher.bytes(), 0);
}

#[test]
fn ignored_space_hides_no_flag() {
    for source in ["( ?-u)a", "(? -u)a", "(?i u)a", "(? P =a)"] {
        assert!(matches!(read(source, "x"), Err(PatternError::Invalid(_, 0))), "{source}");
    }
}

#[test]
fn needs_are_few_and_telling() {
    for (source, flags, expected) in [
        ("^storm", "", "^storm"),
        ("^storm", "m", "storm"),
        ("^STORMS?", "i", "^storm"),
        (r"\d+ (flood|storm) warning.*issued", "", " flood warning| storm warning & issued"),
        (r"^[\w.]+@example\.(com|org)$", "", "@example.com|@example.org"),
        ("colou?r|gr[ae]y", "", "color|colour|gray|grey"),
        ("a.*rain|^b.*snow", "", "rain|snow"),
        ("(ab)+x*", "", "ab"),
        ("rain|.", "", ""),
        (r"(rain)?\d", "", ""),
    ] {
        let needs = read(source, flags).unwrap().needs();
        let spell = |one: &Literal| format!("{}{}", if one.is_prefix { "^" } else { "" }, one.text);
        let lists: Vec<_> = needs.all.iter().map(|list| list.iter().map(spell).collect::<Vec<_>>().join("|")).collect();
        assert_eq!((&*lists.join(" & "), needs.is_folded), (expected, flags == "i"), "{source}");
    }
}

#[test]
fn a_long_literal_is_needed_by_its_start() {
    for count in 24..60 {
        let needs = read(&format!("({})[cd]e?", "é".repeat(count)), "").unwrap().needs();
        assert_eq!(needs.all[0].last().unwrap().text.as_str(), "é".repeat(24), "{count}");
    }
}

fn random_source(random: &mut Rng, depth: u32) -> String {
    let atoms = r"a b ab K é É ſ ^ $ . \n \b \w \W \d \S [ab] [^a] [a-k] [Kk] [a-c-[B]] [a-[^A]] [\s] \p{Lu} [\P{Lu}] [^\W\d] [é-ſ] \B () (?s) (?i) (?-i) (?m)";
    let atoms: Vec<_> = atoms.split(' ').collect();
    let count = random.usize(1..5);
    let part = |_| {
        let atom = match random.u32(..8) {
            0 if depth > 0 => format!("({})", random_source(random, depth - 1)),
            1 if depth > 0 => format!("({}|{})", random_source(random, depth - 1), random_source(random, depth - 1)),
            ..5 => atoms[random.usize(..7)].to_owned(),
            _ => atoms[random.usize(..atoms.len())].to_owned(),
        };
        let repeats =
            if atom.starts_with("(?") { &[""][..] } else { &["", "", "", "", "", "?", "*", "+", "{2}", "{0,2}"] };
        atom + random.choice(repeats).unwrap()
    };
    (0..count).map(part).collect()
}

#[test]
fn programs_and_needs_agree_with_the_automaton() {
    let mut scratch = Scratch::default();
    let (mut random, mut answered, mut checked) = (Rng::with_seed(1), 0, 0);
    for _ in 0..1_000 {
        let (source, flags) = (random_source(&mut random, 2), random.choice(["", "", "i", "m", "is"]).unwrap());
        let pattern = read(&source, flags).unwrap();
        let needs = pattern.needs();
        let [mut exact, mut ascii] =
            [Detail::Exact, Detail::Ascii].map(|detail| Compiled::new(&pattern, detail).unwrap());
        assert!(exact.memory() < 2 * pattern.compiled_bytes() + 8_000, "{source}");
        for _ in 0..60 {
            let letters = ["a", "a", "b", "ab", "A", "B", "k", "K", "\u{212a}", "é", "É", "s", "\n", "1", "_", "+"];
            let mut text: String = (0..random.usize(..7)).map(|_| random.choice(letters).unwrap()).collect();
            let found = exact.search(&text, 0, [&mut 0, &mut { u64::MAX }]).unwrap();
            let by_program = pattern.program().and_then(|program| program.search(&text, 1, &mut scratch).0);
            let by_ascii = text.is_ascii().then(|| ascii.search(&text, 0, [&mut 0, &mut { u64::MAX }]).unwrap());
            assert!(![by_program, by_ascii].contains(&Some(!found)), "{source} with {flags:?} on {text:?}");
            answered += usize::from(by_program.is_some());
            if needs.is_folded {
                Form::Folded.write(&std::mem::take(&mut text), &mut text);
            }
            let has =
                |one: &Literal| if one.is_prefix { text.starts_with(&*one.text) } else { text.contains(&*one.text) };
            assert!(!found || needs.all.iter().all(|list| list.iter().any(has)), "{source} on {text:?}: {needs:?}");
            checked += usize::from(found && !needs.all.is_empty());
        }
    }
    assert!(checked > 3_000 && answered > 45_000, "{checked} and {answered}");
}

#[test]
fn whatever_is_accepted_compiles() {
    let pieces = r"[ [ ] ] ^ - - \ \ ( ) ? : { } 1 , * | a i u x p P w d c L {L} {sc!=Greek} {Nope} b & < > = é . (?";
    let pieces: Vec<_> = pieces.split(' ').chain([" "]).collect();
    let (mut random, mut searcher, mut accepted) = (Rng::with_seed(2), Searcher::default(), 0);
    for _ in 0..20_000 {
        let source: String = (0..random.usize(1..8)).map(|_| *random.choice(&pieces).unwrap()).collect();
        match read(&source, random.choice(["", "i", "x"]).unwrap()) {
            Ok(pattern) => {
                accepted += 1;
                let mut exact = Compiled::new(&pattern, Detail::Exact).unwrap_or_else(|| panic!("{source}"));
                for text in ["a", "é", "-", "\\", ",", "&", "^", "]", "1:"] {
                    let found = exact.search(text, 0, [&mut 0, &mut { u64::MAX }]);
                    assert_eq!(Some(is_match(&mut searcher, &pattern, text)), found, "{source} on {text}");
                }
            }
            Err(PatternError::Invalid(_, offset)) => assert!(source.is_char_boundary(offset), "{source}"),
            Err(PatternError::TooLarge) => {}
        }
    }
    assert!(accepted > 3_000, "{accepted}");
}

#[test]
fn large_patterns_are_refused_before_they_are_built() {
    for source in ["((a{999}){999}){999}", "a{4294967295}", r"\w{200}", &"a".repeat(200_000), &r"\p{L}".repeat(9_000)] {
        assert!(matches!(read(source, ""), Err(PatternError::TooLarge)), "{source:.20}");
    }
    assert!(matches!(read(&"[ -\u{10ffff}]".repeat(100), "i"), Err(PatternError::TooLarge)));
    assert!(matches!(read(&r"[\Sa]".repeat(100), "i"), Err(PatternError::TooLarge)));
    assert!(read(r"a[\s\S]{0,200}b", "i").is_ok());
    assert!(read(r"^\w{1,64}@[a-z.]{1,255}$", "i").is_ok());
}

#[test]
fn states_are_paid_for_and_memory_is_bounded() {
    let (mut random, mut searcher) = (Rng::with_seed(3), Searcher::default());
    let text: String = (0..20_000).map(|_| random.char('a'..='b')).collect();
    assert_eq!(searcher.is_match(&read("^(a|b)*c", "").unwrap(), &text, &mut 20_000), Some(false));
    assert_eq!(searcher.is_match(&read("a[ab]{99}c", "").unwrap(), &text, &mut 1_000_000), None);
    let mut most = 0;
    for number in 0..30 {
        assert!(!is_match(&mut searcher, &read(&format!("a[ab]{{12}}c{number}"), "").unwrap(), &text));
        most = most.max(searcher.bytes());
    }
    assert!((KEPT_BYTES / 2..=KEPT_BYTES).contains(&most) && searcher.bytes() < most, "{most}");
}
