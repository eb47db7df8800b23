//! Starting the job as if rlock were not there.

use std::ffi::{CStr, CString, OsString, c_char, c_int, c_void};
use std::mem::{self, MaybeUninit};
use std::os::unix::ffi::OsStrExt;
use std::ptr;
use std::time::Duration;

use nix::errno::Errno;
use nix::libc;
use nix::sys::prctl;
use nix::sys::signal::{SigEvent, SigevNotify, Signal};
use nix::sys::timer::{Expiration, Timer, TimerSetTimeFlags};
use nix::time::ClockId;
use nix::unistd::{Pid, getpid, getppid, setpgid};

use super::relay::Job;
use super::{signals, sys};
use crate::clock::Moment;

/// A command line and its environment, made ready before the wait so that the start is quick.
pub struct Program {
    arguments: Vec<CString>,
    inherited: Vec<&'static CStr>,
    names: &'static [&'static str],
    own: Vec<CString>,
    /// The child's. execvpe puts a path on it, and for a script with no `#!` a copy of argv.
    stack: Vec<u128>,
}

impl Program {
    /// `names` are the variables that [`Self::set_variables`] will give values to.
    pub fn new(arguments: &[OsString], names: &'static [&'static str]) -> Self {
        let is_own = |entry: &CStr| {
            let name = entry.to_bytes().split(|&byte| byte == b'=').next();
            names.iter().any(|own| name == Some(own.as_bytes()))
        };
        Self {
            arguments: arguments.iter().map(|argument| c_string(argument.as_bytes())).collect(),
            inherited: sys::environment().filter(|entry| !is_own(entry)).collect(),
            names,
            own: vec![],
            stack: Vec::with_capacity(2048 + arguments.len()),
        }
    }

    pub fn set_variables(&mut self, values: &[&str]) {
        self.own = self
            .names
            .iter()
            .zip(values)
            .map(|(name, value)| c_string(format!("{name}={value}")))
            .collect();
    }

    /// Becomes the job, or says why not.
    pub fn exec(&self) -> Errno {
        Launch::new(self).exec()
    }

    /// Starts the job as our child, in `group`. One that is not under way by `deadline` never starts.
    pub(super) fn spawn(&mut self, group: Option<Pid>, deadline: Moment) -> Result<Job, Errno> {
        let mut launch = Launch { group, deadline, ..Launch::new(self) };
        let job = launch.clone_and_exec(self.stack.spare_capacity_mut())?;
        match launch.failure {
            None => Ok(Job { pid: job, began: launch.began }),
            Some(errno) => {
                sys::reap(Some(job), 0);
                Err(errno)
            }
        }
    }
}

/// All that the child needs, since it must not allocate.
struct Launch {
    argv: Vec<*const c_char>,
    envp: Vec<*const c_char>,
    keeper: Pid,
    group: Option<Pid>,
    deadline: Moment,
    began: Moment,
    failure: Option<Errno>,
}

impl Launch {
    fn new(program: &Program) -> Self {
        let Program { arguments, inherited, own, .. } = program;
        let argv = arguments.iter().map(|word| word.as_ptr()).chain([ptr::null()]).collect();
        let entries = inherited.iter().copied().chain(own.iter().map(CString::as_c_str));
        let envp = entries.map(CStr::as_ptr).chain([ptr::null()]).collect();
        Self {
            argv,
            envp,
            keeper: getpid(),
            group: None,
            deadline: Moment::NEVER,
            began: Moment::NEVER,
            failure: None,
        }
    }

    /// As posix_spawn does, which itself can neither set a parent-death signal nor run a script
    /// that has no `#!`. Sharing our memory until the exec is much cheaper than a fork.
    fn clone_and_exec(&mut self, stack: &mut [MaybeUninit<u128>]) -> Result<Pid, Errno> {
        let top = stack.as_mut_ptr_range().end.cast();
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
        // SAFETY: we are suspended until the child has called exec or exited, so it has `self` and
        // the stack to itself. It takes no lock, and there is no signal handler that could run in it.
        let pid = unsafe { libc::clone(Self::in_child, top, flags, ptr::from_mut(self).cast()) };
        Errno::result(pid).map(Pid::from_raw)
    }

    extern "C" fn in_child(launch: *mut c_void) -> c_int {
        // SAFETY: this is the `&mut self` of `clone_and_exec`, whose caller is suspended.
        let launch = unsafe { &mut *launch.cast::<Self>() };
        let _ = launch.group.map(|group| setpgid(Pid::from_raw(0), group));
        // The backstop for when all of rlock is killed. The keeper may have died before it was set.
        let _ = prctl::set_pdeathsig(Signal::SIGKILL);
        if getppid() == launch.keeper {
            launch.die_at_deadline();
            launch.began = Moment::now();
            launch.failure = Some(launch.exec());
        }
        sys::exit(127)
    }

    /// The keeper can renew nothing while the exec hangs, as on a stalled mount. An exec that
    /// works deletes the timer.
    fn die_at_deadline(&self) {
        let kill = SigEvent::new(SigevNotify::SigevSignal { signal: Signal::SIGKILL, si_value: 0 });
        if let Ok(mut timer) = Timer::new(ClockId::CLOCK_BOOTTIME, kill) {
            let delay = self.deadline.remaining().max(Duration::from_nanos(1));
            let _ = timer.set(Expiration::OneShot(delay.into()), TimerSetTimeFlags::empty());
            mem::forget(timer);
        }
    }

    fn exec(&self) -> Errno {
        signals::restore();
        // SAFETY: both arrays end in null, and point into a `Program` that outlives this.
        unsafe { libc::execvpe(self.argv[0], self.argv.as_ptr(), self.envp.as_ptr()) };
        Errno::last()
    }
}

fn c_string(bytes: impl Into<Vec<u8>>) -> CString {
    CString::new(bytes).expect("arguments and variables hold no NUL")
}
