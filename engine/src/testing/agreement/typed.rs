//! Events with every type, odd keys and messages inside strings, and the subscriptions that tell those apart: patterns,
//! selectors, topic filters and XPath.

use super::generate::{COMPARISONS, Generator};

const KEYS: &[&str] = &["a", "a", "a", "b", "b", "b", "c", "a.b", "item"];
const SCALARS: &[&str] = &["1", "2", "2.0", "\"1\"", "\"x\"", "\"xy\"", "\"Xy\"", "\"\"", "\"true\"", "true", "null"];
const TYPES: &[&str] = &["object", "array", "string", "string", "number", "number", "boolean", "null", ""];

impl Generator {
    fn several(&mut self, counts: std::ops::Range<u32>, separator: &str, one: impl Fn(&mut Self) -> String) -> String {
        (0..self.rng().u32(counts)).map(|_| one(self)).collect::<Vec<_>>().join(separator)
    }

    pub(super) fn event(&mut self, depth: u32) -> String {
        // Most events are flat as they stand.
        let keys = if self.one_in(3) { self.several(1..5, " ", |this| this.pick(KEYS).into()) } else { "a b c".into() };
        let members: Vec<_> = keys.split(' ').map(|key| format!("\"{key}\":{}", self.event_value(depth))).collect();
        format!("{{{}}}", members.join(","))
    }

    fn event_value(&mut self, depth: u32) -> String {
        match self.rng().u32(..if depth == 0 { 1 } else { 12 }) {
            1..4 => self.event(depth - 1),
            4 | 5 => format!("[{}]", self.several(0..4, ",", |this| this.event_value(depth - 1))),
            6 | 7 => serde_json::Value::from(self.event(depth - 1)).to_string(),
            8 => serde_json::Value::from(self.xml_message(4)).to_string(),
            _ => self.pick(SCALARS).into(),
        }
    }

    pub(super) fn typed_value(&mut self) -> String {
        self.pick(&["1", "2", "3", "x", "xy", "", "true", "x/y", "x/y/x", "x/", "$x/y", "x.y", "x.y.x"]).into()
    }

    pub(super) fn typed_subscription(&mut self) -> String {
        match self.rng().u32(..8) {
            0..3 => self.pattern(2),
            3 => format!("selector: {}", self.selector(2)),
            4 if self.one_in(2) => format!("flattened({})", self.typed_test(1, "/")),
            _ => self.typed_test(2, "/"),
        }
    }

    pub(crate) fn pattern(&mut self, depth: u32) -> String {
        let member = |this: &mut Self| match this.rng().u32(..if depth == 0 { 1 } else { 8 }) {
            1..3 => format!("\"{}\":{}", this.pick(KEYS), this.pattern(depth - 1)),
            3 => format!("\"$or\":[{}]", this.several(2..4, ",", |this| this.pattern(depth - 1))),
            _ => format!("\"{}\":[{}]", this.pick(KEYS), this.several(1..3, ",", Self::pattern_value)),
        };
        format!("{{{}}}", self.several(1..3, ",", member))
    }

    fn pattern_value(&mut self) -> String {
        let operators = [
            r#"{"prefix":"x"}"#,
            r#"{"suffix":{"equals-ignore-case":"Y"}}"#,
            r#"{"equals-ignore-case":"XY"}"#,
            r#"{"wildcard":"x*y"}"#,
            r#"{"exists":true}"#,
            r#"{"exists":false}"#,
            r#"{"numeric":[">",1]}"#,
            r#"{"numeric":[">",0,"<",2]}"#,
            r#"{"anything-but":["x","1"]}"#,
            r#"{"anything-but":2}"#,
            r#"{"anything-but":{"prefix":"t"}}"#,
        ];
        let choices = if self.one_in(2) { &operators } else { SCALARS };
        self.pick(choices).into()
    }

