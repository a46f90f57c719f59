//! What a site wants from upstream, as lines.
//!
//! Subscriptions with the same entry in the bucket form a *group*. A group either has a [tagged](super::answers) line
//! of its own, or goes into the site's summary, whose untagged lines each stand for any number of groups:
//!
//! | The groups | Have lines of their own |
//! |---|---|
//! | That ask for results | While there are few of them |
//! | All | While the summary has at least half as many lines as groups |
//!
//! So `/a=1`, `/a=2` and `/a=3` become the one untagged line `/a=(1,2,3)`, while `/a`, `/b` and `/c` each get a tag.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use slab::Slab;
use xsieve::Summary;

use crate::link::answers::{Answers, Match, Member, Members, Tag};
use crate::matching::results::fit_results;
use crate::settings::LinkFormat;
use crate::subscriptions::bucket::{self, Entry};

/// Past this many groups that ask for results, their lines would burden the routers upstream.
const MAX_RESULT_GROUPS: usize = 10_000;

struct Group {
    /// Its subscriptions' entry, as it is stored.
    entry: Bytes,
    asks_results: bool,
    /// The last one's revision is that of the tag.
    members: Arc<Members>,
    checksum: u32,
    /// Its tagged line, once that has been written.
    line: Option<Bytes>,
}

pub(crate) struct Interests {
    terms: String,
    /// Each has its place here as its id in the summary.
    groups: Slab<Group>,
    by_entry: HashMap<Bytes, usize>,
    by_revision: HashMap<u64, usize>,
    /// Each subscription with its group, by its id in the engine.
    places: HashMap<u32, (usize, Arc<Member>)>,
    result_groups: usize,
    summary: Summary,
    /// The summary's lines by its own keys, as they are stored, each with whether it may read a header.
    untagged: HashMap<u64, (Bytes, bool)>,
    /// Whether the groups that ask for results are tagged, and left out of the summary.
    tags_results: bool,
    /// Whether the other groups are tagged too. The summary is then kept only to tell when that should end.
    tags_all: bool,
    /// Whether a tag has changed since the last [`refresh`](Self::refresh).
    has_new_tag: bool,
}

impl Interests {
    pub(crate) fn new(summary: Summary, terms: String) -> Self {
        let (groups, by_entry, by_revision, places, untagged) = Default::default();
        let (result_groups, tags_results, tags_all, has_new_tag) = Default::default();
        Self {
            terms,
            groups,
            by_entry,
            by_revision,
            places,
            result_groups,
            summary,
            untagged,
            tags_results,
            tags_all,
            has_new_tag,
        }
    }

    /// Takes a subscription that the engine has taken.
    pub(crate) fn add(&mut self, entry: &Entry, member: Member) {
        // A site further down must be able to fall back on the whole message, so this site needs that for it.
        let asks_results = entry.results && entry.tag.is_none();
        let stored = bucket::encode(&entry.xpath, &entry.namespaces, asks_results, None);
        let place = self.by_entry.get(&stored).copied().unwrap_or_else(|| {
            let (members, checksum) = (Arc::default(), crc32fast::hash(&stored));
            let place =
                self.groups.insert(Group { entry: stored.clone(), asks_results, members, checksum, line: None });
            self.by_entry.insert(stored, place);
            self.result_groups += usize::from(asks_results);
            if !(asks_results && self.tags_results) {
                summarise(&mut self.summary, place, entry);
            }
            place
        });
        let member = Arc::new(member);
        self.places.insert(member.id, (place, Arc::clone(&member)));
        self.change(place, checksum(&member), |members| members.insert(member));
    }

    /// Forgets the subscription that had this id.
    pub(crate) fn remove(&mut self, id: u32) {
        let Some((place, member)) = self.places.remove(&id) else { return };
        self.change(place, checksum(&member).wrapping_neg(), |members| members.remove(&member));
        if self.groups[place].members.is_empty() {
            let group = self.groups.remove(place);
            self.by_entry.remove(&group.entry);
            self.result_groups -= usize::from(group.asks_results);
            self.summary.remove(place as u32);
        }
    }

