//! The subjects that routers use, and the rules for what may be put into them.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use async_nats::Subject;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

pub(crate) const TO: &str = "xsieve.to.";
pub(crate) const HOP: &str = "xsieve.hop.";
pub(crate) const DEAD: &str = "xsieve.dead.";
pub(crate) const ROUTER: &str = "xsieve.router.";
/// Starts the subject of each key in the bucket of subscriptions.
pub(crate) const KEY: &str = "$KV.xsieve.";
const ASK: &str = "xsieve.ask.";
pub(crate) const UNUSED: &str = "xsieve.unused.";
/// Goes before the subjects of an input's stream while the store is full.
pub(crate) const CLOSED: &str = "xsieve.unused.closed.";
/// Goes before the subjects of an input's stream while it is being retired.
pub(crate) const RETIRED: &str = "xsieve.unused.retired.";
/// These two are under `xsieve.unused`, which no input of any release can overlap. A random token ends each, so that
/// another site's streams never take them, even across a leaf link.
pub(crate) const BACKLOG: &str = "xsieve.unused.backlog.";
pub(crate) const LEDGER: &str = "xsieve.unused.ledger.";
pub(crate) const RESERVE: &str = "xsieve.unused.reserve";
/// Starts the name under which a downstream site subscribes. No ordinary name has an `=`.
pub(crate) const LINK: &str = "hop=";
/// What routers call themselves where subscribers put their names.
pub(crate) const ROLE: &str = "router=";

const MAX_NAME_BYTES: usize = 128;
const MAX_PARTITIONS: u32 = 256;

/// A subscriber, or a link to a site downstream. It is kept as the subject that its copies go under.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Recipient(Subject);

impl Recipient {
    /// The one that subscribes under this name, as `alice` or `hop=paris`.
    pub fn named(name: &str) -> Self {
        Self(name.strip_prefix(LINK).map_or_else(|| format!("{TO}{name}"), |site| format!("{HOP}{site}")).into())
    }

    /// The one that a stored copy with this subject is for.
    pub(crate) fn of_subject(subject: &str) -> Self {
        Self(subject.split('.').take(3).collect::<Vec<_>>().join(".").into())
    }

    pub(crate) fn subject(&self) -> &Subject {
        &self.0
    }

    pub(crate) fn is_link(&self) -> bool {
        self.0.starts_with(HOP)
    }

    /// The name without `hop=`.
    pub(crate) fn token(&self) -> &str {
        self.0.strip_prefix(TO).or_else(|| self.0.strip_prefix(HOP)).unwrap_or(&self.0)
    }

    /// Matches the subjects of all its copies.
    pub(crate) fn filter(&self) -> String {
        if self.is_link() { format!("{}.>", self.0) } else { self.0.to_string() }
    }
}

impl Hash for Recipient {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.as_str().hash(hasher);
    }
}

impl fmt::Display for Recipient {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}{}", if self.is_link() { LINK } else { "" }, self.token())
    }
}

/// Where `asker` puts a question to whoever listens under `token`. Permissions can fix the asker's name.
pub(crate) fn ask_subject(asker: &str, token: &str) -> String {
    format!("{ASK}{asker}.{token}")
}

/// Who has asked on such a subject.
pub(crate) fn asker_of(subject: &str) -> Option<&str> {
    subject.split('.').nth(2)
}

/// The input that a subject of an input's stream stands for, also while the stream is closed.
pub(crate) fn input_of(subject: &str) -> &str {
    subject.strip_prefix(CLOSED).or_else(|| subject.strip_prefix(RETIRED)).unwrap_or(subject)
}

/// Checks a name that becomes one token of a subject.
pub(crate) fn check_token(what: &str, name: &str) -> Result<()> {
    check(what, name, "-_", "ASCII letters, digits, - and _")
}

/// Checks the name of a subscriber or of a link.
pub(crate) fn check_recipient(name: &str) -> Result<()> {
    check_token("subscriber", name.strip_prefix(LINK).unwrap_or(name))
}

/// Checks the name of a subscription, which ends a key and is listed in a header.
pub(crate) fn check_name(name: &str) -> Result<()> {
    check("subscription", name, "-_/=.", "ASCII letters, digits, -, _, / and =, with single dots between them")
}

/// The recipient and the subscription's name in a key of the bucket.
pub(crate) fn split_key(key: &str) -> Result<(&str, &str)> {
    let (recipient, name) = key.split_once('.').unwrap_or((key, ""));
    check_recipient(recipient).and_then(|()| check_name(name)).map(|()| (recipient, name))
}

fn check(what: &str, name: &str, signs: &str, rule: &str) -> Result<()> {
    let allowed = |letter: char| letter.is_ascii_alphanumeric() || signs.contains(letter);
    if name.len() <= MAX_NAME_BYTES && name.chars().all(allowed) && !name.split('.').any(str::is_empty) {
        return Ok(());
    }
    let shown: String = name.chars().take(MAX_NAME_BYTES + 1).collect();
    Err(Error::new(format_args!("{shown:?} cannot name a {what}; use 1 to {MAX_NAME_BYTES} {rule}")))
}

