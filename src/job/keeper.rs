//! The keeper of `rlock run`: the job's parent, and the reaper of all its orphans.

use std::cell::Cell;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use nix::errno::Errno;
use nix::libc::WNOHANG;
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::time::TimeSpec;
use nix::time::ClockId;
use nix::unistd::{Pid, getppid, setpgid, setsid};

use super::link::{Link, Message};
use super::process::{Process, State};
use super::relay::{Job, Relay};
use super::signals::Signals;
use super::sys::{self, Reaped};
use super::tree::{Sessions, Tree};
use super::{Guard, Interruptible, Interruption, Leftovers, Program, Stop};
use crate::clock::{Deadline, Moment};

/// As setpgid names the caller.
const OURSELVES: Pid = Pid::from_raw(0);

pub struct Keeper {
    pub(super) relay: Relay,
    /// As we were before leaving the job's session.
    pub(super) own: Process,
    /// The front's CPU time when it was last found not to be stopped.
    front_last_awake: Cell<Option<TimeSpec>>,
    began: Moment,
    leaves_session: Cell<Moment>,
    job: Cell<Option<Job>>,
    status: Cell<Option<ExitStatus>>,
}

pub enum Finish {
    /// The job ended by itself, or by a signal from outside.
    Ended(ExitStatus),
    Stopped(Stop),
}

impl Keeper {
    pub(super) fn new(front: Link, signals: Signals) -> io::Result<Self> {
        prctl::set_child_subreaper(true)?;
        // Outside the foreground group, a write to the terminal could stop us.
        SigSet::from(Signal::SIGTTOU).thread_block()?;
        let (front_last_awake, job, status) = Default::default();
        Ok(Self {
            relay: Relay::new(front, signals),
            own: Process::own()?,
            front_last_awake,
            began: Moment::now(),
            leaves_session: Moment::NEVER.into(),
            job,
            status,
        })
    }

    /// The name by which the job's descendants can know us for an ancestor.
    pub fn global_name(&self) -> String {
        self.own.id.global_name()
    }

    /// Whether the user has suspended the front, and so expects no job to start.
    pub fn is_front_stopped(&self) -> bool {
        // In the first moments, that is no different from suspending it just after the job's start.
        self.began.elapsed() > Duration::from_millis(10) && self.look_at_front()
    }

    /// Whether the front is stopped. A look during the wait makes the one in the hand-off quick: a
    /// process must run in order to stop, and its CPU time is far cheaper to read than its state.
    pub fn look_at_front(&self) -> bool {
        let cpu_time = ClockId::pid_cpu_clock_id(getppid()).and_then(ClockId::now).ok();
        // A clock that counts whole ticks, as in some sandboxes, could miss that.
        let cpu_time = cpu_time.filter(|time| time.tv_nsec() % 1_000_000 != 0);
        let is_stopped = (cpu_time.is_none() || cpu_time != self.front_last_awake.get())
            && Process::read(self.own.parent).is_some_and(|front| front.state == State::Stopped);
        self.front_last_awake.set(cpu_time.filter(|_| !is_stopped));
        is_stopped
    }

    /// Waits for the front to be continued, unless there is an interruption.
    pub fn await_front(&self) -> Option<Interruption> {
        while self.interruption().is_none() && self.is_front_stopped() {
            let _ = Deadline { at: Moment::after(Duration::from_millis(100)), alarm: Some(self) }
                .sleep();
        }
        self.interruption()
    }

    /// Has the front die of `signal`, if it was sent that too.
    pub fn report_killed(&self, signal: Signal) {
        self.relay.front.send(&Message::Killed(signal as i32));
    }

