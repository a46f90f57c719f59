//! Matches each message of one source, and acknowledges it once its copies are stored.

use std::sync::Arc;

use xsieve::{IdSorter, Matcher};

use crate::copies::{Original, Outgoing};
use crate::error::Result;
use crate::intake::Intake;
use crate::outbox::Outbox;
use crate::router::Router;
use crate::table::Table;

pub(crate) async fn run(router: Arc<Router>, mut intake: Intake, mut outbox: Outbox, is_link: bool) -> Result<()> {
    let partition = router.settings.partition;
    let shared = Arc::clone(&router);
    outbox.is_served = Box::new(move |subject| shared.table().serves(subject));
    let mut sieve = Sieve {
        matcher: router.table().engine.matcher(),
        sorter: IdSorter::default(),
        ids: Vec::new(),
        lists: Vec::new(),
        reached: Vec::new(),
        partition: partition.token(),
        // Every partition gets what publishers send, but a link serves one.
        reports_malformed: is_link || partition.is_first(),
    };
    let (mut batch, mut copies) = (Vec::new(), Vec::new());
    while intake.take(&mut batch).await {
        router.wait_until_current().await;
        for original in &batch {
            sieve.route(&router.table(), original, &mut copies);
            for copy in copies.drain(..) {
                outbox.send(copy).await;
            }
            tokio::task::coop::consume_budget().await;
        }
        outbox.settle().await;
        router.metrics.messages.add(batch.len() as u64);
        intake.acknowledge(batch.len());
        batch.clear();
    }
    outbox.close().await;
    intake.close().await
}

struct Sieve {
    matcher: Matcher,
    sorter: IdSorter,
    ids: Vec<u32>,
    /// For each recipient, the names that match the message at hand, each with a comma before it.
    lists: Vec<String>,
    reached: Vec<u32>,
    partition: String,
    reports_malformed: bool,
}

impl Sieve {
    fn route(&mut self, table: &Table, original: &Arc<Original>, copies: &mut Vec<Outgoing>) {
        let properties = [("subject", original.subject.as_str())];
        let matches = match original.fault {
            None => self.matcher.matches_with(&*original.payload, properties).map_err(|error| error.to_string()),
            Some(fault) => Err(fault.into()),
        };
        let matches = match matches {
            Ok(matches) => matches,
            Err(cause) => return copies.extend(self.reports_malformed.then(|| Outgoing::malformed(original, &cause))),
        };
        let (subscriptions, recipients) = (&table.subscriptions.items, &table.recipients.items);
        self.ids.clear();
        self.ids.extend(matches.ids());
        let mut undecided = Vec::new();
        for &id in matches.undecided() {
            let owned = &subscriptions[id as usize];
            match &recipients[owned.recipient as usize] {
                // The site downstream decides for itself.
                recipient if recipient.is_link => self.ids.push(id),
                recipient => undecided.push(format!("{}.{}", recipient.name, owned.name)),
            }
        }
        self.lists.resize(recipients.len(), String::new());
        for &id in self.sorter.sort(&self.ids) {
            let owned = &subscriptions[id as usize];
            let list = &mut self.lists[owned.recipient as usize];
            if list.is_empty() {
                self.reached.push(owned.recipient);
            }
            list.push(',');
            list.push_str(&owned.name);
        }
        for place in self.reached.drain(..) {
            let (recipient, list) = (&recipients[place as usize], &mut self.lists[place as usize]);
            copies.extend(recipient.subject.as_ref().map(|subject| match recipient.is_link {
                true => Outgoing::for_link(original, subject),
                false => Outgoing::for_subscriber(original, subject.clone(), list[1..].into()),
            }));
            list.clear();
        }
        if !undecided.is_empty() {
            copies.push(Outgoing::undecided(original, &self.partition, undecided.join(",")));
        }
    }
}
