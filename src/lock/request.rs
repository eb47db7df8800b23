//! Requests to the Lua script. Each is safe to repeat, since its reply may be lost. None holds a
//! null, which in Lua is a value, and a true one.

use std::time::Duration;

use redis::Cmd;
use serde::{Serialize, Serializer};

use super::reply::{Reply, Seat, Seen, Settled, not_a_lock, other_format, unexpected};
use super::{Claim, Keys, Leftover, Lock};
use crate::clock::Deadline;
use crate::store::{self, Call, Result, Script};

const SCRIPT: Script = Script {
    source: include_str!(concat!(env!("OUT_DIR"), "/lock.lua")),
    digest: env!("LOCK_SCRIPT_SHA1"),
};

#[derive(Serialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Request<'a> {
    Take {
        #[serde(flatten)]
        claim: &'a Claim,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        ancestors: &'a [String],
        restart_delay: Millis,
        /// Without this, a contender that has to wait leaves the queue.
        #[serde(skip_serializing_if = "Option::is_none")]
        place_life: Option<Millis>,
        #[serde(skip_serializing_if = "Option::is_none")]
        arrived: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        seen: Option<Seen>,
        #[serde(skip_serializing_if = "Option::is_none")]
        settled: Option<&'a Settled>,
    },
    Renew {
        #[serde(skip_serializing_if = "Option::is_none")]
        lease: Option<Millis>,
        #[serde(skip_serializing_if = "Option::is_none")]
        leftovers: Option<&'a [Leftover]>,
        #[serde(skip_serializing_if = "Option::is_none")]
        process: Option<&'a str>,
    },
    Release {
        outcome: Outcome,
    },
    Break {
        #[serde(skip_serializing_if = "Option::is_none")]
        target: Option<&'a str>,
        by: &'a str,
        force: bool,
    },
}

/// Who makes a request.
#[derive(Clone, Copy, Serialize)]
#[serde(untagged)]
pub enum Caller<'a> {
    Contender {
        id: &'a str,
    },
    /// A holder that has been cut off from the server that knew it.
    Returning {
        id: &'a str,
        ticket: Ticket<'a>,
    },
    /// `call` tells one use of a token from the next.
    Bearer {
        token: &'a str,
        call: &'a str,
    },
    Outsider {},
}

/// What lets a holder take its lock back from a server that has forgotten it.
#[derive(Clone, Copy, Serialize)]
pub struct Ticket<'a> {
    pub claim: &'a Claim,
    #[serde(flatten)]
    pub seat: &'a Seat,
    /// The server that last confirmed the hold, and when, by its clock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<&'a str>,
    pub confirmed: u64,
}

/// What became of the job.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It never started, so it starts no cooldown.
    Unused,
    Failed,
    Succeeded,
}

/// A span as Redis gets it: rounded up, so that a lease never ends before its holder expects.
#[derive(Clone, Copy, Serialize)]
pub struct Millis(#[serde(serialize_with = "in_millis")] pub Duration);

pub fn in_millis<S: Serializer>(
    span: &Duration,
    serializer: S,
) -> std::result::Result<S::Ok, S::Error> {
    serializer.serialize_u128(span.as_micros().div_ceil(1000))
}

impl Request<'_> {
    pub const WITHDRAW: Self = Self::Release { outcome: Outcome::Unused };

    fn encode(&self, caller: Caller, keys: &Keys) -> String {
        #[derive(Serialize)]
        struct Envelope<'a> {
            #[serde(flatten)]
            request: &'a Request<'a>,
            #[serde(flatten)]
            caller: Caller<'a>,
            prefix: &'a str,
            bells: &'a str,
            receipts: &'a str,
        }
        let Keys { prefix, bells, receipts, .. } = keys;
        serde_json::to_string(&Envelope { request: self, caller, prefix, bells, receipts })
            .expect("it is plain data")
    }
}

impl Lock {
    pub fn call(&mut self, caller: Caller, request: &Request, deadline: Deadline) -> Result<Reply> {
        self.call_after(None, caller, request, deadline)
    }

    /// Has Redis run `request` as soon as the blocking command `after` returns.
    pub(super) fn call_after(
        &mut self,
        after: Option<Cmd>,
        caller: Caller,
        request: &Request,
        deadline: Deadline,
    ) -> Result<Reply> {
        let keys = &self.keys;
        let undo = matches!(request, Request::Take { .. })
            .then_some(|| Request::WITHDRAW.encode(caller, keys));
        let call = Call {
            script: &SCRIPT,
            keys: &[&keys.main, &keys.record, &keys.index],
            argument: &request.encode(caller, keys),
            undo: undo.as_ref().map(|undo| undo as _),
            after,
        };
        let answer = self.store.eval(call, deadline)?;
        match serde_json::from_str(&answer.text).map_err(unexpected)? {
            Reply::OtherFormat { format } => Err(other_format(keys, format)),
            Reply::OtherType { kind } => Err(not_a_lock(keys, &kind)),
            // Without the pause, a waiter that can't block would spin.
            reply @ Reply::Waiting(_) if !answer.has_blocked => {
                store::pause(deadline.within(store::RETRY_PAUSE)).map(|()| reply)
            }
            reply => Ok(reply),
        }
    }
}
