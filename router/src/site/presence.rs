//! How routers are found, and asked whether they have applied a change.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use async_nats::HeaderMap;
use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::error::{Error, Result, code};
use crate::names::{Partition, ROLE, ROUTER, ask_subject, fingerprint};
use crate::nats::connection::{FIRST_WAIT, Nats};
use crate::nats::streams::{Storage, Stream};
use crate::settings::Settings;

pub(crate) const LONGEST_WAIT: Duration = Duration::from_secs(64);

/// What a router says of itself.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Status {
    /// Older routers have lower ones.
    pub(crate) id: String,
    pub(crate) version: String,
    /// The [version](crate::link::VERSION) of its couriers and answers. Earlier releases have none.
    pub(crate) link_version: u32,
    /// Its process id.
    pub(crate) process: u32,
    pub(crate) inputs: Vec<String>,
    pub(crate) partition: Partition,
    pub(crate) at_most_once: bool,
    /// Stands for the options that change what an expression matches.
    pub(crate) dialect: String,
    /// The other options that change answers, by name.
    pub(crate) options: BTreeMap<String, String>,
    /// Whether it has yet to compare itself with the running routers.
    pub(crate) is_starting: bool,
    /// Whether it has finished starting, and has not begun to stop.
    pub(crate) is_routing: bool,
    /// These two are filled in for each answer. The first releases leave them out.
    pub(crate) is_ready: Option<bool>,
    pub(crate) subscriptions: Option<usize>,
    /// The upstream site, and the link's name there.
    pub(crate) link: Option<(String, String)>,
    /// Every site that messages come from through that link.
    pub(crate) upstreams: BTreeSet<String>,
    /// The asker's subscriptions that it has refused, each with the cause.
    pub(crate) refused: Vec<(String, String)>,
}

impl Status {
    /// Stands for the options by which one router could answer for a message otherwise than another.
    pub(crate) fn terms(&self) -> String {
        // A line that one of these leaves refused or undecided gives no answer, and neither does a cut message.
        let moot = [
            "--max-expression-depth",
            "--max-expression-bytes",
            "--max-pattern-bytes",
            "--work-budget",
            "--max-subscriptions",
            "--records or --until",
        ];
        let options = Vec::from_iter(self.options.iter().filter(|(name, _)| !moot.contains(&name.as_str())));
        fingerprint(&json!([self.link_version, self.dialect, options]).to_string())
    }
}

/// The options that change answers, by their names in `serve`, but for the two in [`Status::dialect`].
pub(crate) fn shared_options(settings: &Settings) -> BTreeMap<String, String> {
    let options = &settings.options;
    let limits = [
        ("--max-depth", options.max_depth),
        ("--max-message-bytes", options.max_message_bytes),
        ("--max-expansion-bytes", options.max_expansion_bytes),
        ("--max-expansion-ratio", options.max_expansion_ratio),
        ("--max-expression-depth", options.max_expression_depth),
        ("--max-expression-bytes", options.max_expression_bytes),
        ("--max-pattern-bytes", options.max_pattern_bytes),
        ("--work-budget", options.work_budget),
        ("--max-result-bytes", options.max_result_bytes),
        ("--max-total-result-bytes", options.max_total_result_bytes),
        ("--max-subscriptions", settings.most_subscriptions()),
    ];
    let format = ("--format".into(), format!("{:?}", options.format).to_lowercase());
    let cut =
        ("--records or --until".into(), settings.cut.as_ref().map_or("unset".into(), |cut| json!(cut).to_string()));
    limits.into_iter().map(|(name, limit)| (name.into(), limit.to_string())).chain([format, cut]).collect()
}

/// What tells this JetStream from every other, by whichever URL it is reached.
pub(crate) async fn site(nats: &Nats, storage: &Storage) -> Result<String> {
    let info = Stream::Routers.ensure(nats, storage).await?;
    let text = info["config"]["description"].as_str().or(info["created"].as_str());
    Ok(fingerprint(text.unwrap_or_default()))
}

/// What a router is asked. With nothing set, it says at once what it is.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Request {
    /// It answers once it has applied this revision of the bucket.
    pub(crate) revision: Option<u64>,
    /// It first stops taking messages from this input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) retire: Option<String>,
}

/// Puts questions to the routers of a site.
#[derive(Clone)]
pub(crate) struct Asker {
    pub(crate) nats: Nats,
    /// Whose refusals are wanted. It is a part of the subject, so permissions can fix it.
    pub(crate) name: String,
}

impl Asker {
    /// Asks under the name that routers and operators share.
    pub(crate) fn as_router(nats: &Nats) -> Self {
        Self { nats: nats.clone(), name: ROLE.into() }
    }

    /// The ids of the routers that have a heartbeat.
    pub(crate) async fn list(&self) -> Result<Vec<String>> {
        let subjects = Stream::Routers.subjects(&self.nats).await?;
        Ok(subjects.keys().filter_map(|subject| subject.strip_prefix(ROUTER).map(String::from)).collect())
    }

    /// `None` if the router has gone. One that is only reconnecting catches up before it routes again.
    pub(crate) async fn ask(&self, id: &str, request: &Request, wait: Duration) -> Result<Option<Status>> {
        let (subject, body) = (ask_subject(&self.name, id), json!(request).to_string());
        match self.nats.request(&subject, &HeaderMap::new(), body.into(), wait).await {
            Ok(status) => serde_json::from_value(status).map_err(Error::new),
            Err(error) if error.code == code::NO_RESPONDERS => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The routers that answer at once.
    pub(crate) async fn survey(&self) -> Result<Vec<Status>> {
        self.survey_of(self.list().await?).await
    }

    /// The same, of the routers with these ids.
    pub(crate) async fn survey_of(&self, ids: Vec<String>) -> Result<Vec<Status>> {
        let ask = async |id: String| {
            crate::error::unless_missing(self.ask(&id, &Request::default(), FIRST_WAIT).await, code::SILENCE)
        };
        Ok(try_join_all(ids.into_iter().map(ask)).await?.into_iter().flatten().flatten().collect())
    }

    /// Waits until one router, and all upstream of it, have applied a revision. `None` if it has gone.
    pub(crate) async fn wait_for(&self, id: String, revision: u64) -> Result<Option<Status>> {
        let mut wait = FIRST_WAIT;
        loop {
            match self.ask(&id, &Request { revision: Some(revision), retire: None }, wait).await {
                Err(error) if error.code == code::SILENCE => wait = LONGEST_WAIT.min(wait * 2),
                outcome => return outcome,
            }
            if !self.list().await?.contains(&id) {
                return Ok(None);
            }
        }
    }

    /// The same for every running router.
    pub(crate) async fn wait_for_all(&self, revision: u64) -> Result<Vec<Status>> {
        let answers = try_join_all(self.list().await?.into_iter().map(|id| self.wait_for(id, revision))).await?;
        Ok(answers.into_iter().flatten().collect())
    }
}