    /// Gives a group the tag of its new members. `edit` changes those, which adds `summand` to the checksum.
    fn change(&mut self, place: usize, summand: u32, edit: impl FnOnce(&mut Members) -> bool) {
        let group = &mut self.groups[place];
        group.members.last().and_then(|newest| self.by_revision.remove(&newest.revision));
        edit(Arc::make_mut(&mut group.members));
        group.checksum = group.checksum.wrapping_add(summand);
        self.by_revision.extend(group.members.last().map(|newest| (newest.revision, place)));
        group.line = None;
        self.has_new_tag |= self.tags_all || group.asks_results && self.tags_results;
    }

    /// Chooses which groups are tagged, within what `format` allows. Returns whether the lines have changed.
    pub(super) fn refresh(&mut self, format: LinkFormat) -> bool {
        // What is tagged stays so up to a third past the limit, since a change of mind rewrites many lines.
        let limit = |is_tagged: bool, usual: usize| if is_tagged { usual + usual / 3 } else { usual };
        let before = (self.tags_results, self.tags_all);
        self.tags_results = format >= LinkFormat::Results && self.result_groups <= limit(before.0, MAX_RESULT_GROUPS);
        if self.tags_results != before.0 {
            for (place, group) in self.groups.iter().filter(|(_, group)| group.asks_results) {
                match self.tags_results {
                    true => _ = self.summary.remove(place as u32),
                    false => summarise(&mut self.summary, place, &group.entry()),
                }
            }
        }
        let changes = self.summary.take_changes();
        for line in &changes.added {
            let stored = bucket::encode(&line.xpath, &line.namespaces, false, None);
            self.untagged.insert(line.key, (stored, may_read_headers(&line.xpath)));
        }
        changes.removed.iter().for_each(|key| _ = self.untagged.remove(key));
        self.tags_all = format >= LinkFormat::Hints && self.summary.len() <= limit(before.1, 2 * self.untagged.len());
        std::mem::take(&mut self.has_new_tag)
            || before != (self.tags_results, self.tags_all)
            || changes != Default::default()
    }

    /// The lines as of the last [`refresh`](Self::refresh), as they are stored.
    pub(super) fn lines(&mut self) -> Vec<Bytes> {
        let mut lines = Vec::new();
        if !self.tags_all {
            lines.extend(self.untagged.values().map(|(line, _)| line.clone()));
        }
        if self.tags_all || self.tags_results && self.result_groups > 0 {
            let tagged = self.groups.iter_mut().filter(|(_, group)| self.tags_all || group.asks_results);
            lines.extend(tagged.map(|(_, group)| group.line(&self.terms)));
        }
        lines
    }

    /// Whether a line of the summary may read a header.
    pub(super) fn may_read_headers(&self) -> bool {
        self.untagged.values().any(|(_, reads_headers)| *reads_headers)
    }

    /// The groups that the answers name, unless the site must match the message itself: the answers are stale, or a
    /// subscriber's results do not fit `max_payload`, and its dead letter is to hold the message.
    pub(super) fn resolve(&self, answers: Answers, max_payload: usize) -> Option<Vec<Match>> {
        let (mut results, mut checksum) = (answers.results.into_iter(), 0_u32);
        let find = |revision| {
            let (group, results) = (&self.groups[*self.by_revision.get(revision)?], results.next().map(Arc::from));
            checksum = checksum.wrapping_add(group.checksum);
            (group.asks_results == results.is_some()).then(|| Match { members: Arc::clone(&group.members), results })
        };
        let matches: Vec<_> = answers.revisions.iter().map(find).collect::<Option<_>>()?;
        let is_sound = checksum == answers.checksum && answers.revisions.is_sorted_by(|one, next| one < next);
        (is_sound && !matches.is_empty() && fit_results(&matches, max_payload)).then_some(matches)
    }
}

impl Group {
    fn entry(&self) -> Entry {
        bucket::decode(&self.entry).expect("it was encoded here")
    }

    fn line(&mut self, terms: &str) -> Bytes {
        if self.line.is_none() {
            let (entry, revision) = (self.entry(), self.members.last().map_or(0, |newest| newest.revision));
            let tag = Tag { revision, checksum: self.checksum, terms: terms.into() };
            self.line = Some(bucket::encode(&entry.xpath, &entry.namespaces, self.asks_results, Some(tag)));
        }
        self.line.clone().unwrap_or_default()
    }
}

