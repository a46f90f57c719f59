use std::net::{Ipv4Addr, Ipv6Addr};

use fastrand::Rng;
use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};

use super::*;
use crate::expression::number;

/// Also checks that a form only appends, and no more than it says.
fn written(form: Form, text: &str) -> String {
    let mut out = String::from("Kept");
    form.write(text, &mut out);
    assert!(out.len() - 4 <= form.cost(text).1, "{form:?} of {text:?}");
    out.strip_prefix("Kept").unwrap().to_owned()
}

fn random_text(random: &mut Rng, pieces: &[&str], most: usize) -> String {
    (0..random.usize(..=most)).map(|_| *random.choice(pieces).unwrap()).collect()
}

#[test]
fn case_is_that_of_the_standard_library() {
    let mut random = Rng::with_seed(1);
    for _ in 0..5_000 {
        let text = random_text(&mut random, &["a", "Z", " ", "Σ", "ß", "İ", "ΐ", "É", "ǅ", "Ⱥ", "中", "𐐀", "'"], 8);
        assert_eq!(written(Form::Lower, &text), text.to_lowercase());
        assert_eq!(written(Form::Upper, &text), text.to_uppercase());
    }
}

#[test]
fn characters_fold_alike_just_when_a_pattern_takes_them_as_alike() {
    for character in ('\0'..'\u{20000}').chain(('\u{20000}'..=char::MAX).step_by(97)) {
        let mut cases = ClassUnicode::new([ClassUnicodeRange::new(character, character)]);
        cases.case_fold_simple();
        let cases: Vec<_> = cases.iter().flat_map(|range| range.start()..=range.end()).collect();
        let folded = case::fold(character);
        assert!(cases.contains(&folded) && cases.iter().all(|&other| case::fold(other) == folded), "{character}");
        assert_eq!(written(Form::Folded, &character.to_string()), folded.to_string());
    }
}

#[test]
fn words_are_folded_and_spaced() {
    for (text, words) in [
        ("", " "),
        (" -- ", " "),
        ("Flash-FLOOD,  warning.", " flash flood warning "),
        ("don't pay 1,000.50 for a_b", " don't pay 1,000.50 for a_b "),
        ("Don’t orage\u{202f}! storm\u{200e} Un\u{ad}wetter", " don't orage storm unwetter "),
        ("«Überflutung» 洪水", " überflutung 洪 水 "),
    ] {
        assert_eq!(written(Form::Words, text), words);
    }
    assert_eq!(written(Form::Words, "ΟΔΟΣ"), written(Form::Words, "οδος"));
}

#[test]
fn plain_text_is_split_as_the_segmenter_splits_it() {
    let long = "Long words and 12 more ".repeat(11);
    let pieces = [
        "a", "B", "7", "xy", " ", " ", "\n", "\r", "\t", "\u{b}", "\u{c}", ".", ",", ";", ":", "'", "\"", "_", "-",
        "é", "’", "\u{301}", "\u{93e}", "\u{200d}", "\u{ad}", "\u{a0}", "\u{2003}", "א", "カ", "中", "🙂", "🇩", "٣",
        "ℹ", &long,
    ];
    let mut random = Rng::with_seed(2);
    let bytes = (0..128u8).flat_map(|byte| ["a#b", "1#2", "a#1", "#a", "é#é", "#\u{93e}"].map(|around| (around, byte)));
    let texts = bytes.map(|(around, byte)| around.replace('#', &char::from(byte).to_string()));
    for text in texts.chain((0..30_000).map(|_| random_text(&mut random, &pieces, 9))) {
        let mut expected = String::from(" ");
        words::push_segmented(&text, &mut expected);
        assert_eq!(written(Form::Words, &text), expected, "{text:?}");
    }
}

