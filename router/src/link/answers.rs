//! What the router upstream has found out about a message, so that the site below need not match it again.
//!
//! A line of a site is *tagged* if it stands for one group of identical subscriptions, and for nothing else. Say that
//! alice and bob have both subscribed to `/a[b > 1]`, at the revisions 7 and 9 of their site's bucket. Its line has the
//! tag (9, c), where c is a checksum of the expression and of both subscribers. If a message matches this line and no
//! untagged one, then its answers are (\[9\], c), and it is for just alice and bob.
//!
//! If carol joins them, or bob leaves, the group gets another tag. The answers that are on their way are then *stale*:
//! they name a revision that the site no longer knows, or have the wrong checksum.

use std::collections::BTreeSet;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

/// The header of a link's copy that holds its answers.
pub(crate) const ANSWERS: &str = "Xsieve-Answers";

/// What a tagged line has beside its expression.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Tag {
    pub(super) revision: u64,
    pub(super) checksum: u32,
    /// The site's [`terms`](crate::site::presence::Status::terms). A router with others gives no answers.
    pub(crate) terms: String,
}

impl Tag {
    /// The name of its line in the engine upstream, such as `hop=paris.4 9 5d1e8a3c results`. The tag is kept there
    /// since a match gives names as they were at that moment, whatever has changed since.
    pub(crate) fn name(&self, key: &str, asks_results: bool) -> String {
        format!("{key} {:x} {:x}{}", self.revision, self.checksum, if asks_results { " results" } else { "" })
    }

    /// The revision and the checksum in such a name, and whether the line asks for results.
    pub(super) fn parse(name: &str) -> Option<(u64, u32, bool)> {
        let mut words = name.split(' ').skip(1);
        let (revision, checksum) = (u64::from_str_radix(words.next()?, 16), u32::from_str_radix(words.next()?, 16));
        Some((revision.ok()?, checksum.ok()?, words.next().is_some()))
    }
}

/// All the lines of a site that a message matches.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Answers {
    /// The sum of their checksums.
    #[serde(with = "postcard::fixint::le")]
    pub(super) checksum: u32,
    /// In ascending order.
    pub(super) revisions: Vec<u64>,
    /// If all of them ask for results, an array in JSON for each. The site then needs nothing else of the message.
    pub(super) results: Vec<String>,
}

impl Answers {
    /// It is base64, since a server may take the text `Nats-Msg-Id` anywhere in the headers for that header.
    pub(super) fn to_header(&self) -> String {
        BASE64_STANDARD.encode(postcard::to_stdvec(self).expect("numbers and strings can be encoded"))
    }

    pub(super) fn from_header(value: &str) -> Option<Self> {
        postcard::from_bytes(&BASE64_STANDARD.decode(value).ok()?).ok()
    }
}

/// A subscription of the site below, as the engine there knows it, with its revision in the bucket.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Member {
    pub(crate) revision: u64,
    pub(crate) id: u32,
    pub(crate) name: Box<str>,
    pub(crate) owner: u64,
}

/// By ascending revision.
pub(crate) type Members = BTreeSet<Arc<Member>>;

/// A group of subscriptions that answers say a message matches.
#[derive(Clone)]
pub(crate) struct Match {
    pub(crate) members: Arc<Members>,
    /// An array in JSON, if they ask for results.
    pub(crate) results: Option<Arc<str>>,
}

#[test]
fn version_1_of_answers_stays_as_it_is() {
    let answers = Answers::from_header("BAMCAQIJrAICAltdA1sxXQ==").unwrap();
    assert_eq!((answers.checksum, &answers.revisions[..]), (0x0102_0304, &[9, 300][..]));
    assert_eq!(answers.results, ["[]", "[1]"]);
    assert_eq!(answers.to_header(), "BAMCAQIJrAICAltdA1sxXQ==");
}
