//! The forms of XPath 2.0: variables, sequences, typed values, and functions as steps.

use super::generate::{COMPARISONS, Generator};

const VALUES: &[&str] = &[
    "x",
    "y",
    "x y",
    "X",
    "",
    "1",
    "2",
    "0",
    "0.1",
    "0.3",
    " 2.0 ",
    "0.30000000000000000001",
    "1e0",
    "100000000000000000000000000000001",
    "true",
    "false",
    "2026-03-01",
    "2026-03-02T00:00:00Z",
    "P1D",
];
const NUMBERS: &[&str] = &["0", "1", "2", "0.1", "0.3", "1e0", "-1", "0.30000000000000000001", "0.1 + 0.2"];
const VALUE_COMPARISONS: &[&str] = &["eq", "eq", "ne", "lt", "ge"];

/// The variables that hold nodes, and those that hold values. One that nothing binds is a property.
const NODE_VARIABLES: &[&str] = &["$a", "$n"];
const VALUE_VARIABLES: &[&str] = &["$k", "$v"];

impl Generator {
    pub(super) fn sequence_value(&mut self) -> String {
        self.pick(VALUES).into()
    }

    pub(super) fn sequence_subscription(&mut self) -> String {
        match self.rng().u32(..5) {
            4 if self.one_in(2) => {
                let (values, limit) =
                    (self.pick(&["$a", "$a/*", "$a/@k", "xs:decimal($a)", "$a/b/xs:decimal(.)"]), self.pick(NUMBERS));
                let comparison = self.pick(&["<", "<=", ">", ">=", "lt", "ge"]);
                format!("//*[every $a in {} satisfies {values} {comparison} {limit}]", self.later_nodes(0))
            }
            0 => self.later_test(3),
            1 => format!("(//a | //b)[not({})]", self.later_test(2)),
            _ => format!("//{}[{}]", self.pick(&["a", "b", "*"]), self.later_test(2)),
        }
    }

    fn later_test(&mut self, depth: u32) -> String {
        let below = depth.saturating_sub(1);
        let comparison = if self.one_in(3) { self.pick(VALUE_COMPARISONS) } else { self.pick(COMPARISONS) };
        let equality = self.pick(&["=", "=", "!=", "eq", "ne"]);
        match self.rng().u32(..if depth == 0 { 10 } else { 22 }) {
            0 | 1 => format!("{} {comparison} {}", self.later_number(below), self.pick(NUMBERS)),
            2 | 3 => format!("{} {equality} '{}'", self.later_text(below), self.value()),
            4 => format!(
                "{} {equality} {}",
                self.later_nodes(below),
                self.pick(&["true()", "false()", "(1, 'x')", "$v", "0 to 1 + 1"])
            ),
            5 => format!("{} {comparison} {}", self.later_number(below), self.later_number(below)),
            6 => format!("contains-token({}, '{}')", self.later_text(below), self.value()),
            7 => {
                let (nodes, day) = (self.later_nodes(below), "xs:date('2026-03-01')");
                match self.rng().u32(..4) {
                    0 => format!("{nodes} {comparison} {day}"),
                    1 => format!("{nodes}/xs:dateTime(.) {comparison} {day} + xs:dayTimeDuration('P1D')"),
                    2 => format!("xs:date({nodes}) - {day} {comparison} xs:dayTimeDuration('PT0S')"),
                    _ => format!("{nodes} castable as {}", self.pick(&["xs:decimal", "xs:date?", "xs:boolean"])),
                }
            }
            8 => self.later_nodes(below),
            9 => format!(
                "{} {} {}",
                self.later_nodes(below),
                self.pick(&["is", "<<", "lt", "eq"]),
                self.later_nodes(below)
            ),
            10..14 => format!(
                "({} {} satisfies {})",
                self.pick(&["some", "every"]),
                self.clause("in", below),
                self.later_test(below)
            ),
            14 | 15 => format!("(let {} return {})", self.clause(":=", below), self.later_test(below)),
            16 => format!(
                "(if ({}) then {} else {})",
                self.later_test(below),
                self.later_test(below),
                self.later_test(below)
            ),
            17 => format!("{}{}({})", self.later_nodes(below), self.pick(&["/", " ! "]), self.later_test(below)),
            18 | 19 => format!("not({})", self.later_test(below)),
            _ => format!("({} {} {})", self.later_test(below), self.pick(&["and", "or"]), self.later_test(below)),
        }
    }

