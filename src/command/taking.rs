//! What `run` and `acquire` share: taking the lock, and leaving it with a detached keeper.

use std::io::{self, IsTerminal};
use std::ops::ControlFlow::{self, Break, Continue};
use std::process;

use anyhow::{Context, Error, Result};

use super::progress::{Progress, describe};
use crate::cli::{TakingArgs, usage};
use crate::exit::Exit;
use crate::job::{self, Guard, Interruptible, Interruption, Stop, Watched};
use crate::lock::{Busy, Claim, Lease, Lock, Loss, Outcome, Patience, Taken, Waiting};
use crate::store::ErrorKind;
use crate::text::{self, age, say};

/// One command's bid for a lock.
pub struct Bid<'a> {
    args: &'a TakingArgs,
    patience: Patience,
    lock: Lock,
    pub claim: Claim,
    pub id: String,
}

impl<'a> Bid<'a> {
    pub fn new(lock: Lock, claim: Claim, args: &'a TakingArgs) -> Self {
        Self { args, patience: args.patience(), id: lock.keys.new_id(), lock, claim }
    }

    pub fn key(&self) -> &str {
        self.lock.keys.key()
    }

    /// Waits for the lock, and calls `meanwhile` before each sleep. If it is busy, or the wait is
    /// interrupted, says how to exit.
    pub fn take(
        &mut self,
        alarm: &impl Interruptible,
        meanwhile: impl Fn(),
    ) -> Result<ControlFlow<Exit, Lease>> {
        let key = self.key();
        let mut progress = Progress::new(key, self.args.verbose);
        let waiting = Waiting {
            patience: self.patience,
            schedule: self.args.schedule(),
            alarm,
            ancestors: job::ancestors,
            observer: &mut |wait| {
                meanwhile();
                progress.update(wait)
            },
        };
        let taken = self.lock.twin().take(&self.id, &self.claim, waiting);
        let waited = progress.finish();
        let mut lease = match taken {
            Ok(Taken::Granted(lease)) => lease,
            Ok(Taken::Busy(busy)) => return Ok(Break(self.report_busy(&busy))),
            Ok(Taken::Refused(why)) => {
                return Err(usage(format!("cannot take lock '{key}': {why}")));
            }
            Ok(Taken::Lost(loss)) => return Err(self.lost(&loss)),
            Err(error) if error.kind != ErrorKind::Alarmed => return Err(error.into()),
            Err(_) => return interrupted(alarm.interruption().expect("it has rung")).map(Break),
        };
        if self.args.verbose {
            let log = |line: &str| text::print_if_ready(&text::line(line));
            log(&format!("took lock '{key}' after {}, with fence {}", age(waited), lease.fence()));
            lease.log_renewals(Some(log));
        }
        if let Some(interruption) = alarm.interruption() {
            self.give_back(lease);
            return interrupted(interruption).map(Break);
        }
        Ok(Continue(lease))
    }

    /// A busy lock is routine under cron, which mails any output.
    fn report_busy(&self, busy: &Busy) -> Exit {
        let TakingArgs { verbose, message, conflict_exit_code, .. } = self.args;
        if *verbose || message.is_none() && io::stderr().is_terminal() {
            let state = match busy {
                Busy::Held(wait) => describe(wait),
                Busy::Cooling { left } => format!("cooling down for another {}", age(*left)),
            };
            say(format_args!("lock '{}' is {state}", self.key()));
        }
        if let Some(message) = message {
            text::print_to_stderr(&format!("{message}\n"));
        }
        Exit::Status(conflict_exit_code.unwrap_or(1))
    }

    /// Gives back a lock under which nothing has run. The bid can then be made anew.
    pub fn give_back(&mut self, lease: Lease) {
        // The reason for giving it back is the one to report, and the lease lapses by itself.
        let _ = lease.release(Outcome::Unused);
        self.id = self.lock.keys.new_id();
    }

    /// Releases a lock whose lease another process has, or had. If that fails, it lapses by itself.
    pub fn release_for_keeper(&self, outcome: Outcome) {
        let _ = self.lock.twin().release_by_id(&self.id, outcome);
    }

    /// Leaves the lock with a keeper that holds it while `watched` lives. Only we return.
    pub fn hand_over(&mut self, mut guard: Guard, watched: &Watched) -> Result<()> {
        match watched.detach(&guard, || self.release_for_keeper(Outcome::Failed)) {
            Ok(None) => Ok(()),
            Ok(Some(mut watcher)) => {
                if let Some(reason) = watcher.watch(&mut guard) {
                    watcher.tell(&text::line(self.stopped(&reason)));
                }
                // Nobody is left to hear how it went.
                let _ = guard.lease.release(Outcome::Failed);
                process::exit(0)
            }
            Err(error) => {
                self.give_back(guard.lease);
                Err(error).context("cannot start the lock's keeper")
            }
        }
    }

    pub fn lost(&self, loss: &Loss) -> Error {
        Exit::NotHeld.because(format_args!("lost lock '{}': {loss}", self.key()))
    }

    /// For a grant that we were too slow to use, as when we were suspended.
    pub fn stale(&self) -> Error {
        let why = "its lease ran out before it could be used; try again, or raise --ttl";
        Exit::NotHeld.because(format_args!("lost lock '{}': {why}", self.key()))
    }

    pub fn stopped(&self, reason: &Stop) -> Error {
        use Exit::{NotHeld, TimedOut};
        let key = self.key();
        let (exit, why) = match reason {
            Stop::Lost(loss) => (NotHeld, format!("lock '{key}' was lost: {loss}")),
            Stop::Abandoned => (NotHeld, format!("an rlock that kept lock '{key}' was killed")),
            Stop::TimeUp => (TimedOut, format!("it reached --max-time under lock '{key}'")),
            Stop::FixedLeaseUp => {
                (TimedOut, format!("the lease on '{key}' was up; raise --ttl, or drop --no-renew"))
            }
        };
        exit.because(format_args!("stopped the job, as {why}"))
    }
}

pub fn interrupted(interruption: Interruption) -> Result<Exit> {
    match interruption {
        Interruption::Signal(signal) => Ok(Exit::Signal(signal)),
        Interruption::Abandoned => {
            Err(Exit::NotHeld.because("the process that wanted the lock has ended"))
        }
    }
}
