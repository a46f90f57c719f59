//! Words for syntax errors, with the XPath spelling of what people bring from other languages.

use super::SubscriptionError;
use super::cursor::Cursor;
use super::error::shown;
use super::functions::SIGNATURES;

/// What may stand where an operator should, and the operator that was meant.
const OPERATORS: [(&str, &str); 18] = [
    ("==", "="),
    ("<>", "!="),
    ("&&", "and"),
    ("&lt;", "<"),
    ("&gt;", ">"),
    ("%", "mod"),
    ("\\", "/"),
    ("≠", "!="),
    ("≤", "<="),
    ("≥", ">="),
    ("and", "and"),
    ("or", "or"),
    ("eq", "eq"),
    ("ne", "ne"),
    ("lt", "lt"),
    ("le", "le"),
    ("gt", "gt"),
    ("ge", "ge"),
];

/// What XPath has after an operand and xsieve does not: how it starts, and what to say.
const LEFT_OUT: [(&str, &str); 5] = [
    ("instance", "`instance of` is not supported; to test a text, write `castable as`"),
    ("treat", "`treat as` is not supported; leave it out"),
    ("=>", "`=>` is not supported; write `f(a, b)` for `a => f(b)`, or `>=` to compare"),
    ("#", "a reference to a function is not supported; call the function"),
    ("{", "maps and arrays are not supported, but for a `! map{...}` that ends the subscription"),
];

impl Cursor<'_> {
    #[cold]
    pub(super) fn error(&self, offset: usize, cause: impl Into<String>) -> SubscriptionError {
        SubscriptionError::at(self.text, offset, cause)
    }

    #[cold]
    pub(super) fn unclosed(&self, open: usize, close: u8) -> SubscriptionError {
        let (opening, closing) = (char::from(self.text.as_bytes()[open]), char::from(close));
        self.error(open, format!("this `{opening}` is never closed; add `{closing}`"))
    }

    #[cold]
    pub(super) fn unclosed_comment(&self) -> SubscriptionError {
        self.error(self.offset, "this comment is never closed; add `:)`")
    }

    #[cold]
    pub(super) fn expected(&self, wanted: &str) -> SubscriptionError {
        if self.rest().starts_with("(:") {
            return self.unclosed_comment();
        }
        let token = self.token();
        let Some(first) = token.chars().next() else {
            return self.error(self.offset, format!("expected {wanted}, but the expression ends"));
        };
        let advice = match first {
            '‘' | '’' | '“' | '”' | '„' | '`' | '´' => "; write a straight quote, ' or \"",
            '!' => "; to negate, write `not(...)`",
            _ => "",
        };
        let found = match first {
            _ if first.is_control() || first.is_whitespace() => format!("the character U+{:04X}", u32::from(first)),
            _ => format!("`{}`", shown(token)),
        };
        self.error(self.offset, format!("expected {wanted}, found {found}{advice}"))
    }

    /// For what follows a whole operand and cannot.
    #[cold]
    pub(super) fn expected_operator(&self, wanted: &str) -> SubscriptionError {
        if self.at_map() {
            return self.error(self.offset, "a map can only end the subscription, outside all brackets");
        }
        let token = self.token();
        let is_here = |wrong: &str| match self.at_name() {
            true => token.eq_ignore_ascii_case(wrong),
            false => self.rest().starts_with(wrong),
        };
        if let Some(&(_, cause)) = LEFT_OUT.iter().find(|(start, _)| is_here(start)) {
            return self.error(self.offset, cause);
        }
        match OPERATORS.iter().find(|(wrong, _)| is_here(wrong)) {
            Some((wrong, right)) => {
                let written = &self.rest()[..wrong.len()];
                self.error(self.offset, format!("`{written}` is not an operator; write `{right}`"))
            }
            None if ["LIKE", "BETWEEN", "IN", "IS"].iter().any(|word| token.eq_ignore_ascii_case(word)) => self
                .error(self.offset, format!("`{token}` is not an operator; a JMS selector starts with `selector: `")),
            None => self.expected(wanted),
        }
    }

    /// For a `$` at `start` that is the root of JSONPath.
    #[cold]
    pub(super) fn json_path(&self, start: usize) -> SubscriptionError {
        let (mut rest, mut path) = (*self, String::new());
        while rest.json_path_step(&mut path).is_some() {}
        let example = if path.is_empty() { "/order/state".into() } else { shown(&path) };
        self.error(
            start,
            format!("this is JSONPath; a path starts with `/` and joins its keys with `/`, as in {example}"),
        )
    }

    /// Reads `.key`, `..key`, `['key']`, `[*]` or `[0]`, and appends it as XPath.
    fn json_path_step(&mut self, path: &mut String) -> Option<()> {
        let rest = self.rest();
        let (step, after) = if let Some(dotted) = rest.strip_prefix('.') {
            let key = dotted.strip_prefix('.').unwrap_or(dotted);
            let end =
                key.find(|letter: char| !letter.is_alphanumeric() && !"_-*".contains(letter)).unwrap_or(key.len());
            let slashes = if key.len() < dotted.len() { "//" } else { "/" };
            (Some(format!("{slashes}{}", &key[..end])).filter(|_| end > 0)?, &key[end..])
        } else {
            let (inside, after) = rest.strip_prefix('[')?.split_once(']')?;
            let step = match inside.parse::<u32>() {
                Ok(index) => format!("[{}]", u64::from(index) + 1),
                _ if inside == "*" => String::new(),
                _ => inside.starts_with(['\'', '"']).then(|| format!("/?{inside}"))?,
            };
            (step, after)
        };
        path.push_str(&step);
        self.offset = self.text.len() - after.len();
        Some(())
    }

    /// The name or the one character that stands here.
    fn token(&self) -> &str {
        match { *self }.name() {
            "" => &self.rest()[..self.rest().chars().next().map_or(0, char::len_utf8)],
            name => name,
        }
    }
}