    /// A variable and its domain.
    fn clause(&mut self, sign: &str, depth: u32) -> String {
        match self.rng().u32(..5) {
            0 => format!("{} {sign} {}", self.pick(VALUE_VARIABLES), self.later_number(depth)),
            1 => format!("{} {sign} {}", self.pick(VALUE_VARIABLES), self.later_text(depth)),
            _ => format!("{} {sign} {}", self.pick(NODE_VARIABLES), self.later_nodes(depth)),
        }
    }

    fn later_nodes(&mut self, depth: u32) -> String {
        let below = depth.saturating_sub(1);
        let path =
            self.pick(&["a", "b", "*", "@k", ".", "a/b", "//b", "..", "/a/@k", "text()", "$a", "$a", "$a/b", "$n/@k"]);
        match self.rng().u32(..if depth == 0 { 1 } else { 16 }) {
            1 | 2 => format!("{path}[{}]", self.later_test(below)),
            3 => format!("{}/(a | {})", self.pick(&["/", ".", "a", "a[@k]", "$a"]), self.later_nodes(below)),
            4 => format!("({path} {} {})", self.pick(&["except", "intersect", "union", ","]), self.later_nodes(below)),
            5 => format!("{}({path})", self.pick(&["head", "tail", "reverse", "root"])),
            6 => format!("(for {} return {})", self.clause("in", below), self.later_nodes(below)),
            7 => format!("(if ({}) then {path} else {})", self.later_test(below), self.later_nodes(below)),
            8 => format!("parse-json({path})/{}", self.pick(&["a", "*", "(a | b)"])),
            9 => format!("parse-json({path})/*[{}]", self.later_test(below)),
            _ => path.into(),
        }
    }

    fn later_number(&mut self, depth: u32) -> String {
        let (nodes, below) = (self.later_nodes(depth), depth.saturating_sub(1));
        let cast = self.pick(&["xs:decimal", "xs:decimal", "xs:integer", "xs:double", "abs", "number", "count"]);
        match self.rng().u32(..if depth == 0 { 5 } else { 12 }) {
            0 => nodes,
            1 => format!("{nodes}/{cast}(.)"),
            2 => self.pick(&["$v", "$k", "position()", "(1 to 2)", "sum(//b/xs:decimal(.))", "count(//a[@k])"]).into(),
            3 | 4 => format!("{cast}({nodes})"),
            5..8 => {
                let other = if self.one_in(2) { self.pick(NUMBERS).into() } else { self.later_number(below) };
                format!("({} {} {other})", self.later_number(below), self.pick(&["+", "-", "*", "div", "idiv"]))
            }
            8 | 9 => format!(
                "{}({})",
                self.pick(&["sum", "max", "avg", "round", "count", "distinct-values"]),
                self.later_number(below)
            ),
            10 => format!("(for {} return {})", self.clause("in", below), self.later_number(below)),
            _ => format!("({}, 2)[{}]", self.later_number(below), self.pick(&["1", ". > 1", "last()", "$v"])),
        }
    }

    fn later_text(&mut self, depth: u32) -> String {
        let (nodes, below) = (self.later_nodes(depth), depth.saturating_sub(1));
        match self.rng().u32(..if depth == 0 { 6 } else { 10 }) {
            0 | 1 => nodes,
            2 => format!(
                "{nodes}/{}",
                self.pick(&["lower-case(.)", "normalize-space()", "name()", "string(@k)", "data()"])
            ),
            3 => format!("tokenize({nodes}{})", self.pick(&["", ", '[ .]'"])),
            4 => self.pick(&["$v", "$k", "('x', 'y', '1', '2')", "'x'"]).into(),
            5 => format!("xs:string({nodes})"),
            6 => format!("({} || {})", self.later_text(below), self.later_number(below)),
            7 => format!("replace({}, '(x| )+', '$1')", self.later_text(below)),
            8 => format!("string-join({}, ' ')", self.later_text(below)),
            _ => format!("(if ({}) then {} else 'x')", self.later_test(below), self.later_text(below)),
        }
    }
}
