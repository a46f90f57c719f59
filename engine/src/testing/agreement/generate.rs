//! Random subscriptions and messages, over so few names and values that they often meet.

use fastrand::Rng;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Style {
    Anything,
    Structure,
    Ranges,
    Strings,
    /// Long paths, with simple tests along the way.
    Spines,
    /// Anything, with many steps that lead up or sideways.
    Ordered,
    /// Anything, with the functions and properties that XPath 1.0 lacks.
    Extended,
    Approximate,
    /// Long detection rules: elements that an attribute tells apart, each with a list of strings.
    Rules,
    /// Arithmetic and functions of any depth, on numbers that are close together.
    Computed,
    /// JSON's types and keys, messages inside strings, and the other languages.
    Typed,
    /// The forms of XPath 2.0.
    Sequences,
}

impl Style {
    pub(crate) const ALL: [Self; 12] = [
        Self::Anything,
        Self::Structure,
        Self::Ranges,
        Self::Strings,
        Self::Spines,
        Self::Ordered,
        Self::Extended,
        Self::Approximate,
        Self::Rules,
        Self::Computed,
        Self::Typed,
        Self::Sequences,
    ];
}

#[derive(Clone)]
pub(crate) struct Generator {
    rng: Rng,
    /// Each of these bytes decides one choice, until they run out.
    script: std::vec::IntoIter<u8>,
    pub(crate) style: Style,
    /// A bit for each of the next values, in a ring, that is drawn from `other_values` instead.
    varied: u8,
    other_values: Rng,
}

const VALUES: &[&str] = &["", "x", "y", "xy", "xyx", " x  y ", "x y", "1", "2", "3", "2.0", "-0", "1e999", "0", " 2 "];
pub(super) const COMPARISONS: &[&str] = &["=", "=", "=", "!=", "<", "<=", ">", ">="];

impl Generator {
    pub(crate) fn new(seed: u64, style: Style) -> Self {
        Self { rng: Rng::with_seed(seed), style, ..Self::following(&[]) }
    }

    pub(crate) fn following(script: &[u8]) -> Self {
        let (rng, script) = (Rng::with_seed(0), Vec::from(script).into_iter());
        Self { other_values: rng.clone(), rng, script, style: Style::Anything, varied: 0 }
    }

    /// Writes what this one writes next, but for the values that the bits of `varied` choose.
    pub(crate) fn variant(&self, seed: u64, varied: u8) -> Self {
        Self { other_values: Rng::with_seed(seed), varied, ..self.clone() }
    }

    pub(crate) fn has_script_left(&self) -> bool {
        self.script.len() > 0
    }

    /// The source of the next choice.
    pub(crate) fn rng(&mut self) -> &mut Rng {
        if let Some(byte) = self.script.next() {
            self.rng.seed(byte.into());
        }
        &mut self.rng
    }