/// Says that `name` is no `kind`, and suggests the known name that it may be a slip for.
pub(super) fn unknown<'k>(kind: &str, name: &str, known: impl Iterator<Item = &'k str> + Clone) -> String {
    slip(kind, name, known.clone()).unwrap_or_else(|| {
        format!("unknown {kind} `{}`; use one of {}", shown(name), known.collect::<Vec<_>>().join(", "))
    })
}

fn slip<'k>(kind: &str, name: &str, known: impl Iterator<Item = &'k str>) -> Option<String> {
    let name = shown(name);
    let plain = |name: &str| name.rsplit(':').next().unwrap_or_default().to_ascii_lowercase();
    let (distance, known) = known.map(|known| (strsim::osa_distance(&plain(&name), &plain(known)), known)).min()?;
    (distance <= (known.len() / 3).min(2)).then(|| format!("unknown {kind} `{name}`; did you mean `{known}`?"))
}

pub(super) fn unknown_function(name: &str) -> String {
    match name {
        "function" => "a function of your own is not supported; write its body in the place of each call".into(),
        "element" | "attribute" | "document-node" => no_node_test(name),
        _ => {
            let known = SIGNATURES.iter().map(|signature| signature.name);
            match name.split_once(':').filter(|(prefix, _)| !["fn", "xs", "math", "map", "array"].contains(prefix)) {
                Some((_, local)) if !known.clone().any(|known| known.rsplit(':').next() == Some(local)) => format!(
                    "the function `{}` is not supported; for a function of your own, write its body in the place of each call",
                    shown(name)
                ),
                _ => slip("function", name, known).unwrap_or_else(|| {
                    format!("the function `{}` is not supported; the manual lists the functions that are", shown(name))
                }),
            }
        }
    }
}

pub(super) fn no_node_test(name: &str) -> String {
    format!("`{}()` is no supported node test; write a name, `*`, `@*`, `text()` or `node()`", shown(name))
}