fn summarise(summary: &mut Summary, place: usize, Entry { xpath, namespaces, .. }: &Entry) {
    _ = summary.add(place as u32, xpath, namespaces).or_else(|_| summary.add(place as u32, "true()", namespaces));
}

/// It is the same on every replica, which the id and the owner are not.
fn checksum(member: &Member) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&member.revision.to_le_bytes());
    hasher.update(member.name.as_bytes());
    hasher.finalize()
}

/// It may also say so of a line that reads none, which only brings the site more messages.
fn may_read_headers(xpath: &str) -> bool {
    let is_in_name = |sign: char| sign.is_alphanumeric() || "-_.:".contains(sign) || !sign.is_ascii();
    let is_subject = |rest: &str| rest.strip_prefix("subject").is_some_and(|after| !after.starts_with(is_in_name));
    xpath.trim_start().starts_with("selector:") || !xpath.split('$').skip(1).all(is_subject)
}

#[test]
fn only_the_subject_is_no_header() {
    for (xpath, reads) in
        [("/a", false), ("$subject='a' or $subject", false), ("$subject-id", true), ("/a[$Region]", true)]
    {
        assert_eq!(may_read_headers(xpath), reads, "{xpath}");
    }
    assert!(may_read_headers("selector: Region = 'eu'"));
}

#[test]
fn groups_are_tagged_while_that_is_cheap_and_any_change_of_members_makes_answers_stale() {
    let (mut interests, mut revision) = (Interests::new(Summary::new(), String::new()), 0);
    let mut add = |interests: &mut Interests, id, xpath: &str, results| {
        revision += 1;
        let entry = Entry { xpath: xpath.into(), results, ..Entry::everything() };
        interests.add(&entry, Member { id, name: format!("alice.{id}").into(), owner: 1, revision });
    };
    let tags = |interests: &mut Interests, format| {
        interests.refresh(format);
        let lines = interests.lines().into_iter().map(|line| bucket::decode(&line).unwrap());
        lines.map(|line| (line.xpath, line.tag)).collect::<std::collections::BTreeMap<_, _>>()
    };
    let outline = |interests: &mut Interests, format| {
        let lines = tags(interests, format).into_iter();
        Vec::from_iter(lines.map(|(xpath, tag)| if tag.is_some() { format!("{xpath}#") } else { xpath })).join(" ")
    };
    [(0, "/a=1", false), (1, "/a=2", false), (2, "/a=2", false), (3, "/a[.=1]", true)]
        .into_iter()
        .for_each(|(id, xpath, results)| add(&mut interests, id, xpath, results));
    assert_eq!(outline(&mut interests, LinkFormat::Hints), "/a=1# /a=2# /a[.=1]#");
    assert_eq!(outline(&mut interests, LinkFormat::Results), "/a=(1,2) /a[.=1]#");
    assert_eq!(outline(&mut interests, LinkFormat::Batches), "/a=(1,2)");

    let Tag { revision, checksum, .. } = tags(&mut interests, LinkFormat::Hints).remove("/a=2").unwrap().unwrap();
    let members = |interests: &Interests| {
        let matches = interests.resolve(Answers { checksum, revisions: vec![revision], results: Vec::new() }, 1000)?;
        Some(Vec::from_iter(matches[0].members.iter().map(|member| member.id)))
    };
    assert_eq!(members(&interests), Some(vec![1, 2]));
    add(&mut interests, 4, "/a=2", false);
    assert_eq!(members(&interests), None);
    interests.remove(4);
    assert_eq!(members(&interests), Some(vec![1, 2]));
    interests.remove(1);
    assert_eq!(members(&interests), None);

    add(&mut interests, 5, "/a=3", false);
    assert_eq!(outline(&mut interests, LinkFormat::Hints), "/a=(1,2,3) /a[.=1]#");
    for id in 10..10 + 4 * MAX_RESULT_GROUPS as u32 / 3 {
        add(&mut interests, id, &format!("/a[.=1][b={id}]"), true);
    }
    assert_eq!(outline(&mut interests, LinkFormat::Hints), "/a=(1,2,3)");
}
