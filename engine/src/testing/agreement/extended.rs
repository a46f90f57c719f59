//! Random tests that go beyond XPath 1.0, and the values and properties that they are about.

use super::generate::{COMPARISONS, Generator, Style};

const VALUES: &[&str] = &[
    "",
    "x",
    "X",
    "x y",
    " X,  Y ",
    "xy",
    "yx",
    "Éx",
    "ßy",
    "ſ\u{212A}",
    "x's y",
    "2",
    "1E1",
    "2026-03-01",
    "2026-03-01T00:00:00Z",
    "2026-03-01T01:00:00+01:00",
    "2026-03-01T12:30:00.5",
    "2026-03-02T00:00:00Z",
    "1969-12-31",
    "10.0.0.1",
    "10.1.200.3",
    "138.0.0.1",
    "2001:db8::1",
    "::ffff:10.0.0.1",
];

impl Generator {
    /// One that may stand between single quotes or double ones.
    pub(super) fn extended_value(&mut self) -> String {
        self.pick(VALUES).replace('\'', "’")
    }

    pub(crate) fn properties(&mut self) -> Vec<(&'static str, String)> {
        let count = if matches!(self.style, Style::Extended | Style::Computed | Style::Typed | Style::Sequences) {
            self.rng().usize(..4)
        } else {
            0
        };
        (0..count).map(|_| (self.pick(&["a", "k", "k", "other"]), self.value())).collect()
    }

    pub(super) fn extended_test(&mut self, path: String) -> String {
        let path = if self.one_in(5) { self.pick(&["$a", "$k"]).into() } else { path };
        let text = match self.one_in(4) {
            true => format!("{}({path})", self.pick(&["lower-case", "upper-case", "normalize-space", "string"])),
            false => path.clone(),
        };
        let (value, other, comparison) = (self.value(), self.value(), self.pick(COMPARISONS));
        let equality = self.pick(&["=", "=", "!="]);
        match self.rng().u32(..12) {
            0 => format!("{}({text}, '{value}')", self.pick(&["ends-with", "starts-with", "contains"])),
            1 => {
                format!("{}({text}) {equality} '{value}'", self.pick(&["lower-case", "upper-case", "normalize-space"]))
            }
            2 => format!("{}({path})", self.pick(&["exists", "empty"])),
            3 => format!("{text} {equality} ('{value}', '{other}', 'x', 'y', 'z')"),
            4 => format!("{text} {comparison} (2, 10)"),
            5 | 6 => {
                let function = self.pick(&["xs:date", "xs:dateTime"]);
                let instant = self.pick(&["2026-03-01", "2026-03-01T12:30:00.5Z", "2026-03-02", "1970-01-01"]);
                format!("{function}({text}) {comparison} {function}('{instant}')")
            }
            7 => {
                format!("contains-word({text}, '{}')", self.pick(&["x", "Y", "x y", "éX", "ssy", "sk", "2026 03", "2"]))
            }
            8 => {
                let networks = [
                    "10.0.0.0/8",
                    "10.0.0.0/15",
                    "10.0.0.1/32",
                    "0.0.0.0/0",
                    "128.0.0.0/1",
                    "2001:db8::/33",
                    "2001:db8::1",
                    "::/1",
                    "::/0",
                ];
                format!("in-cidr({text}, '{}')", self.pick(&networks))
            }
            9 | 10 => {
                let patterns =
                    ["^x", "y$", "x.*y", "x|y", "^(xy|yx)$", "x?", "[xy]{2}", "éx", "sk", r"\d+-03", "^$", "^10|db8"];
                format!("matches({text}, '{}', '{}')", self.pick(&patterns), self.pick(&["", "i", "m"]))
            }
            _ => format!("{text} {equality} '{value}'"),
        }
    }
}
