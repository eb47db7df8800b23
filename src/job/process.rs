//! Processes as /proc shows them. Its pids are those of the namespace that mounted it, which may
//! not be ours, so signals go by a handle on the process's folder.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsFd;

use nix::errno::Errno;
use nix::libc::{EACCES, ENOENT, EPERM, ESRCH};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, User, geteuid, gethostname, getpid};
use serde::{Deserialize, Serialize};

use super::sys;
use crate::lock::Who;

/// Tells a process from any other that has had, or will have, its pid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Identity {
    /// In clock ticks since boot. It comes first, so that parents sort before their children.
    pub started: u64,
    pub pid: i32,
}

#[derive(Clone, Debug)]
pub struct Process {
    pub id: Identity,
    pub parent: i32,
    pub session: i32,
    pub name: String,
    pub state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Running,
    Stopped,
    Dead,
}

impl Process {
    pub fn own() -> io::Result<Self> {
        Self::read("self")
            .ok_or_else(|| io::Error::other("cannot read /proc/self/stat; mount /proc"))
    }

    /// Fails if it may have missed someone, as for want of descriptors.
    pub fn all() -> io::Result<Vec<Self>> {
        let mut all = Vec::new();
        for entry in fs::read_dir("/proc")? {
            let Some(pid) = entry?.file_name().to_str().and_then(|name| name.parse::<i32>().ok())
            else {
                continue;
            };
            match Self::try_read(pid) {
                Ok(process) => all.extend(process),
                Err(error)
                    if matches!(error.raw_os_error(), Some(ENOENT | ESRCH | EACCES | EPERM)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(all)
    }

    pub fn read(pid: impl Display) -> Option<Self> {
        Self::try_read(pid).ok()?
    }

    fn try_read(pid: impl Display) -> io::Result<Option<Self>> {
        let mut stat = [0; 1024];
        let length = File::open(format!("/proc/{pid}/stat"))?.read(&mut stat)?;
        Ok(Self::parse(&String::from_utf8_lossy(&stat[..length])))
    }

    /// Whether it is part of an rlock that the job runs.
    pub fn is_rlock(&self) -> bool {
        self.name == "rlock"
    }

    /// Signals this very process, if it is still there and we may.
    pub fn signal(&self, signals: &[Signal]) {
        let pid = self.id.pid;
        let Ok(handle) = File::open(format!("/proc/{pid}")) else { return };
        // Checking after the open closes the race with a reuse of the pid.
        if pid <= 1 || Self::read(pid).is_none_or(|found| found.id != self.id) {
            return;
        }
        let counts_pids_as_we_do = || Self::own().is_ok_and(|own| own.id.pid == getpid().as_raw());
        for &signal in signals {
            // A sandbox may forbid the call, and a job that can't be stopped is the greater evil.
            if let Err(Errno::ENOSYS | Errno::EPERM) =
                sys::pidfd_signal(handle.as_fd(), signal, self.is_rlock())
                && counts_pids_as_we_do()
            {
                let _ = kill(Pid::from_raw(pid), signal);
            }
        }
    }

    fn parse(stat: &str) -> Option<Self> {
        // The name may hold spaces and brackets of its own.
        let (pid, rest) = stat.split_once(" (")?;
        let (name, rest) = rest.rsplit_once(") ")?;
        let fields: Vec<_> = rest.split(' ').take(20).collect();
        let [state, parent, _group, session, .., threads, _timer, started] = fields[..] else {
            return None;
        };
        Some(Self {
            id: Identity { started: started.parse().ok()?, pid: pid.parse().ok()? },
            parent: parent.parse().ok()?,
            session: session.parse().ok()?,
            name: name.to_owned(),
            state: match state {
                // A process whose first thread has ended looks like a zombie while others work on.
                "Z" | "X" if matches!(threads, "0" | "1") => State::Dead,
                "T" => State::Stopped,
                _ => State::Running,
            },
        })
    }
}

impl Identity {
    /// A name that is unique across the fleet.
    pub fn global_name(self) -> String {
        format!("{}:{}:{}", host_name(), self.pid, self.started)
    }
}

/// The global names of this process and those that it descends from.
pub fn ancestors() -> Vec<String> {
    std::iter::successors(Process::own().ok(), |process| Process::read(process.parent))
        .map(|process| process.id.global_name())
        .collect()
}

/// A contender on this host, run by this user.
pub fn who(pid: i32, program: String, note: Option<String>) -> Who {
    Who { host: host_name(), user: user_name(), pid, program, note }
}

pub fn host_name() -> String {
    gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

pub fn user_name() -> String {
    let uid = geteuid();
    let listed = User::from_uid(uid).ok().flatten().map(|user| user.name);
    // A static build doesn't see the users of a directory service.
    listed.or_else(|| std::env::var("LOGNAME").ok()).unwrap_or_else(|| uid.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pose_as_other_fields() {
        let stat = "7 (a) Z 1 (b) T 5 7 6 0 -1 4 0 0 0 0 0 0 0 0 20 0 1 0 99 1000 10";
        let process = Process::parse(stat).unwrap();
        assert_eq!(process.id, Identity { started: 99, pid: 7 });
        assert_eq!((process.parent, process.session, process.state), (5, 6, State::Stopped));
        assert_eq!(process.name, "a) Z 1 (b");
    }
}