    /// Starts the job in the front's process group, which we leave: what is sent to that, such as
    /// Ctrl-Z or a KILL, must not reach the job's keeper.
    pub fn start(&self, program: &mut Program, guard: &Guard) -> Result<(), Errno> {
        // A group whose leader is outside our pid namespace reads 0, and the job could not join it.
        let group = Some(self.relay.group)
            .filter(|&group| group != OURSELVES && setpgid(OURSELVES, OURSELVES).is_ok());
        let job = program.spawn(group, guard.lease.deadline())?;
        self.job.set(Some(job));
        self.leaves_session
            .set(job.began + group.map_or(Duration::ZERO, |_| Duration::from_millis(5)));
        Ok(())
    }

    /// In the job's session, we would change whether its group counts as orphaned, and with that
    /// when the kernel hangs it up. But a new session is costly, so it waits until the job is going.
    pub(super) fn leave_session(&self) {
        if self.leaves_session.replace(Moment::NEVER) != Moment::NEVER {
            // The leader of a group can't start a session.
            let _ = (setpgid(OURSELVES, self.relay.group), setsid());
        }
    }

    /// Watches over the job and what it leaves behind, until the lock can be released.
    pub fn supervise(&self, guard: &mut Guard, leftovers: &Leftovers) -> Finish {
        loop {
            if self.leaves_session.get().has_passed() {
                self.leave_session();
            }
            guard.sleep(&self.relay.fds(), self.leaves_session.get());
            let has_children = self.catch_up();
            match (self.status.get(), self.reason_to_stop(guard)) {
                (Some(status), _) if !has_children => return Finish::Ended(status),
                (Some(status), None) => return self.outlast(status, guard, leftovers),
                (_, Some(reason)) => {
                    self.stop(guard, Sessions::All);
                    return Finish::Stopped(reason);
                }
                (None, None) => {}
            }
        }
    }

    pub(super) fn reason_to_stop(&self, guard: &Guard) -> Option<Stop> {
        guard.reason_to_stop().or(self.relay.front.is_closed().then_some(Stop::Abandoned))
    }

    pub(super) fn tree(&self, sessions: Sessions) -> Tree {
        Tree::below(&self.own).within(sessions)
    }

    pub(super) fn stop(&self, guard: &mut Guard, sessions: Sessions) {
        guard.stop(self.tree(sessions), &[self.relay.signals.as_fd()], |stopping| {
            let has_children = self.catch_up();
            // /proc can hide a process from its own parent.
            if let Some(job) = self.job.get().filter(|_| stopping.members.is_empty()) {
                let _ = kill(job.pid, stopping.signal);
            }
            // A scan can miss a process, but the kernel knows whether we have children.
            !has_children || stopping.finds_nobody() && !matches!(sessions, Sessions::All)
        });
    }

    /// Passes signals on and reaps. Says whether any child is left.
    pub(super) fn catch_up(&self) -> bool {
        // Usually the job has ended and left nothing, and the next holder is waiting.
        if !self.reap() {
            return false;
        }
        self.relay.pass_on(self.job.get());
        // That has consumed any SIGCHLD that came since the first look.
        self.reap()
    }

    fn reap(&self) -> bool {
        loop {
            match sys::reap(None, WNOHANG) {
                Reaped::Child(pid, status) if self.job.get().is_some_and(|job| job.pid == pid) => {
                    self.job.set(None);
                    self.status.set(Some(status));
                }
                Reaped::Child(..) => {}
                Reaped::NoneYet => return true,
                Reaped::NoChildren => return false,
            }
        }
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.relay.front.send(&Message::Done);
    }
}

impl Interruptible for Keeper {
    fn fds(&self) -> Vec<BorrowedFd<'_>> {
        vec![self.relay.front.as_fd()]
    }

    fn interruption(&self) -> Option<Interruption> {
        self.relay.pass_on(None);
        let signal = self.relay.interruption().map(Interruption::Signal);
        signal.or(self.relay.front.is_closed().then_some(Interruption::Abandoned))
    }
}

/// The status as a shell reports it.
pub fn shell_status(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or_default() as u8
}

/// The signal that a process died of, unless it exited or that was a real-time one.
pub fn fatal_signal(status: ExitStatus) -> Option<Signal> {
    status.signal()?.try_into().ok()
}