#[test]
fn dates_are_read_in_each_spelling() {
    const MARCH_1: f64 = 1_772_323_200.0;
    for (text, hours, days) in [
        ("2026-03-01", 0.0, 0.0),
        ("20260301", 0.0, 0.0),
        ("\n 2026-03-01T09:30:00Z\t", 9.5, 0.0),
        ("2026-03-01T09:30:00", 9.5, 0.0),
        ("2026-03-01 09:30", 9.5, 0.0),
        ("2026-03-01t09:30:00.000z", 9.5, 0.0),
        ("2026-03-01T23:00:00-05:00", 28.0, 0.0),
        ("2026-03-01T00:30:00+0200", -1.5, 0.0),
        ("2026-03-01T09:00:00+01:00[Europe/Paris]", 8.0, 0.0),
        ("2026-03-01Z", 0.0, 0.0),
        ("2026-03-01+02:00", -2.0, 0.0),
        ("2026-03-01-02:00", 2.0, 0.0),
        ("2026-02-28T24:00:00Z", 0.0, 0.0),
        ("2026-03-01T24:00:00", 24.0, 1.0),
        ("Sun, 01 Mar 2026 09:30:00 GMT", 9.5, 0.0),
        ("Sun, 01 Mar 2026 09:30:00 UTC", 9.5, 0.0),
        ("Fri, 1 Mar 2026 22:00 EST", 27.0, 0.0),
        ("1 Mar 2026 09:30 ut", 9.5, 0.0),
        ("1 Mar 2026 09:30 Z", 9.5, 0.0),
        ("1 Mar 2026 09:30 A", 9.5, 0.0),
        ("1 Mar 2026 09:30 pdt (summer)", 16.5, 0.0),
        ("1 Mar 2026 09:30 +0100 (CET)", 8.5, 0.0),
        ("Sun, 01 Mar 2026 09:30:00", 9.5, 0.0),
        ("2026-03-01 09:30:00 +0100", 8.5, 0.0),
        ("2026-03-01T09:30:00 -01:00", 10.5, 0.0),
        ("2026-03-01 09:30:00 UTC", 9.5, 0.0),
        ("28 Feb 26 23:00:00 -0100", 0.0, -1.0),
        ("20260301093000-0500", 14.5, 0.0),
        ("20260301093000.0000000000+0100", 8.5, 0.0),
        ("202603010930", 9.5, 0.0),
        ("2026030109-0100", 10.0, 0.0),
        ("2026-03-01T09:30:00.000000000000Z", 9.5, 0.0),
        ("20260301T093000.000000000000Z", 9.5, 0.0),
        ("2026-03-01T9:30:00+01:00", 8.5, 0.0),
        ("2026-03-01 9:30 CET", 8.5, 0.0),
        ("2026-03-01 09:30:00 +0100 CET", 8.5, 0.0),
        ("Sunday, 1 March 2026 9:30:00 GMT", 9.5, 0.0),
        ("Sun, 1 Mar 2026 09:30:00+0900", 0.5, 0.0),
        ("Sun, 1 Mar 2026 09:30:00 +09:00", 0.5, 0.0),
        ("Sun, 1 Mar 2026 09:30:00.000 cest", 7.5, 0.0),
        ("Sun, 1 Mar 2026 09:30:00 ACST", 0.0, 0.0),
        ("Sun, 1 Mar 2026 09:30:00 GMT+1", 8.5, 0.0),
        ("Sun, 1 Mar 2026 12:30 AM", 0.5, 0.0),
        ("March 1, 2026 9:30pm EST", 26.5, 0.0),
        ("So., 01 Mar 2026 09:30 +0000", 9.5, 0.0),
        ("Вс, 01 Mar 2026 09:30 MSK", 6.5, 0.0),
        ("日, 01 Mar 2026 09:30 JST", 0.5, 0.0),
        ("mar, 03 Mar 2026 00:00 +0000", 48.0, 2.0),
        ("segunda-feira, 2 Mar 2026 00:00 +0000", 24.0, 1.0),
        ("dim. 1 Mar 2026 09:30", 9.5, 0.0),
        ("Sun Mar 01 2026 09:30:00 GMT+0100 (Central European Standard Time)", 8.5, 0.0),
        ("Sun Mar  1 09:30:00 CET 2026", 8.5, 0.0),
        ("Mar 1 09:30:00 2026", 9.5, 0.0),
        ("Sun, 01-Mar-2026 09:30:00 GMT", 9.5, 0.0),
        ("1 March 2026", 0.0, 0.0),
        ("Sun Mar 01 2026", 0.0, 0.0),
        ("Sunday March 1st, 2026 at 9:30\u{202F}p.m.", 21.5, 0.0),
        ("Thứ 2, 02 Mar 2026 07:00:00 GMT +0700", 24.0, 1.0),
        ("星期日，01 Mar 2026 09:30", 9.5, 0.0),
        ("Sunday, 01-Mar-26 09:30:00 GMT", 9.5, 0.0),
        ("Sun, 01 Mar 2026 09 : 30 : 00 +0100", 8.5, 0.0),
        ("01/Mar/2026:09:30:00 +0100", 8.5, 0.0),
        ("2026/3/1 09:30:00", 9.5, 0.0),
        ("2026-03-01 09:30 (UTC+02:00)", 7.5, 0.0),
        ("1 Mar 2026 09:30 (CET)", 8.5, 0.0),
        ("20260301-0500", 5.0, 0.0),
        ("Sun, 01 Mar 2026 CET", -1.0, 0.0),
        ("Sunday, March 1, 2026", 0.0, 0.0),
    ] {
        let read = [Form::DateTime, Form::Date].map(|form| number::parse(&written(form, text)));
        assert_eq!(read, [MARCH_1 + hours * 3600.0, MARCH_1 + days * 86_400.0], "{text}");
    }
    assert_eq!(written(Form::DateTime, "1969-12-31T23:59:59.75Z"), "-0.25");
    assert_eq!(written(Form::Date, "1969-12-31T23:59:59Z"), "-86400");
    assert_eq!(written(Form::DateTime, "9999-12-31T23:59:59-14:00"), "253402351199");
    assert_eq!(written(Form::DateTime, "Fri, 31 Dec 9999 23:59:59 GMT"), "253402300799");
    assert_eq!(written(Form::DateTime, "32 Dec 9999 23:59:59 GMT"), "");
    assert_eq!(written(Form::DateTime, "0001-01-01"), "-62135596800");
}

