//! The wildcards of MQTT's topic filters and of NATS's subjects.
//!
//! A topic is *masked* by a filter: each level that a wildcard takes becomes that wildcard. It matches if it then equals
//! the filter. Masking reads only where the wildcards stand, which is the filter's *shape*. So `a/+/c` and `d/+/e` both
//! have the shape `x/+/x`, which turns the topic `a/b/c` into `a/+/c`, and one look-up serves all filters of that shape.

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wildcards {
    Mqtt,
    Nats,
}

impl Wildcards {
    /// The separator, the wildcard for one level, and that for all the rest.
    fn signs(self) -> (char, &'static str, &'static str) {
        match self {
            Self::Mqtt => ('/', "+", "#"),
            Self::Nats => ('.', "*", ">"),
        }
    }

    /// The shape of a filter, or why a broker would refuse it.
    pub(crate) fn shape(self, filter: &str) -> Result<String, &'static str> {
        let ((separator, one, rest), mut shape) = (self.signs(), String::new());
        let mut levels = filter.split(separator).peekable();
        while let Some(level) = levels.next() {
            let is_wildcard = level == one || level == rest;
            match self {
                _ if filter.is_empty() => return Err("it is empty"),
                Self::Mqtt if level == rest && levels.peek().is_some() => return Err("`#` must come last"),
                Self::Nats if level == rest && levels.peek().is_some() => return Err("`>` must come last"),
                Self::Mqtt if !is_wildcard && level.contains(['+', '#']) => {
                    return Err("`+` and `#` must fill a whole level, as in 'a/+/#'");
                }
                Self::Nats if level.is_empty() || level.contains(char::is_whitespace) => {
                    return Err("a token cannot be empty or have white space in it");
                }
                _ => shape.push_str(if is_wildcard { level } else { "x" }),
            }
            shape.extend(levels.peek().map(|_| separator));
        }
        Ok(shape)
    }

    /// Appends `topic` as a filter of this shape masks it, unless no such filter matches it. That takes no more bytes
    /// than the two have together.
    pub(crate) fn mask(self, topic: &str, shape: &str, out: &mut String) {
        let ((separator, one, rest), start) = (self.signs(), out.len());
        // Levels are short, and a search for bytes starts sooner than one for a character.
        let is_separator = |byte: &u8| char::from(*byte) == separator;
        // MQTT keeps a broker's own topics, such as `$SYS`, from a wildcard at the start.
        if topic.is_empty() || self == Self::Mqtt && topic.starts_with('$') && !shape.starts_with('x') {
            return;
        }
        let (mut levels, mut at) = (topic.as_bytes().split(is_separator), 0);
        for wanted in shape.bytes().step_by(2) {
            match levels.next() {
                // `a/#` takes `a` itself, and `a.>` does not.
                level if wanted == rest.as_bytes()[0] && (level.is_some() || self == Self::Mqtt) => {
                    return out.push_str(rest);
                }
                Some(level) => {
                    out.push_str(if wanted == b'x' { &topic[at..at + level.len()] } else { one });
                    at += level.len() + 1;
                }
                None => return out.truncate(start),
            }
            out.push(separator);
        }
        out.truncate(if levels.next().is_some() { start } else { out.len() - 1 });
    }

    /// What each topic that matches starts with, or None if the filter has no wildcard.
    pub(crate) fn prefix<'f>(self, filter: &'f str, shape: &str) -> Option<&'f str> {
        let (separator, ..) = self.signs();
        let literal = shape.split(separator).position(|level| level != "x")?;
        let with_separators: usize = filter.split(separator).take(literal).map(|level| level.len() + 1).sum();
        Some(&filter[..with_separators.saturating_sub(1)])
    }
}