/// Refuses inputs that are malformed, overlap, or would take in what routers and NATS itself publish.
pub(crate) fn check_inputs(inputs: &[String]) -> Result<()> {
    for (index, input) in inputs.iter().enumerate() {
        let is_word = |token: &str| !token.contains(|c: char| c.is_whitespace() || c.is_control() || "*>".contains(c));
        let mut tokens = input.strip_suffix(".>").unwrap_or(input).split('.');
        if input != ">" && !tokens.all(|token| token == "*" || !token.is_empty() && is_word(token)) {
            return Err(Error::new(format_args!("{input:?} is no subject; write one like alerts.> or orders.*.new")));
        }
        let own = [TO, HOP, DEAD, ROUTER, ASK, UNUSED, "_INBOX.*.", "$JS.*.", "$KV.*.", "$SYS.*."];
        if let Some(start) = own.iter().find(|start| overlap(input, &format!("{start}>"))) {
            return Err(Error::new(format_args!(
                "the input {input} overlaps {start}>, so the router would feed on its own output; \
                 start it with a word of its own, as in alerts.>"
            )));
        }
        if let Some(earlier) = inputs[..index].iter().find(|earlier| overlap(earlier, input)) {
            return Err(Error::new(format_args!("the inputs {earlier} and {input} overlap; keep one of them")));
        }
    }
    Ok(())
}

/// Whether some subject matches both patterns.
pub(crate) fn overlap(left: &str, right: &str) -> bool {
    compare(left, right, |left, right| left == ">" || right == ">", |left, right| left == "*" || right == "*")
}

/// Whether `wide` matches every subject that `narrow` does.
pub(crate) fn includes(wide: &str, narrow: &str) -> bool {
    compare(wide, narrow, |wide, _| wide == ">", |wide, narrow| wide == "*" && narrow != ">")
}

fn compare(left: &str, right: &str, rest_agrees: fn(&str, &str) -> bool, agree: fn(&str, &str) -> bool) -> bool {
    let (mut left, mut right) = (left.split('.'), right.split('.'));
    loop {
        match (left.next(), right.next()) {
            (Some(left), Some(right)) if rest_agrees(left, right) => return true,
            (Some(left), Some(right)) if left == right || agree(left, right) => {}
            ends => return ends == (None, None),
        }
    }
}

/// Eight hexadecimal digits that every router derives alike.
pub(crate) fn fingerprint(text: &str) -> String {
    format!("{:08x}", crc32fast::hash(text.as_bytes()))
}

/// A share of the subscribers, written `I/N`. `0/N` and `N/N` are the same share, so count from 0 or from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Partition {
    /// From 1.
    number: u32,
    count: u32,
}

impl Partition {
    pub(crate) fn count(self) -> u32 {
        self.count
    }

    pub(crate) fn is_first(self) -> bool {
        self.number == 1
    }

    pub(crate) fn all(self) -> impl Iterator<Item = Self> {
        (1..=self.count).map(move |number| Self { number, ..self })
    }

    pub(crate) fn has(self, subscriber: &str) -> bool {
        crc32fast::hash(subscriber.as_bytes()) % self.count + 1 == self.number
    }

    /// Its form in the names of consumers and links.
    pub(crate) fn token(self) -> String {
        format!("{}-of-{}", self.number, self.count)
    }
}

impl Default for Partition {
    fn default() -> Self {
        Self { number: 1, count: 1 }
    }
}

impl fmt::Display for Partition {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}/{}", self.number, self.count)
    }
}

impl FromStr for Partition {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once('/').map(|(number, count)| (number.trim().parse(), count.trim().parse())) {
            Some((Ok(number), Ok(count @ 1..=MAX_PARTITIONS))) if number <= count => {
                Ok(Self { number: if number == 0 { count } else { number }, count })
            }
            _ => Err(Error::new(format_args!("write I/N, as in 2/3, with I up to N and N up to {MAX_PARTITIONS}"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inputs_keep_clear_of_the_output() {
        let check = |inputs: &str| check_inputs(&inputs.split(',').map(String::from).collect::<Vec<_>>());
        for good in ["alerts.>", "*", "*.new", "xsieve.in.>", "a.*,a.*.>,a", "größe"] {
            assert!(check(good).is_ok(), "{good}");
        }
        for feeding in [">", "*.>", "xsieve.>", "*.to.alice", "xsieve.*.x", "xsieve.dead.malformed", "$KV.>", "*.*.*"] {
            assert!(check(feeding).unwrap_err().to_string().contains("its own output"), "{feeding}");
        }
        for bad in ["", "a..b", "a.", ".>", "a b", "a.>.b", "a*", "a\r\nPUB"] {
            assert!(check(bad).unwrap_err().to_string().contains("is no subject"), "{bad}");
        }
        assert!(check("a.>,*.b").unwrap_err().to_string().contains("a.> and *.b overlap"));
    }

    #[test]
    fn a_pattern_includes_only_narrower_ones() {
        for (wide, narrow) in [("a.>", "a.>"), ("a.>", "a.*.c"), ("*.b", "a.b"), ("a.*", "a.*")] {
            assert!(includes(wide, narrow), "{wide} {narrow}");
        }
        for (wide, narrow) in [("a.*", "a.>"), ("a.>", "a"), ("a.b", "a.*"), ("a", "a.b")] {
            assert!(!includes(wide, narrow), "{wide} {narrow}");
        }
    }

    #[test]
    fn partitions_count_from_0_or_1_and_keep_their_subscribers() {
        let partition = |text: &str| text.parse::<Partition>();
        assert_eq!(partition("0/3").unwrap(), partition("3/3").unwrap());
        ["4/3", "1/0", "1", "-1/2", "1/257"].iter().for_each(|text| assert!(partition(text).is_err(), "{text}"));
        // Routers of different versions must agree. The CRC-32 of this name is 0xCBF43926.
        let owners: Vec<_> = partition("1/7").unwrap().all().filter(|part| part.has("123456789")).collect();
        assert_eq!(owners, [Partition { number: 0xCBF4_3926_u32 % 7 + 1, count: 7 }]);
    }
}
