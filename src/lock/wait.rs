//! Taking a lock: try, sleep, try.
//!
//! A sleep and the try after it go out in one write. Redis runs the try the moment a release ends
//! the sleep, so a hand-off costs no round trip, and a waiter that has been killed never claims.

use std::time::Duration;

use redis::{Cmd, cmd};

use super::reply::{Grant, unexpected};
use super::{
    Caller, Claim, Lease, Lock, Loss, Millis, Obstacle, Refusal, Reply, Request, Schedule, Wait,
};
use crate::clock::{Alarm, Deadline, Moment};
use crate::store::{self, Error, ErrorKind, FIRST_ATTEMPT, RETRY_PAUSE, Result, Retry};

/// The least time that Redis gets to answer, however short the wait.
const LEAST_ALLOWANCE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Patience {
    None,
    Until(Moment),
    Endless,
}

/// How to wait.
pub struct Waiting<'a> {
    pub patience: Patience,
    pub schedule: Schedule,
    pub alarm: &'a dyn Alarm,
    /// The processes that we descend from, named as in [`Claim::process`].
    pub ancestors: fn() -> Vec<String>,
    /// Is told of each refused try, and answers with the longest that it may take until the next.
    pub observer: &'a mut dyn FnMut(&Wait) -> Duration,
}

pub enum Taken {
    Granted(Lease),
    Busy(Busy),
    Refused(Refusal),
    /// The lock was broken before we had learned that it was ours.
    Lost(Loss),
}

pub enum Busy {
    Held(Box<Wait>),
    Cooling { left: Duration },
}

impl Lock {
    /// Contends for the lock as `id`. After an error, nothing of it is left if Redis can be told.
    pub fn take(self, id: &str, claim: &Claim, waiting: Waiting) -> Result<Taken> {
        let mut contender = Contender {
            lock: self,
            id,
            claim,
            waiting,
            began: Moment::now(),
            allowance: LEAST_ALLOWANCE,
            ancestors: None,
            last: None,
        };
        let taken = match contender.contend() {
            Ok(Verdict::Granted(grant, sent)) => {
                return Ok(Taken::Granted(Lease::new(contender.lock, id, claim, grant, sent)));
            }
            Ok(Verdict::Other(taken)) => Ok(taken),
            Err(error) => Err(error),
        };
        // A try on a connection that we have left may yet run. If this fails too, it lapses by itself.
        if contender.lock.store.connections_opened() > u64::from(taken.is_ok()) {
            let deadline = Deadline::after(contender.allowance);
            let _ = contender.lock.call(Caller::Contender { id }, &Request::WITHDRAW, deadline);
        }
        taken
    }
}

enum Verdict {
    /// With the moment at which the try was sent.
    Granted(Grant, Moment),
    Other(Taken),
}

struct Contender<'a, 'w> {
    lock: Lock,
    id: &'a str,
    claim: &'a Claim,
    waiting: Waiting<'w>,
    began: Moment,
    /// The time for a request made on the way out, going by how long the first took.
    allowance: Duration,
    ancestors: Option<Vec<String>>,
    last: Option<Wait>,
}

