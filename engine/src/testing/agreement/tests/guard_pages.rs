//! No read leaves a message. Each stands against a page that may not be read, so a stray one ends the process.

use std::{ptr, slice};

use super::Pair;
use crate::parse::ScanOptions;
use crate::support::simd;
use crate::testing::judges::Judges;

/// A multiple of every page size.
const PART: usize = 64 << 10;

/// Readable memory between two parts that are not.
struct Fenced(*mut u8);

impl Fenced {
    fn new() -> Self {
        // SAFETY: the mapping is new, and only its own middle is opened.
        unsafe {
            let all = libc::mmap(ptr::null_mut(), 3 * PART, libc::PROT_NONE, libc::MAP_PRIVATE | libc::MAP_ANON, -1, 0);
            assert_ne!(all, libc::MAP_FAILED);
            assert_eq!(libc::mprotect(all.byte_add(PART), PART, libc::PROT_READ | libc::PROT_WRITE), 0);
            Self(all.cast())
        }
    }

    /// Copies of the message, one just after a fence and one just before.
    fn place(&mut self, message: &[u8]) -> [&[u8]; 2] {
        // SAFETY: the middle is mapped, and borrowed for as long as `self` is.
        let room = unsafe { slice::from_raw_parts_mut(self.0.add(PART), PART) };
        let (first, rest) = room.split_at_mut(message.len());
        let last = rest.split_at_mut(rest.len() - message.len()).1;
        first.copy_from_slice(message);
        last.copy_from_slice(message);
        [first, last]
    }
}

impl Drop for Fenced {
    fn drop(&mut self) {
        // SAFETY: nothing borrows the mapping any more.
        unsafe { libc::munmap(self.0.cast(), 3 * PART) };
    }
}

/// In each, `#` is the last value, which is as near the end as it can be. `~` is where the message is lengthened.
const XML: &[&str] = &[
    "<a k='~'>#</a>",
    "<a l=\"~\" k=\"#\"/>",
    "<a><b k=\"1\">2</b><b k=\"1\">~</b><b k=\"1\">#</b></a>",
    "<a>~<![CDATA[#]]></a>",
    "<a>é&amp;~<b/>#</a>",
    "<a k='é~'>#</a><!--x--><?p x?>\n",
    "<!DOCTYPE a [<!ENTITY e '~'>]><a>#</a>",
    "<?xml version='1.0' encoding='ISO-8859-1'?><a k='é~'>#</a>",
];
const JSON: &[&str] = &[
    r##"{"b":"~","a":"#"}"##,
    r#"{"b":"~","a":#}"#,
    r#"["é~",#]"#,
    r#"["\n~",#]"#,
    r#"{"a":#,"~":[null,false,true]}"#,
    "[\"~\", #]\n ",
];

fn digits(len: usize) -> String {
    "1234567890".chars().cycle().take(len).collect()
}

/// With few values a path's tests are tried in turn, and with many they are looked up.
fn pair_that_reads_values(seed: u64, values: usize) -> Pair {
    let (mut pair, mut ids) = (Pair::new(seed), 0..);
    for (value, node) in (1..=values).map(digits).flat_map(|value| [(value.clone(), "*"), (value, "@k")]) {
        let tests = [
            format!(". = '{value}'"),
            format!("contains(., '{}')", &value[value.len() / 2..]),
            format!("starts-with(., '{value}')"),
            format!(". >= {value}"),
            format!(". > 0 and . < {value}"),
        ];
        tests.iter().zip(&mut ids).for_each(|(test, id)| pair.put(id, format!("//{node}[{test}]")));
    }
    let others = ["//text() = 12", "//*[normalize-space() = '123']", "contains(/, '90')", "//a[not(b)]"];
    others.into_iter().zip(ids).for_each(|(text, id)| pair.put(id, text.into()));
    pair
}

fn reads_stay_inside(templates: &[&str]) {
    let seeds = 0..simd::levels().len() as u64;
    let mut pairs: Vec<_> = seeds.flat_map(|seed| [2, 34].map(|values| pair_that_reads_values(seed, values))).collect();
    let (mut fenced, mut recognised) = (Fenced::new(), 0);
    for template in templates {
        let mut judges = Judges::new(ScanOptions::default());
        pairs.iter_mut().for_each(|pair| pair.matcher = pair.engine.matcher());
        let mut check = |message: &[u8]| {
            let verdict = judges.verdict(fenced.place(message)[1]);
            for copy in fenced.place(message) {
                recognised += usize::from(judges.confirm(copy, &verdict));
                pairs.iter_mut().for_each(|pair| _ = pair.compare(copy));
            }
            verdict.is_ok()
        };
        let fill =
            |padding: usize, value: usize| template.replace('~', &"v".repeat(padding)).replace('#', &digits(value));

        // Values and messages that end at each place in a block.
        for len in 1..=132 {
            assert!(check(fill(0, len).as_bytes()) && check(fill(len, 3).as_bytes()), "{template}");
        }
        for whole in [fill(0, 1), fill(40, 70)] {
            for len in 0..whole.len() {
                check(&whole.as_bytes()[..len]);
                // Without hits between the misses, the scanner would stop trying its templates.
                assert!(len % 16 != 0 || check(whole.as_bytes()));
            }
        }
        // Around the end of the first window of delimiters, and the longest message that has a template.
        for len in (4060..4200).chain(16_382..16_387) {
            let whole = fill(len - fill(0, 3).len(), 3);
            check(&whole.as_bytes()[..len - 1 - len % 9]);
            assert!(check(whole.as_bytes()), "{template}");
        }
    }
    assert!(recognised > 1000, "{recognised} messages had a known template");
    assert!(pairs.iter().all(|pair| pair.matches.min(pair.misses) > 1000), "too one-sided to prove much");
}

#[test]
fn in_xml() {
    reads_stay_inside(XML);
}

#[test]
fn in_json() {
    reads_stay_inside(JSON);
}