    pub(crate) fn selector(&mut self, depth: u32) -> String {
        let (name, value, not) = (self.pick(&["a", "k"]), self.value(), self.pick(&["", "", "NOT"]));
        match self.rng().u32(..if depth == 0 { 7 } else { 12 }) {
            0 => format!("{name} {} '{value}'", self.pick(&["=", "<>"])),
            1 => {
                format!("{name} {} {}", self.pick(&["=", "<>", "<", ">="]), self.pick(&["1", "2", "a", "k + 1", "-a"]))
            }
            2 => format!("{name} {not} IN ('{value}', 'x', '1')"),
            3 => format!("{name} {not} BETWEEN 1 AND {}", self.pick(&["1", "2", "k"])),
            4 => format!("{name} {not} LIKE '{}'", self.pick(&["x%", "%y", "x_", "_", "%/_%", "x%x", "_/%", "%"])),
            5 => format!("{name} IS {not} NULL"),
            6 => self.pick(&["a", "k = FALSE", "XPATH '/a = ''x'''", "TRUE"]).into(),
            7 => format!("NOT ({})", self.selector(depth - 1)),
            _ => {
                let operator = self.pick(&["AND", "AND", "OR", "OR", "="]);
                format!("({}) {operator} ({})", self.selector(depth - 1), self.selector(depth - 1))
            }
        }
    }

    /// `start` is what a path starts with.
    fn typed_test(&mut self, depth: u32, start: &'static str) -> String {
        let (path, comparison) = (self.typed_path(depth, start), self.pick(COMPARISONS));
        match self.rng().u32(..if depth == 0 { 10 } else { 15 }) {
            0 | 1 => format!("{path} {} '{}'", self.pick(&["=", "=", "!="]), self.value()),
            2 => format!("{path} {comparison} {}", self.pick(&["1", "2", "/a", "parse-json(/b)/a"])),
            3 => format!("json-type({path}) = '{}'", self.pick(TYPES)),
            4 => format!("{}({path}, 'x')", self.pick(&["starts-with", "contains"])),
            5 => format!(
                "{}({path}) {comparison} {}",
                self.pick(&["count", "sum", "number", "string-length"]),
                self.pick(&["0", "1", "2"])
            ),
            6 => {
                let filter = self.pick(&["x/+", "x/#", "#", "+/y", "+/+/x", "x/y", "+", "x/y/#", "$x/#", "x/"]);
                format!("topic-matches({}, '{filter}')", self.pick(&["$a", "$k", "/a"]))
            }
            7 => format!("subject-matches($k, '{}')", self.pick(&["x.*", "x.>", ">", "*.y.*", "x"])),
            8 => format!("({path} | {}){} = 'x'", self.typed_path(0, start), self.pick(&["", "[1]", "[last()]", "/a"])),
            9 => path,
            10 | 11 => format!("not({})", self.typed_test(depth - 1, start)),
            _ => {
                let operator = self.pick(&["and", "and", "or"]);
                format!("({} {operator} {})", self.typed_test(depth - 1, start), self.typed_test(depth - 1, start))
            }
        }
    }

    fn typed_path(&mut self, depth: u32, start: &'static str) -> String {
        let step = |this: &mut Self| {
            let name = this.pick(&["a", "a", "b", "b", "c", "*", "?'a.b'", "?b", "item", ".//a", "..", "@k", "text()"]);
            match this.rng().u32(..if depth == 0 { 12 } else { 15 }) {
                0 | 1 => format!("{name}[json-type() = '{}']", this.pick(TYPES)),
                2 => format!("{name}[. != 'x' and json-type(.) = '{}']", this.pick(TYPES)),
                3 => format!("{name}[{}]", this.pick(&["1", ". > 0 and . < 2", ". >= 2 and . <= 3", "/a", "$k"])),
                4 if this.one_in(3) => format!("{name}[{}]", this.pick(&["flattened(a)", "approximately(a, 1)"])),
                12.. => format!("{name}[{}]", this.typed_test(depth - 1, "")),
                _ => name.into(),
            }
        };
        let path = format!("{start}{}", self.several(1..3, "/", step));
        let function = self.pick(&["parse-json", "parse-json", "parse-xml"]);
        match self.rng().u32(..12) {
            0..3 => format!("{function}({path})/{}", self.several(1..3, "/", step)),
            3 if depth > 0 => format!("{function}({path})[{}]", self.typed_test(depth - 1, "")),
            4 if depth > 0 => format!("{function}({})/{}", self.typed_path(depth - 1, start), step(self)),
            5 if self.one_in(3) => format!("parse-json(concat('[1', {path}, ']'))/item"),
            _ => path,
        }
    }
}
