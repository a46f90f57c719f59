//! Keeps routing going when a backlog fills the store.
//!
//! All streams of a server or an account share one limit on storage, and at that limit every write fails. A message
//! leaves its input only once its copies are stored, so a full store would stay full for good. A limit of bytes on the
//! inputs cannot prevent that everywhere, since at such a limit nats-server 2.9 may drop a message that it has accepted.
//!
//! So routers keep a few megabytes of filler in a stream. When a write finds the store full, they close the inputs and
//! delete the filler, which leaves its room to copies. They open the inputs again once the filler fits back in, with
//! room to spare. A closed input's stream takes `xsieve.unused.closed.alerts.>` in place of `alerts.>`, so all of this
//! state is in JetStream, and any router can go on from it.

use std::sync::Arc;
use std::time::Duration;

use async_nats::HeaderMap;
use bytes::Bytes;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::error::{Result, Warning, inform, warn};
use crate::names::{CLOSED, RESERVE, UNUSED};
use crate::nats::connection::{Nats, number, strings};
use crate::nats::streams::{INPUT_PREFIX, Stream};
use crate::router::Router;

const PERIOD: Duration = Duration::from_secs(2);
/// The room for copies. The reserve is larger by one message, since a server lets the last one go past its limit.
const COPY_BYTES: usize = 3 << 20;
/// What must fit beside the reserve before the inputs open, so that the next heartbeat does not close them again.
const SPARE_BYTES: usize = 2 << 20;
const FILLER_BYTES: usize = 512 << 10;

/// Closes the inputs, and frees the room of the reserve.
pub(crate) async fn release(nats: &Nats) -> Result<()> {
    // Where no reserve can be made, nothing would open the inputs again.
    if Stream::Reserve.info(nats).await?.is_some() {
        set_inputs(nats, false).await?;
        Stream::Reserve.purge(nats, Value::Null).await?;
    }
    Ok(())
}

/// Fills the reserve whenever there is room for it, and then opens the inputs.
pub(crate) struct Keeper {
    router: Arc<Router>,
    /// Whether inputs may be closed. A router that died may have left them so, even beside a full reserve.
    must_open: bool,
    trouble: Warning,
}

impl Keeper {
    /// Returns after a first try, so that a router that is ready has its reserve if there is room.
    pub(crate) async fn start(router: Arc<Router>) -> Self {
        let mut keeper = Self { router, must_open: true, trouble: Warning::default() };
        keeper.tend(true).await;
        keeper
    }

    pub(crate) async fn run(mut self) -> Result<()> {
        loop {
            sleep(PERIOD).await;
            self.tend(false).await;
        }
    }

    async fn tend(&mut self, is_starting: bool) {
        if let Err(error) = self.refill(is_starting).await {
            if error.is_store_full() {
                _ = release(&self.router.nats).await;
            }
            self.trouble.tell(error.within(format_args!("cannot fill {} for now", Stream::Reserve.name())));
        }
    }

    async fn refill(&mut self, is_starting: bool) -> Result<()> {
        let (nats, storage) = (&self.router.nats, &self.router.settings.storage);
        let info = match is_starting {
            true => Stream::Reserve.establish(nats, storage).await?,
            false => Stream::Reserve.restore(nats, storage).await?,
        };
        let filler = Bytes::from(vec![0; FILLER_BYTES.min(nats.client.max_payload())]);
        let [wanted, spare] =
            [COPY_BYTES + nats.client.max_payload(), SPARE_BYTES].map(|bytes| bytes.div_ceil(filler.len()) as u64);
        let held = number(&info["state"]["messages"]);
        if held < wanted {
            self.must_open = true;
            for _ in held..wanted + spare {
                nats.insist(RESERVE, &HeaderMap::new(), filler.clone()).await?;
            }
            Stream::Reserve.purge(nats, json!({"keep": wanted})).await?;
        }
        if self.must_open {
            set_inputs(nats, true).await?;
            // A release may have come in between, and publishers must not get the room that it freed.
            let info = Stream::Reserve.info(nats).await?.unwrap_or_default();
            self.must_open = number(&info["state"]["messages"]) < wanted;
            if self.must_open {
                release(nats).await?;
            }
        }
        Ok(())
    }
}

/// Opens or closes every stream that routers have made for an input, also those whose routers are stopped.
async fn set_inputs(nats: &Nats, open: bool) -> Result<()> {
    let names = nats.names("STREAM.NAMES", Value::Null, "streams").await?;
    for name in names.iter().filter(|name| name.starts_with(INPUT_PREFIX)) {
        let stream = Stream::Input { name, subject: UNUSED };
        let Some(mut info) = stream.info(nats).await? else { continue };
        let change = |subject: &str| match subject.strip_prefix(CLOSED) {
            Some(input) if open => input.into(),
            None if !open && !subject.starts_with(UNUSED) => format!("{CLOSED}{subject}"),
            _ => subject.to_string(),
        };
        let subjects = Value::from_iter(strings(&info["config"]["subjects"]).map(change));
        if subjects != info["config"]["subjects"] {
            info["config"]["subjects"] = subjects;
            stream.update(nats, info["config"].take()).await?;
            match open {
                true => inform(format_args!("the store has room, and {name} takes messages again")),
                false => warn(format_args!("the store is full, and {name} takes no messages until it has room")),
            }
        }
    }
    Ok(())
}
