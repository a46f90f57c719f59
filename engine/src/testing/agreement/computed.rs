//! Random tests of computed values, and numbers at which rounding and NaN decide them.

use super::generate::{COMPARISONS, Generator};

/// Each is a number as subscriptions and messages both write it.
const NUMBERS: &[&str] = &[
    "0",
    "1",
    "1",
    "2",
    "2",
    "3",
    "-1",
    "-2",
    "0.1",
    "0.2",
    "0.3",
    "0.30000000000000004",
    "0.29999999999999993",
    "0.19999999999999998",
    "0.20000000000000004",
    "1.0000000000000002",
    "1e16",
    "10000000000000002.0",
    "1e308",
    "-1e308",
    "5e-324",
];
const OTHERS: &[&str] = &["", "x", "xy", "X y", " x  é ", "-0", "1e999", "-1e999"];
const PATHS: &[&str] = &["a", "a", "b", "b", "@k", "@k", "@l", ".", ".", "a/b", "b/@k", "*", "text()"];
const ODD_PATHS: &[&str] = &[
    "..",
    "../a",
    "../@k",
    ".//b",
    ".//a/b",
    "/*/a",
    "//c",
    "$k",
    "@*",
    "node()",
    ".//node()",
    "comment()",
    ".//processing-instruction()",
    "namespace::*",
    "a[@k]",
    "*[. = 1]",
    "*[@k > 0]/@k",
    "*[position() < 3]",
    "(a | b)",
    "(.//a)[1]",
    "self::node()[not(b)]",
    "following-sibling::*",
    "ancestor-or-self::*[last()]",
];

impl Generator {
    pub(super) fn computed_value(&mut self) -> String {
        let all = if self.one_in(5) { OTHERS } else { NUMBERS };
        self.pick(all).into()
    }

    pub(super) fn computed_subscription(&mut self) -> String {
        let test = self.computed_condition(2);
        match self.pick(&[
            "",
            "",
            "/*",
            "/*",
            "//a",
            "//a",
            "//*",
            "//b",
            "//@k",
            "//*/text()",
            "//node()",
            "$k",
            "not",
        ]) {
            "" => test,
            "not" => format!("not(//a[{test}])"),
            path => format!("{path}[{test}]"),
        }
    }

    fn computed_condition(&mut self, depth: u32) -> String {
        let (comparison, equality) = (self.pick(COMPARISONS), self.pick(&COMPARISONS[2..4]));
        let (number, text) = (self.pick(NUMBERS), self.computed_value());
        match self.rng().u32(if depth == 0 { 4 } else { 0 }..22) {
            0 => format!("{} and {}", self.computed_condition(depth - 1), self.computed_condition(depth - 1)),
            1 => format!("({} or {})", self.computed_condition(depth - 1), self.computed_condition(depth - 1)),
            2 | 3 => format!("not({})", self.computed_condition(depth - 1)),
            4..8 => format!("{} {comparison} {number}", self.computed_number(2)),
            8..12 => format!("{} {comparison} {}", self.computed_number(2), self.computed_number(1)),
            12 | 13 => format!("{} {equality} '{text}'", self.computed_text(2)),
            14 | 15 => format!("{}({}, '{text}')", self.text_function(), self.computed_text(2)),
            16 => format!("{}('{text} 1 0.3', {})", self.text_function(), self.computed_text(1)),
            17 => format!("{}({}, {})", self.text_function(), self.computed_text(0), self.computed_text(0)),
            18 => format!("({} {comparison} {number}) {equality} {}()", self.source(), self.pick(&["true", "false"])),
            19 => format!("boolean({})", if self.one_in(2) { self.computed_text(1) } else { self.computed_number(1) }),
            20 => format!("matches({}, '{}')", self.computed_text(1), self.pick(&["^.$", r"\d\d", "^0.*3"])),
            _ => format!("{} {equality} ('{text}', '1', '2', 'a', 'x')", self.computed_text(1)),
        }
    }

    fn text_function(&mut self) -> &'static str {
        self.pick(&["contains", "contains", "starts-with", "ends-with"])
    }

    fn source(&mut self) -> &'static str {
        let all = if self.one_in(4) { ODD_PATHS } else { PATHS };
        self.pick(all)
    }

    fn computed_number(&mut self, depth: u32) -> String {
        match self.rng().u32(..if depth == 0 { 4 } else { 14 }) {
            0 => self.pick(NUMBERS).into(),
            1..4 => self.source().into(),
            4..10 => {
                let operator = self.pick(&["+", "+", "-", "-", "*", "*", "div", "div", "mod"]);
                let (one, other) = (self.computed_number(depth - 1), self.computed_number(0));
                if self.one_in(3) {
                    format!("({other} {operator} {one})")
                } else {
                    format!("({one} {operator} {other})")
                }
            }
            10 => format!("{}({})", self.pick(&["-", "round", "floor", "number"]), self.computed_number(depth - 1)),
            11 => format!("{}({})", self.pick(&["string-length", "number"]), self.computed_text(depth - 1)),
            _ => format!("{}({})", self.pick(&["count", "sum"]), self.source()),
        }
    }

    fn computed_text(&mut self, depth: u32) -> String {
        if depth == 0 {
            return if self.one_in(10) { "'1'".into() } else { self.source().into() };
        }
        let inner = self.computed_text(depth - 1);
        match self.rng().u32(..9) {
            0 => format!("{}({inner})", self.pick(&["lower-case", "normalize-space", "string"])),
            1 => format!("substring({inner}, {})", self.pick(&["1, 1", "2", "1, 3", "1 + 1"])),
            2 => format!("substring-{}({inner}, '.')", self.pick(&["before", "after"])),
            3 => format!("translate({inner}, {})", self.pick(&["'X3', 'x1'", "'0.', ''", "'é1', '1é'"])),
            4 => format!("concat({inner}, {})", self.computed_text(0)),
            5 => format!("{}({})", self.pick(&["name", "local-name", "namespace-uri"]), self.source()),
            6 => format!("string({})", self.computed_number(depth - 1)),
            _ => inner,
        }
    }
}
