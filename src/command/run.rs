//! `rlock run`: take the lock, run the job while renewing it, release it.

use std::mem::ManuallyDrop;
use std::ops::ControlFlow::{Break, Continue};
use std::process::{self, ExitStatus};

use anyhow::{Context, Error, Result};
use nix::errno::Errno;

use super::taking::{Bid, interrupted};
use crate::cli::{Plan, RunArgs, Settings, usage};
use crate::clock::Moment;
use crate::exit::Exit;
use crate::job::{
    self, Finish, Front, Guard, Interruptible, Interrupts, Keeper, Leftovers, Program, Return,
    Role, Stop, Watched,
};
use crate::lock::{Ending, Lease, Leftover, Outcome, OuterHolds};
use crate::text::say;

const VARIABLES: [&str; 3] = ["RLOCK_KEY", "RLOCK_FENCE", OuterHolds::VARIABLE];

struct Run<'a> {
    args: &'a RunArgs,
    plan: &'a Plan,
    bid: Bid<'a>,
}

pub fn run(plan: &Plan, args: &RunArgs, settings: &Settings) -> Result<Exit> {
    let claim = args.taking.claim(process::id() as i32, plan.program(), plan.cooldown_on)?;
    let bid = Bid::new(settings.lock(&plan.key), claim, &args.taking);
    let mut run = ManuallyDrop::new(Run { args, plan, bid });
    if args.no_fork {
        return run.as_the_job();
    }
    match job::split().context("cannot start the lock's keeper")? {
        Role::Front(front) => run.as_front(front),
        Role::Keeper(keeper) => {
            let exit = run.as_keeper(&keeper)?;
            // It is the front that must die of a signal.
            if let Exit::Signal(signal) = exit {
                keeper.report_killed(signal);
            }
            Ok(Exit::Status(exit.code()))
        }
    }
}

impl Run<'_> {
    fn as_keeper(&mut self, keeper: &Keeper) -> Result<Exit> {
        self.bid.claim.process = Some(keeper.global_name());
        let mut program = ManuallyDrop::new(Program::new(&self.plan.job, &VARIABLES));
        let mut guard = loop {
            let guard = match self.bid.take(keeper, || _ = keeper.look_at_front())? {
                Continue(lease) => self.prepare(&mut program, lease),
                Break(exit) => return Ok(exit),
            };
            if !keeper.is_front_stopped() && !guard.is_lease_ending() {
                break guard;
            }
            // Whoever paused us expects no job to start. Bid anew once they let us go on.
            self.bid.give_back(guard.lease);
            if let Some(interruption) = keeper.await_front() {
                return interrupted(interruption);
            }
        };

        if let Err(errno) = keeper.start(&mut program, &guard) {
            self.bid.give_back(guard.lease);
            return Err(self.cannot_execute(errno));
        }

        let leftovers = match self.bid.claim.who.pid {
            // When a container's first process returns, nothing is left to release the lock.
            1 => Leftovers::Stop,
            _ if self.args.close => Leftovers::Ignore,
            _ => Leftovers::Hold(&|left| self.notice(left)),
        };
        match keeper.supervise(&mut guard, &leftovers) {
            Finish::Ended(status) => self.release(guard.lease, status),
            Finish::Stopped(reason) => {
                guard.lease.abandon();
                Err(self.bid.stopped(&reason))
            }
        }
    }

    fn as_front(&self, front: Front) -> Result<Exit> {
        let release = || self.bid.release_for_keeper(Outcome::Failed);
        match front.attend(self.bid.claim.ttl, self.plan.grace, release)? {
            Return::Status(status) => Ok(Exit::Status(status)),
            Return::Signal(signal) => Ok(Exit::Signal(signal)),
            Return::KeeperDied => Err(self.bid.stopped(&Stop::Abandoned)),
        }
    }

    /// `-F`. It returns only if the job could not start.
    fn as_the_job(&mut self) -> Result<Exit> {
        let own = Watched::new(self.bid.claim.who.pid)
            .map_err(|why| usage(format!("cannot use -F: {why}")))?;
        self.bid.claim.process = Some(own.global_name());
        let interrupts = Interrupts::catch(None)?;
        let mut program = Program::new(&self.plan.job, &VARIABLES);
        let guard = match self.bid.take(&interrupts, || ())? {
            Continue(lease) => self.prepare(&mut program, lease),
            Break(exit) => return Ok(exit),
        };
        let last_call = guard.last_call();
        self.bid.hand_over(guard, &own)?;
        let failure = match interrupts.interruption() {
            _ if last_call.has_passed() => Err(self.bid.stale()),
            Some(interruption) => interrupted(interruption),
            None => Err(self.cannot_execute(program.exec())),
        };
        // Left to the keeper, the release would count as a run.
        self.bid.release_for_keeper(Outcome::Unused);
        failure
    }

    /// Makes ready to run the job under `lease`.
    fn prepare(&self, program: &mut Program, mut lease: Lease) -> Guard {
        let held = self.bid.claim.outer_holds.with(&self.bid.id);
        program.set_variables(&[&self.plan.key, &lease.fence().to_string(), &held]);
        lease.set_extending(!self.args.no_renew);
        let time_up = self.args.max_time.map_or(Moment::NEVER, Moment::after);
        Guard { lease, grace: self.plan.grace, time_up }
    }

    /// Releases the lock of a job that has ended, and returns its status if it held that throughout.
    fn release(&self, lease: Lease, status: ExitStatus) -> Result<Exit> {
        let key = &self.plan.key;
        match lease.release(if status.success() { Outcome::Succeeded } else { Outcome::Failed }) {
            Ok(Ending::Lost(loss)) => return Err(self.bid.lost(&loss)),
            Ok(Ending::Released) if !self.args.taking.verbose => {}
            Ok(Ending::Released) => say(format_args!("released lock '{key}'")),
            Err(error) => say(format_args!(
                "the job is done, but lock '{key}' stays held until its lease ends: {error}"
            )),
        }
        let signal = job::fatal_signal(status);
        Ok(signal.map_or(Exit::Status(job::shell_status(status)), Exit::Signal))
    }

    fn notice(&self, leftovers: &[Leftover]) -> String {
        let (Leftover { program, pid }, key) = (&leftovers[0], &self.plan.key);
        let others = if leftovers.len() > 1 { " and others" } else { "" };
        format!(
            "the job left {program} (pid {pid}){others} running, so lock '{key}' stays held; \
             use -o to release it when the job exits"
        )
    }

    fn cannot_execute(&self, errno: Errno) -> Error {
        let (program, cause) = (self.plan.job[0].to_string_lossy(), errno.desc());
        let hint = match errno {
            _ if program.starts_with('-') => "; options go before the key",
            _ if program.contains(' ') => "; for a whole command line, use -c",
            Errno::ENOENT => "; check its path, PATH and any #! line",
            _ => "",
        };
        Exit::CannotExecute.because(format_args!("failed to execute {program}: {cause}{hint}"))
    }
}