impl<'w> Contender<'_, 'w> {
    fn contend(&mut self) -> Result<Verdict> {
        const MOST_STALE_GRANTS: u32 = 3;
        let mut stale_grants = 0;
        let mut sleep = Duration::ZERO;
        let mut tries = 0u32;
        loop {
            let is_final = self.is_out_of_time();
            let (reply, sent) = match self.sleep_and_try(sleep, is_final) {
                Ok(answer) => answer,
                Err(error) if is_final || !self.rides_out(&error) => return Err(error),
                Err(_) => {
                    store::pause(self.deadline().within(RETRY_PAUSE * 2))?;
                    sleep = Duration::ZERO;
                    continue;
                }
            };
            let taken = match reply {
                Reply::Granted(grant) if self.is_fresh(sent, sleep) => {
                    return Ok(Verdict::Granted(grant, sent));
                }
                Reply::Granted(_) if stale_grants == MOST_STALE_GRANTS => {
                    let message = "Redis answers too slowly for a lease this short; raise --ttl";
                    return Err(Error::new(ErrorKind::Unfit, message));
                }
                // The same try again renews the grant, or finds that it has lapsed.
                Reply::Granted(_) => {
                    (sleep, stale_grants) = (Duration::ZERO, stale_grants + 1);
                    continue;
                }
                Reply::Waiting(wait) if !is_final || self.outlasts(&wait)? => {
                    (tries, stale_grants) = (tries.saturating_add(1), 0);
                    sleep = self.prepare_to_sleep(wait, tries);
                    continue;
                }
                Reply::Waiting(wait) => Taken::Busy(Busy::Held(wait.into())),
                Reply::Cooling { left } => {
                    Taken::Busy(Busy::Cooling { left: Duration::from_millis(left as u64) })
                }
                Reply::Refused(refusal) => Taken::Refused(refusal),
                Reply::Lost(loss) => Taken::Lost(loss),
                other => return Err(unexpected(other)),
            };
            return Ok(Verdict::Other(taken));
        }
    }

    fn sleep_and_try(&mut self, sleep: Duration, is_final: bool) -> Result<(Reply, Moment)> {
        if self.last.is_some() && self.waiting.patience != Patience::None && !is_final {
            let deadline = self.deadline().within(sleep + FIRST_ATTEMPT + self.allowance);
            return self.attempt(sleep, is_final, deadline);
        }
        let retry = if self.waiting.patience == Patience::None {
            Retry::Unanswered
        } else {
            Retry::UntilDeadline
        };
        store::pause(Deadline { at: Moment::after(sleep), alarm: Some(self.waiting.alarm) })?;
        let deadline = self.time_to_answer();
        let answer = store::persist(self, retry, deadline, |this, deadline| {
            this.attempt(Duration::ZERO, is_final, deadline)
        })?;
        self.allowance = LEAST_ALLOWANCE.max(answer.1.elapsed() * 3);
        Ok(answer)
    }

    fn attempt(
        &mut self,
        sleep: Duration,
        is_final: bool,
        deadline: Deadline,
    ) -> Result<(Reply, Moment)> {
        let after = (!sleep.is_zero()).then(|| await_bell(&self.lock.keys.bell(self.id), sleep));
        let request = Request::Take {
            claim: self.claim,
            ancestors: self.ancestors.as_deref().unwrap_or_default(),
            restart_delay: Millis(self.lock.policy.restart_delay),
            place_life: (!is_final).then_some(Millis(self.waiting.schedule.place_life())),
            arrived: self.last.as_ref().map(|wait| wait.arrived.as_str()),
            seen: self.last.as_ref().map(|wait| wait.seen),
            settled: self.last.as_ref().and_then(|wait| wait.settled.as_ref()),
        };
        let sent = Moment::now();
        let reply =
            self.lock.call_after(after, Caller::Contender { id: self.id }, &request, deadline)?;
        match &reply {
            Reply::Granted(grant) => self.confirm(grant)?,
            Reply::Waiting(wait) if wait.maybe_cluster && !is_final => {
                self.lock.store.learn_cluster(deadline)?;
            }
            _ => {}
        }
        Ok((reply, sent))
    }

    /// Makes sure that the grant will outlive the server that made it.
    fn confirm(&mut self, grant: &Grant) -> Result<()> {
        // This needs longer than a try gets: a replica that has just joined is silent for a second.
        let deadline = self.time_to_answer();
        let lock = &mut self.lock;
        lock.confirm(lock.replicas_for_grant(&grant.server), &grant.server, deadline)?;
        if grant.server.maybe_cluster { lock.store.learn_cluster(deadline) } else { Ok(()) }
    }

    fn prepare_to_sleep(&mut self, wait: Wait, tries: u32) -> Duration {
        let mut sleep = (self.waiting.schedule.sleep(tries))
            .min(wait.within.map_or(Duration::MAX, Duration::from_millis))
            .min((self.waiting.observer)(&wait));
        if self.waiting.patience == Patience::Endless
            && self.ancestors.is_none()
            && self.has_waited()
        {
            // If one of them is the holder, the user should hear of it now.
            (self.ancestors, sleep) = (Some((self.waiting.ancestors)()), Duration::ZERO);
        }
        self.last = Some(wait);
        sleep.max(Duration::from_millis(1))
    }

    /// A job should start on nearly all of its lease, but a slow link can't do better than a third off.
    fn is_fresh(&self, sent: Moment, sleep: Duration) -> bool {
        sent.elapsed() < self.claim.ttl / if sleep.is_zero() { 3 } else { 20 }
    }

    /// A server that has just started is not a busy lock: `-n` waits for it.
    fn outlasts(&self, wait: &Wait) -> Result<bool> {
        if wait.why == Obstacle::Warming && self.waiting.patience != Patience::None {
            let message = "Redis has only just started, and grants no locks until --restart-delay \
                           is over; try again, or wait longer";
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
        Ok(wait.why == Obstacle::Warming)
    }

    /// Once in the queue, a waiter outlasts any outage. A grant that no replica confirmed is not one.
    fn rides_out(&self, error: &Error) -> bool {
        use ErrorKind::{Unanswered, Unavailable, Unfit};
        self.last.is_some() && matches!(error.kind, Unavailable | Unanswered | Unfit)
    }

    fn is_out_of_time(&self) -> bool {
        self.deadline().at.has_passed()
    }

    /// Most waits are brief, and are spared what only a long one needs.
    fn has_waited(&self) -> bool {
        self.began.elapsed() >= Duration::from_millis(100)
    }

    /// How long Redis gets for what must be answered for us to go on.
    fn time_to_answer(&self) -> Deadline<'w> {
        let since = if self.last.is_none() { self.began } else { Moment::now() };
        let mut at = since + self.lock.policy.connect_timeout;
        if let Patience::Until(end) = self.waiting.patience {
            at = at.min(end);
        }
        Deadline { at: at.max(Moment::after(self.allowance)), ..self.deadline() }
    }

    /// The end of the wait.
    fn deadline(&self) -> Deadline<'w> {
        let at = match self.waiting.patience {
            Patience::None => self.began,
            Patience::Until(end) => end,
            Patience::Endless => Moment::NEVER,
        };
        Deadline { at, alarm: Some(self.waiting.alarm) }
    }
}

/// Blocks until `bell` is rung, or for `timeout` rounded up to the server's next tick.
pub(super) fn await_bell(bell: &str, timeout: Duration) -> Cmd {
    // Redis may round a shorter timeout down to 0, which means for ever.
    cmd("BLPOP").arg(bell).arg(format!("{:.3}", timeout.as_secs_f64().max(0.01))).take()
}
