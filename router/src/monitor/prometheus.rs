//! Writes a router's metrics in Prometheus's text format.
//!
//! The counters are the router's own. The gauges of lag, fullness and backlogs are read from JetStream for each
//! request, and are left out while it does not answer.

use std::cmp::Reverse;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::timeout;

use crate::monitor::metrics::Times;
use crate::monitor::status::{backlogs, own_streams};
use crate::nats::connection::unacknowledged;
use crate::output::copies::Cause;
use crate::router::{Router, lock};

const PATIENCE: Duration = Duration::from_secs(2);
/// Only those with the largest backlogs get a series of their own.
const MAX_SUBSCRIBERS: usize = 100;

#[derive(Default)]
struct Page(String);

impl Page {
    fn describe(&mut self, name: &str, kind: &str, help: &str) {
        self.0 += &format!("# HELP xsieve_{name} {help}\n# TYPE xsieve_{name} {kind}\n");
    }

    fn kind(name: &str) -> &str {
        if name.ends_with("_total") { "counter" } else { "gauge" }
    }

    fn single(&mut self, name: &str, help: &str, value: f64) {
        self.describe(name, Self::kind(name), help);
        self.0 += &format!("xsieve_{name} {value}\n");
    }

    fn series(
        &mut self,
        name: &str,
        help: &str,
        label: &str,
        values: impl IntoIterator<Item = (impl AsRef<str>, f64)>,
    ) {
        self.describe(name, Self::kind(name), help);
        for (text, value) in values {
            let text = text.as_ref().replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
            self.0 += &format!("xsieve_{name}{{{label}=\"{text}\"}} {value}\n");
        }
    }

    fn histogram(&mut self, name: &str, help: &str, times: &Times) {
        self.describe(name, "histogram", help);
        let bounds = Times::BOUNDS.iter().map(|&bound| (f64::from(bound) / 1e6).to_string()).chain(["+Inf".into()]);
        let mut total = 0;
        for (bound, count) in bounds.zip(times.counts) {
            total += count;
            self.0 += &format!("xsieve_{name}_bucket{{le=\"{bound}\"}} {total}\n");
        }
        self.0 += &format!("xsieve_{name}_sum {}\nxsieve_{name}_count {total}\n", times.sum.as_secs_f64());
    }
}

pub(super) async fn render(router: &Router) -> String {
    let (mut page, counts) = (Page::default(), &router.metrics);
    let dead_letters = Cause::ALL.map(|cause| (cause.name(), counts.dead_letters[cause as usize].get()));
    let (stalled, refused) = (counts.stalled_milliseconds.get() / 1e3, router.roster().refused.len());
    for (name, help, value) in [
        ("messages_total", "Messages routed.", counts.messages.get()),
        ("copies_total", "Copies and notices published for subscribers and links.", counts.copies.get()),
        ("parked_total", "Copies put in the backlog.", counts.parked.get()),
        ("missed_total", "Copies discarded past their retention.", counts.missed.get()),
        ("missed_upstream_total", "Messages that this site has missed upstream.", counts.missed_upstream.get()),
        ("dead_letters_total", "Dead letters published.", dead_letters.iter().map(|(_, count)| count).sum()),
        ("dropped_total", "Messages dropped for lack of room, with --at-most-once.", counts.dropped.get()),
        ("retries_total", "Copies published again.", counts.retries.get()),
        ("stalled_seconds_total", "Time spent waiting on a full or absent stream.", stalled),
        ("link_batches_total", "Batches from upstream.", counts.link.batches.get()),
        ("link_damaged_total", "Batches from upstream that were damaged.", counts.link.damaged.get()),
        ("link_packed_bytes_total", "The size of the batches as they came.", counts.link.packed_bytes.get()),
        ("link_unpacked_bytes_total", "The size of the batches once unpacked.", counts.link.unpacked_bytes.get()),
        ("link_answered_total", "Messages from upstream that were not parsed here.", counts.link.answered.get()),
        ("link_results_only_total", "Messages of which only results came.", counts.link.results_only.get()),
        ("link_stale_total", "Answers from upstream that could not be used.", counts.link.stale.get()),
        ("subscriptions", "Subscriptions in force.", router.engine.len() as f64),
        ("refused_subscriptions", "Entries of the bucket that are refused.", refused as f64),
        ("current", "1 if connected and caught up with the bucket.", u8::from(router.is_current()).into()),
    ] {
        page.single(name, help, value);
    }
    page.series("dead_letter_causes_total", "Dead letters published, by cause.", "cause", dead_letters);
    page.histogram("match_seconds", "Time to match a message and make its copies.", &lock(&counts.match_times).clone());
    if router.nats.session().is_some() && !router.settings.at_most_once {
        add_gauges(&mut page, router).await;
    }
    page.0
}

async fn add_gauges(page: &mut Page, router: &Router) {
    let sources = router.sources().clone();
    let lags = join_all(sources.iter().map(|(name, source)| async move {
        let (nats, stream, consumer) = source.consumer.as_ref()?;
        let info = timeout(PATIENCE, nats.consumer(stream, consumer)).await;
        Some((name, unacknowledged(&info.ok()?.ok()?) as f64))
    }));
    let site = timeout(PATIENCE, async {
        let streams = own_streams(&router.nats, &router.nats.streams().await.ok()?);
        Some((streams, backlogs(&router.nats).await.ok()?))
    });
    let (lags, site) = tokio::join!(lags, site);
    page.series("input_lag_messages", "Messages that wait to be routed.", "input", lags.into_iter().flatten());
    let Ok(Some((streams, backlogs))) = site else { return };
    let fullness = streams.iter().filter_map(|stream| Some((&stream.name, stream.fullness?)));
    page.series("stream_fullness_ratio", "The part of a stream's limit that is used.", "stream", fullness);
    let mut subscribers = Vec::from_iter(backlogs.into_values());
    let lagging = subscribers.iter().filter(|own| own.parked > 0).count();
    page.single("lagging_subscribers", "Subscribers and links that have copies in the backlog.", lagging as f64);
    subscribers.sort_by_key(|own| Reverse((own.backlog, own.missed)));
    subscribers.truncate(MAX_SUBSCRIBERS);
    let each = |count: fn(&super::status::SubscriberStatus) -> u64| {
        subscribers.iter().map(move |own| (&own.name, count(own) as f64))
    };
    page.series(
        "subscriber_backlog_copies",
        "Copies that wait for a subscriber.",
        "subscriber",
        each(|own| own.backlog),
    );
    page.series(
        "subscriber_missed_copies",
        "Copies that a subscriber has ever missed.",
        "subscriber",
        each(|own| own.missed),
    );
}