    pub(super) fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.rng().usize(..choices.len())]
    }

    pub(super) fn one_in(&mut self, count: u32) -> bool {
        self.rng().u32(..count) == 0
    }

    fn letters(&mut self, longest: usize) -> String {
        (0..self.rng().usize(1..=longest)).map(|_| self.pick(&["x", "y", "x", "y", "x", "é"])).collect()
    }

    pub(super) fn value(&mut self) -> String {
        let own = self.own_value();
        self.varied = self.varied.rotate_right(1);
        if self.varied & 1 == 0 { own } else { Self::new(self.other_values.u64(..), self.style).own_value() }
    }

    fn own_value(&mut self) -> String {
        match (self.style, self.one_in(8)) {
            (Style::Ranges, false) => (f64::from(self.rng().i32(-8..24)) / 2.0).to_string(),
            (Style::Computed, _) => self.computed_value(),
            (Style::Typed, _) => self.typed_value(),
            (Style::Sequences, _) => self.sequence_value(),
            (Style::Extended, _) => self.extended_value(),
            (Style::Strings, _) => {
                let longest = if self.one_in(10) { 700 } else { 20 };
                self.letters(longest)
            }
            (Style::Rules, false) => self.pick(&["x", "y", "X", "xy", "Yx", "xyXY", "yyxÉ", "éx y"]).into(),
            _ => self.pick(VALUES).into(),
        }
    }

    pub(crate) fn message(&mut self, largest: usize) -> String {
        let size = self.rng().usize(1..=largest);
        match self.one_in(5) {
            false if self.style == Style::Typed => self.event(size.ilog2().min(3)),
            true if self.style == Style::Sequences => self.event(2),
            true if self.style != Style::Typed => self.json(size),
            _ => self.xml_message(size),
        }
    }

    pub(crate) fn xml_message(&mut self, elements: usize) -> String {
        self.xml(elements, " xmlns:q='urn:p' xmlns:z='urn:z'")
    }

    /// Sizes of children that add up to `total`.
    fn shares(&mut self, mut total: usize) -> Vec<usize> {
        let mut shares = Vec::new();
        while total > 0 {
            let most = if self.one_in(3) { total } else { total.div_ceil(3) };
            shares.push(self.rng().usize(1..=most));
            total -= shares[shares.len() - 1];
        }
        shares
    }

    fn xml(&mut self, size: usize, declarations: &str) -> String {
        let name = self.pick(&["a", "a", "a", "b", "b", "b", "c", "c", "d", "q:a", "z:a", "q:b"]);
        let mut text = format!("<{name}{declarations}");
        for attribute in ["k", "l", "q:k"] {
            if self.one_in(3) {
                text += &format!(" {attribute}='{}'", self.value());
            }
        }
        text += ">";
        for share in self.shares(size - 1) {
            if self.one_in(8) {
                text += &self.value();
            }
            if self.one_in(24) {
                text += "<![CDATA[]]>";
            }
            text += &self.xml(share, "");
        }
        if size == 1 || self.one_in(8) {
            text += &self.value();
        }
        if self.one_in(10) {
            text += self.pick(&["<!--x-->y", "<![CDATA[x]]>", "<![CDATA[]]>", "&#120;", "<?a x?>"]);
        }
        text + &format!("</{name}>")
    }

    fn json(&mut self, size: usize) -> String {
        let member = |this: &mut Self, share: usize| {
            let value = if share == 1 { format!("\"{}\"", this.value()) } else { this.json(share - 1) };
            let value = if this.one_in(4) {
                format!("[{value},{}]", this.pick(&["1", "2.50", "null", "\"x\""]))
            } else {
                value
            };
            format!("\"{}\":{value}", this.pick(&["a", "a", "b", "b", "c", "q:a"]))
        };
        format!("{{{}}}", self.shares(size).into_iter().map(|share| member(self, share)).collect::<Vec<_>>().join(","))
    }

    pub(crate) fn subscription(&mut self) -> String {
        match self.style {
            Style::Ranges => self.ranges(),
            Style::Spines => self.spine(),
            Style::Approximate => self.approximate(),
            Style::Rules => self.rule(),
            Style::Computed => self.computed_subscription(),
            Style::Typed => self.typed_subscription(),
            Style::Sequences => self.sequence_subscription(),
            Style::Strings => {
                let (function, target) = (
                    self.pick(&["contains", "contains", "starts-with", "ends-with"]),
                    self.pick(&[".", ".", "@k", "a"]),
                );
                let (name, needle) = (self.pick(&["a", "*"]), self.letters(12));
                let more =
                    if self.one_in(4) { format!(" and contains(., '{}')", self.letters(6)) } else { String::new() };
                format!("//{name}[{function}({target}, '{needle}'){more}]")
            }
            _ => self.condition(3, true),
        }
    }

    fn rule(&mut self) -> String {
        let predicates = |this: &mut Self| {
            let subject =
                this.pick(&[".", ".", "lower-case(.)", "lower-case(.)", "upper-case(.)", "@l", "text()", "a"]);
            let count = if this.one_in(3) { 1 } else { this.rng().u32(1..7) };
            let strings: Vec<_> = (0..count)
                .map(|_| match (this.pick(&["=", "contains", "starts-with", "ends-with"]), this.letters(4)) {
                    ("=", string) => format!("{subject}='{string}'"),
                    (function, string) => format!("{function}({subject}, '{string}')"),
                })
                .collect();
            let key =
                this.pick(&["[@k='x']", "[@k='x']", "[@k='y']", "[@*='x']", "[@*:k='y']", "[@k='x'][@l='y']", ""]);
            format!("{key}[{}]", strings.join(" or "))
        };
        let selection = |this: &mut Self| {
            if this.one_in(4) {
                let (path, first, second) = (this.pick(&["//*", "/*", "//a"]), predicates(this), predicates(this));
                return format!("{path}[a{first} {} b{second}]", this.pick(&["or", "or", "or", "and"]));
            }
            let path = this.pick(&["//a", "//a", "/*/b", "//*", "/a/*/a"]);
            format!("{path}{}{}", predicates(this), this.pick(&["", "", "", "", "/b", "/@l"]))
        };
        let mut text = selection(self);
        for _ in 0..self.rng().u32(..3) {
            let (operator, negation) = (self.pick(&["and", "and", "and", "or"]), self.pick(&["", "", "not"]));
            text += &format!(" {operator} {negation}({})", selection(self));
        }
        text
    }

    fn spine(&mut self) -> String {
        let step = |this: &mut Self| {
            let test = match this.one_in(3) {
                true => {
                    this.pick(&["[@k]", "[@k>0]", "[@l<2]", "[b>=1]", "[not(c)]", "[1]", "[last()]", "[a or @l='x']"])
                }
                false => "",
            };
            [this.pick(&["/", "/", "//"]), this.pick(&["a", "b", "*", "*", "*:a"]), test].concat()
        };
        let steps: String = (0..self.rng().u32(3..7)).map(|_| step(self)).collect();
        steps
            + self.pick(&["='x'", "=2", ">1", "/@k", "/@*='1'", "/text()", "[starts-with(., 'x')]", "[a='y' or @k<1]"])
    }

    fn ranges(&mut self) -> String {
        let (start, views) = [
            ("//a", ["@k", "@l", ".//*[1]"]),
            ("//*", [".", ".", "."]),
            ("//*[@k='1']", ["b", "b", ".//a"]),
            ("/*[a]", ["b/@k", "c", "*[@l]/@k"]),
            ("//b[not(c)]", ["@*", "a", "count(*)"]),
        ][self.rng().usize(..5)];
        let tests: Vec<_> = (0..[1, 1, 2, 3, 4][self.rng().usize(..5)])
            .map(|number| format!("{} {} {}", views[number % 3], self.pick(&COMPARISONS[4..]), self.rng().i32(-4..12)))
            .collect();
        format!(
            "{start}[{}]{}",
            tests.join(if self.one_in(10) { " or " } else { " and " }),
            self.pick(&["", "", "", "", "/a", "[..]"])
        )
    }

    fn condition(&mut self, depth: u32, is_top: bool) -> String {
        let is_structure = self.style == Style::Structure;
        match self.rng().u32(..if depth == 0 { 1 } else { 12 }) {
            1 | 2 => format!("{} and {}", self.condition(depth - 1, is_top), self.condition(depth - 1, is_top)),
            3 if !is_structure => {
                format!("({} or {})", self.condition(depth - 1, is_top), self.condition(depth - 1, is_top))
            }
            4 => format!("not({})", self.condition(depth - 1, is_top)),
            _ if is_structure => self.path(depth, is_top),
            0 | 5..10 if self.style == Style::Extended => {
                let path = self.path(depth.min(1), is_top);
                self.extended_test(path)
            }
            _ => self.test(depth, is_top),
        }
    }

    fn test(&mut self, depth: u32, is_top: bool) -> String {
        let (path, value, comparison, number) = (
            self.path(depth, is_top),
            self.value(),
            self.pick(COMPARISONS),
            self.pick(&["0", "1", "2", "1.5", "-1", "3"]),
        );
        match self.rng().u32(..26) {
            0..5 => format!("{path} {} '{value}'", self.pick(&COMPARISONS[..4])),
            5..8 => format!("{path} {comparison} {number}"),
            8 => format!("{number} {comparison} {path}"),
            9..12 => format!("{}({path}, '{value}')", self.pick(&["contains", "starts-with"])),
            12 | 13 => format!(
                "{}({path}) {} '{value}'",
                self.pick(&["normalize-space", "string"]),
                self.pick(&COMPARISONS[2..4])
            ),
            14..17 => format!(
                "{}({path}) {comparison} {number}",
                self.pick(&["count", "count", "count", "number", "string", "string-length"])
            ),
            17 => format!("{path} {comparison} {}", self.path(0, is_top)),
            18 => format!("({path} | {}){} = '{value}'", self.path(0, is_top), self.pick(&["", "[1]", "/a", "[@k]"])),
            19 => format!("{}() = '{}'", self.pick(&["name", "local-name"]), self.pick(&["a", "b", "q:a", ""])),
            20 => self
                .pick(&["true()", "false()", "1 = 1", "'x'", ". = '2'", ". > '1'", ". != 1e999", "a = (1 = 2)"])
                .into(),
            _ => path,
        }
    }

    fn path(&mut self, depth: u32, is_top: bool) -> String {
        let is_structure = self.style == Style::Structure;
        let mut path = String::from(match is_top {
            true => self.pick(&["/", "//", "//", ""]),
            false if !is_structure && self.one_in(15) => self.pick(&["//", "/"]),
            false => self.pick(&["", "", "", ".//"]),
        });
        let steps = self.rng().u32(1..=1 + depth);
        for step in 1..=steps {
            path += match self.rng().u32(..if is_structure { 1 } else { 24 }) {
                1..8 if step == steps => {
                    self.pick(&["@k", "@k", "@l", "@*", "@p:k", "@*:k", "text()", "text()", ".", ".", "."])
                }
                9..13 if self.style == Style::Ordered => self.pick(&[
                    "..",
                    "..",
                    "parent::a",
                    "following-sibling::b",
                    "following-sibling::*",
                    "preceding-sibling::a",
                    "following::c",
                    "preceding::b",
                    "ancestor::a",
                    "ancestor-or-self::b",
                    "self::*",
                ]),
                8 => self.pick(&[
                    "..",
                    "node()",
                    "p:*",
                    "following-sibling::a",
                    "ancestor::b",
                    "self::a",
                    "descendant::a",
                    "descendant-or-self::b",
                ]),
                _ => self.pick(&["a", "a", "b", "b", "c", "*", "*", "*:a", "p:a"]),
            };
            if !is_structure && path.ends_with('*') && self.one_in(4) {
                path += self.pick(&["[name()='a']", "[name()='q:a']", "['k'=name()]", "[name()='q:k']"]);
            }
            if !is_structure && self.one_in(10) {
                path += self.pick(&["[1]", "[1]", "[2]", "[last()]", "[position() > 1]", "[position() = 2]"]);
            }
            while depth > 0 && self.one_in(3) {
                path += &format!("[{}]", self.condition(depth - 1, false));
            }
            if step < steps {
                path += self.pick(&["/", "/", "//"]);
            }
        }
        path
    }
}
