//! The socket between a keeper and the process that stands by for it. Its closing is how each
//! learns of the other's death.

use std::cell::{Cell, RefCell};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;

use nix::sys::signal::Signal;
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socketpair};
use serde::{Deserialize, Serialize};

use super::process::Identity;
use super::signals::Caught;

#[derive(Serialize, Deserialize)]
pub enum Message {
    /// To the keeper: this came for the job.
    Signal(Caught),
    /// From the keeper: the job, or the wait for the lock, was ended by this signal.
    Killed(i32),
    /// From the keeper: the job has exited, but the lock stays held for what it left.
    Lingering { status: u8, notice: String },
    /// From the keeper: stop these, should I die.
    Guarding(Vec<Identity>),
    /// From the keeper: I have finished.
    Done,
}

/// What a keeper has said so far.
#[derive(Default)]
pub struct Reports {
    pub killed_by: Option<Signal>,
    pub lingering: Option<(u8, String)>,
    pub guarded: Vec<Identity>,
    pub is_done: bool,
}

impl Reports {
    pub fn read(&mut self, link: &Link) {
        for message in link.receive() {
            match message {
                Message::Killed(signal) => self.killed_by = Signal::try_from(signal).ok(),
                Message::Lingering { status, notice } => self.lingering = Some((status, notice)),
                Message::Guarding(processes) => self.guarded = processes,
                Message::Done => self.is_done = true,
                Message::Signal(_) => {}
            }
        }
    }
}

pub struct Link {
    socket: UnixStream,
    unread: RefCell<Vec<u8>>,
    is_closed: Cell<bool>,
}

impl Link {
    pub fn pair() -> io::Result<(Self, Self)> {
        let flags = SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK;
        let (one, other) = socketpair(AddressFamily::Unix, SockType::Stream, None, flags)?;
        let link = |fd| Self {
            socket: UnixStream::from(fd),
            unread: RefCell::default(),
            is_closed: false.into(),
        };
        Ok((link(one), link(other)))
    }

    /// Never blocks: a peer that is dead, or has been stopped for very long, goes without.
    pub fn send(&self, message: &Message) {
        let line = serde_json::to_string(message).expect("a message is plain data");
        // The first newline ends any line that was cut short.
        let _ = (&self.socket).write_all(format!("\n{line}\n").as_bytes());
    }

    /// Takes the messages that have come.
    pub fn receive(&self) -> Vec<Message> {
        let mut unread = self.unread.borrow_mut();
        let outcome = (&self.socket).read_to_end(&mut unread);
        self.is_closed.set(!outcome.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock));
        let Some(end) = unread.iter().rposition(|&byte| byte == b'\n') else { return vec![] };
        let lines: Vec<u8> = unread.drain(..=end).collect();
        let lines = lines.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
        lines.filter_map(|line| serde_json::from_slice(line).ok()).collect()
    }

    /// Whether the last [`Self::receive`] found that the peer had gone.
    pub fn is_closed(&self) -> bool {
        self.is_closed.get()
    }
}

impl AsFd for Link {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
