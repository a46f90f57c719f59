//! The limits that an account sets on streams.

use serde_json::Value;

use crate::nats::connection::{Nats, limit};

/// What JetStream says of the account.
pub(crate) struct Account(Value);

/// The limits for streams with some number of replicas.
#[derive(Debug, PartialEq)]
pub(crate) struct Limits {
    /// What the sizes of all streams may add up to.
    pub(crate) total_bytes: u64,
    pub(crate) stream_bytes: u64,
    /// Whether every stream must have a size.
    pub(crate) needs_size: bool,
}

impl Account {
    /// A user who may not ask sees no limits, and then meets them as errors.
    pub(crate) async fn read(nats: &Nats) -> Self {
        Self(nats.api("INFO", Value::Null).await.unwrap_or_default())
    }

    pub(crate) fn limits(&self, replicas: u8) -> Limits {
        let limits = &self.0["tiers"].get(format!("R{replicas}")).unwrap_or(&self.0)["limits"];
        Limits {
            total_bytes: limit(&limits["max_storage"]) / u64::from(replicas),
            stream_bytes: limit(&limits["storage_max_stream_bytes"]),
            needs_size: limits["max_bytes_required"] == true,
        }
    }
}

#[test]
fn a_tier_takes_the_place_of_the_accounts_own_limits() {
    let account = Account(serde_json::json!({
        "limits": {"max_storage": -1, "storage_max_stream_bytes": -1},
        "tiers": {"R3": {"limits": {"max_storage": 900, "storage_max_stream_bytes": 50, "max_bytes_required": true}}},
    }));
    assert_eq!(account.limits(3), Limits { total_bytes: 300, stream_bytes: 50, needs_size: true });
    assert_eq!(account.limits(1), Limits { total_bytes: u64::MAX, stream_bytes: u64::MAX, needs_size: false });
}
