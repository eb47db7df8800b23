//! What the Lua script answers.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::claim::as_text;
use super::{Keys, Mode, Who};
use crate::store::{Error, ErrorKind};

/// The version of the layout in Redis. The script has the same number.
pub const FORMAT: u32 = 1;

#[derive(Debug, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Reply {
    Granted(Grant),
    Waiting(Wait),
    Cooling {
        left: f64,
    },
    Refused(Refusal),
    Renewed {
        stop: Option<Loss>,
        at: u64,
        server: Server,
    },
    Released {
        /// Whether it is now a waiter's turn.
        #[serde(default)]
        has_woken: bool,
    },
    Lost(Loss),
    Free,
    Foreign,
    Breaking {
        target: String,
    },
    OtherFormat {
        format: u32,
    },
    OtherType {
        kind: String,
    },
}

#[derive(Debug, Deserialize)]
pub struct Grant {
    #[serde(flatten)]
    pub seat: Seat,
    pub at: u64,
    pub server: Server,
}

/// What a holder brings back, with its claim, if the server forgets it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Seat {
    pub fence: String,
    since: u64,
    /// The holders that it has re-entered.
    #[serde(skip_serializing_if = "Option::is_none")]
    lineage: Option<serde_json::Value>,
}

/// What INFO says. For a user who may not run it: no id, no replicas, and maybe a Cluster.
#[derive(Clone, Debug, Deserialize)]
pub struct Server {
    pub id: Option<String>,
    /// The id of its stream of writes, which a promoted replica remembers.
    pub history: Option<String>,
    pub replicas: u32,
    pub maybe_cluster: bool,
}

#[derive(Debug, Deserialize)]
pub struct Wait {
    pub why: Obstacle,
    #[serde(default, with = "as_text")]
    pub holder: Option<Who>,
    /// How long the holder has held the lock, in milliseconds.
    pub age: Option<u64>,
    pub place: Option<u64>,
    /// As in [`Server`], on the first try.
    #[serde(default)]
    pub maybe_cluster: bool,
    /// The longest that the waiter should sleep, in milliseconds.
    pub within: Option<u64>,
    /// These two go back with the next try, so that a restart of Redis costs the waiter neither
    /// its place nor its knowledge of a running job.
    pub arrived: String,
    pub seen: Seen,
    /// This goes back too, and spares a hand-off one INFO.
    pub settled: Option<Settled>,
}

/// A single server whose restart delay is over, named as in [`Server`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Settled {
    id: String,
    history: String,
}

/// How recent the record was when a waiter last saw it, and when its last lease was to end.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Seen {
    stamp: u64,
    ends: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    Held,
    Foreign,
    Forgotten,
    Warming,
    Queued,
}

/// Why a contender could never get the lock.
#[derive(Debug, Deserialize)]
#[serde(tag = "why", rename_all = "snake_case")]
pub enum Refusal {
    OuterMode {
        mode: Mode,
    },
    OtherLimit {
        mode: Mode,
    },
    OwnAncestor {
        #[serde(with = "as_text")]
        who: Who,
    },
}

/// Why a hold has ended, or must.
#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "why", rename_all = "snake_case")]
pub enum Loss {
    Broken {
        by: String,
    },
    Deleted,
    Replaced,
    Gone,
    /// No renewal was confirmed in time. This one is the client's own finding.
    Unconfirmed {
        cause: String,
    },
}

pub fn other_format(keys: &Keys, format: u32) -> Error {
    let message = format!(
        "lock '{}' is stored in format {format}, and this rlock reads format {FORMAT}; upgrade it",
        keys.key()
    );
    Error::new(ErrorKind::Misconfigured, message)
}

pub fn not_a_lock(keys: &Keys, kind: &str) -> Error {
    let message = format!(
        "the Redis key '{}' holds a {kind}, not a lock; use another key or --prefix",
        keys.main
    );
    Error::new(ErrorKind::Misconfigured, message)
}

pub fn unexpected(reply: impl fmt::Debug) -> Error {
    Error::new(
        ErrorKind::Unfit,
        format!("cannot make sense of the lock's state in Redis: {reply:?}"),
    )
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Broken { by } => write!(f, "it was broken by {by}"),
            Self::Deleted => f.write_str("its key was deleted or evicted from Redis"),
            Self::Replaced => f.write_str("another client overwrote its key"),
            Self::Gone => f.write_str("its lease ran out, or was removed from Redis"),
            Self::Unconfirmed { cause } => write!(f, "it could not be renewed in time: {cause}"),
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::OuterMode { mode } => {
                write!(
                    f,
                    "an outer job holds it with --{mode}, so any other mode would wait for \
                     ever; use --{mode} here too"
                )
            }
            Self::OtherLimit { mode } => {
                write!(f, "its holders use --{mode}; all must agree on the limit")
            }
            Self::OwnAncestor { who: Who { pid, .. } } => write!(
                f,
                "it is held by an `rlock run` that we run inside (pid {pid}), so waiting would \
                 never end; pass RLOCK_HELD on, as with sudo --preserve-env=RLOCK_HELD"
            ),
        }
    }
}