#[test]
fn a_zone_of_unknown_name_makes_no_date() {
    for zone in
        ["BST", "ist", "AST", "CHADT", "ESTX", "XGMT", "J", "BST (GMT)", "CHADT(UTC)", "GMT+", "CET+1", "GMT UTC"]
    {
        assert!(Moment::parse(&format!("Sun, 01 Mar 2026 09:30:00 {zone}")).is_none(), "{zone}");
        assert!(Moment::parse(&format!("2026-03-01 09:30:00 {zone}")).is_none(), "{zone}");
    }
}

#[test]
fn other_text_is_no_date() {
    let texts = "|soon|2026|2026-03|2026-02-29|2026-3-1|03/01/2026|1772323200|09:30:00|2026-03-01T|2026-03-01T25:00:00Z\
        |2026-03-01T24:00:01|2026-03-01T24:00:00.5|2026-03-01T09:00[Europe/Paris]|2026-03-01 or so|2026-03-0é|31 Feb 2026 09:30 GMT\
        |1701011200|1772323200000|01-Mar-26 09:30|1 Mar 26|Mar 1 26 09:30|1 Ma 2026|1 Marz 2026|March 2026\
        |1 Mar 2026 13:00 pm|1 Mar 2026 9|1 Mar 2026 9:3|1 Feb 2026, 1 Mar 2026|before 1 Mar 2026|1 Mar 2026 09:30 2027\
        |1.3.2026 09:30|1 Mar 2026 109:30|2026-03-01 09:30:00.0000000000:1|Mar 1 09:30:00\
        |1 Mar 2026 9:30 (BST)|1 Mar 2026 9:30p|1 Mar 2026 9:30 -0500 pm|1 Mar 09:30 0200|before 2026-03-01 09:30\
        |cancelled, 2026-03-01|1 Mar 2026 pm|1 Mar 2026 or";
    for text in texts.split('|') {
        assert_eq!([written(Form::DateTime, text), written(Form::Date, text)], ["", ""], "{text}");
    }
}

#[test]
fn microseconds_stay_apart_and_read_back() {
    let mut random = Rng::with_seed(3);
    for _ in 0..5_000 {
        let (year, micro) = (random.u32(1698..2242), random.u32(..999_999));
        let [earlier, later] = [micro, micro + 1].map(|micro| {
            let text = format!("{year}-07-09T01:02:03.{micro:06}999+05:30");
            let instant = Moment::parse(&text).unwrap().instant();
            assert_eq!(number::parse(&written(Form::DateTime, &text)), instant);
            instant
        });
        assert!(earlier < later, "{year} {micro}");
    }
}

#[test]
fn addresses_become_digits() {
    for (text, digits) in [
        (" 10.0.2.255\n", "167772927"),
        ("::FFFF:10.0.2.255", "167772927"),
        ("2001:DB8::1", ":20010db8000000000000000000000001"),
        ("fe80::1%eth0", ":fe800000000000000000000000000001"),
    ] {
        assert_eq!(written(Form::Ipv4, text) + &written(Form::Ipv6, text), digits);
    }
    for text in ["", "10.0.2", "010.0.2.1", "10.0.2.256", "10.0.2.1:80", "10.0.2.1/32", "10.0.2.1%a", "[::1]", "::1%"] {
        assert_eq!(written(Form::Ipv4, text) + &written(Form::Ipv6, text), "", "{text}");
    }
    for text in ["10.0.0.0/33", "::/129", "10.0.0.0/", "10.0.0.0/+8", "10/8", "10.0.0.1/8", "::ffff:0:0/95"] {
        assert_eq!(Network::parse(text), None, "{text}");
    }
    assert_eq!(Network::parse("::ffff:10.0.0.0/104"), Network::parse("10.0.0.0/8"));
}

#[test]
fn a_network_has_the_addresses_that_their_forms_say() {
    let mut random = Rng::with_seed(4);
    let spell = |bits: u128, width| match width {
        32 => Ipv4Addr::from_bits((bits >> 96) as u32).to_string(),
        _ => Ipv6Addr::from_bits(bits).to_string(),
    };
    for (width, length) in [32, 128].into_iter().flat_map(|width| (0..=width).map(move |length| (width, length))) {
        let bits = random.u128(..);
        let first = spell(bits & !u128::MAX.unbounded_shr(length), width);
        let network = Network::parse(&format!("{first}/{length}")).unwrap();
        let has_form_of = |address: &str| match network.ipv4_range() {
            Some([least, most]) => {
                written(Form::Ipv4, address).parse().is_ok_and(|number| (least..=most).contains(&number))
            }
            None => network.prefixes().take(8).any(|prefix| written(Form::Ipv6, address).starts_with(&prefix)),
        };
        let near = (0..width).map(|flipped| (spell(bits ^ 1 << (127 - flipped), width), flipped >= length));
        for (address, is_inside) in near.chain([(spell(bits, 160 - width), false), ("none".into(), false)]) {
            assert_eq!(network.contains(&address), is_inside, "{address} in {network}");
            assert_eq!(has_form_of(&address), is_inside, "{address} in {network}");
        }
    }
}
