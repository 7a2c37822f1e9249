//! A channel that carries bytes, and the windows of the messages on it.
//!
//! Streams have no stamps. A message arrived when its last byte did, which was after the stream was last seen empty.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use super::dialler::users_error;
use super::outflow::Outflow;
use super::process::Process;
use super::tls::Tls;
use super::{Channel, Context, system};
use crate::driver::{Closure, Manner};
use crate::link::{Datagram, Notice, Peer};
use crate::time::{Nanos, Time, Window};
use crate::wire::framing::{self, Frame, Splitter};

/// How many bytes a serial adapter may hold back to pass them on together.
const ADAPTER_BYTES: usize = 64;
const LEAST_PATIENCE: Nanos = Nanos::seconds(5);
const LARGEST_BACKLOG: usize = 64 << 20;

pub enum Medium {
    Tcp {
        needs_acknowledging: bool,
    },
    Process(Process),
    /// A serial line. A pseudo-terminal's other end is held open, so that it outlasts those who use it.
    Line {
        byte_time: Nanos,
        _other_end: Option<OwnedFd>,
    },
    Stdio,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sending {
    Open,
    /// It is to be shut once all has left.
    Ending,
    Over,
}

pub struct Stream {
    /// If the medium has one for each direction. It is dropped first, which asks a process to end.
    writer: Option<File>,
    file: File,
    pub(super) tls: Option<Tls>,
    medium: Medium,
    pub(super) splitter: Splitter,
    outflow: Outflow,
    sending: Sending,
    is_closed: bool,
    last_heard: Time,
    /// An instant at which the messages still in `outflow` had not left, and when one last did.
    unsent_at: Time,
    moved_at: Time,
}

impl From<Stream> for Channel {
    fn from(stream: Stream) -> Self {
        Self::Stream(Box::new(stream))
    }
}

impl Stream {
    pub(super) fn new(file: impl Into<OwnedFd>, writer: Option<OwnedFd>, medium: Medium) -> io::Result<Self> {
        let file = File::from(file.into());
        rustix::io::ioctl_fionbio(&file, true)?;
        writer.iter().try_for_each(|writer| rustix::io::ioctl_fionbio(writer, true))?;
        Ok(Self {
            writer: writer.map(File::from),
            file,
            tls: None,
            medium,
            splitter: Splitter::default(),
            outflow: Outflow::default(),
            sending: Sending::Open,
            is_closed: false,
            last_heard: Time::ZERO,
            unsent_at: Time::ZERO,
            moved_at: Time::ZERO,
        })
    }

    pub(super) fn descriptors(&self) -> [Option<BorrowedFd<'_>>; 2] {
        let aside = if let Medium::Process(process) = &self.medium { Some(process.errors()) } else { None };
        [Some(self.file.as_fd()), aside]
    }

    fn byte_time(&self) -> Nanos {
        if let Medium::Line { byte_time, .. } = self.medium { byte_time } else { Nanos::ZERO }
    }

    pub(super) fn unfinished(&self) -> &[u8] {
        self.splitter.unfinished()
    }

    /// How long a frame that has not been read yet may already have been on a serial line.
    pub(super) fn lag(&self) -> Nanos {
        self.byte_time() * (self.unfinished().len() + ADAPTER_BYTES) as i64
    }

    pub(super) fn remark(&self, now: Time) -> Option<String> {
        (!self.unfinished().is_empty() && now - self.last_heard > Nanos::millis(10)).then(|| {
            format!(
                "{} bytes had come that make no whole frame; is the framing right?",
                self.unfinished().len()
            )
        })
    }

    pub(super) fn process(&mut self) -> Option<&mut Process> {
        if let Medium::Process(process) = &mut self.medium { Some(process) } else { None }
    }

    pub(super) fn read_aside(&mut self, buffer: &mut [u8]) {
        if let Medium::Process(process) = &mut self.medium {
            process.read_errors(buffer);
        }
    }

    /// Reads once, and says whether more may be waiting.
    pub(super) fn read(&mut self, peer: Peer, since: Time, has_hung_up: bool, context: &mut Context) -> bool {
        if self.is_closed {
            return false;
        }
        let result = self.file.read(&mut context.buffer);
        let within = Window::new(since, context.clock.now());
        let length = *result.as_ref().unwrap_or(&0);
        if length > 0 {
            self.last_heard = within.latest;
            if let Medium::Tcp { needs_acknowledging } = &mut self.medium {
                *needs_acknowledging = true;
            }
        }
        let ending = match (self.take_in(peer, length, within, context), result) {
            (Err(error), _) => Err(error),
            (Ok(true), _) | (_, Ok(0)) => Ok(()),
            // A terminal hands over less than it holds.
            (_, Ok(_)) => {
                return has_hung_up
                    || length == context.buffer.len()
                    || length >= system::TERMINAL_BYTES && self.is_line();
            }
            (_, Err(error)) if error.kind() == ErrorKind::WouldBlock => return false,
            (_, Err(error)) if error.kind() == ErrorKind::Interrupted => return true,
            (_, Err(error)) => Err(error),
        };
        let Some(closure) = self.closure(ending, &mut context.buffer) else { return true };
        let framing = &context.framings[context.bundling.split(peer).1];
        self.splitter.finish(framing, |frame| report(frame, peer, within, Nanos::ZERO, &mut context.news));
        self.is_closed = true;
        context.news.next(Notice::Closed { peer, closure, within });
        false
    }

    fn is_line(&self) -> bool {
        matches!(self.medium, Medium::Line { .. })
    }

    /// Passes on the frames that the buffer's first `length` bytes complete. Says whether TLS has been closed.
    #[inline]
    fn take_in(
        &mut self,
        peer: Peer,
        length: usize,
        within: Window,
        context: &mut Context,
    ) -> io::Result<bool> {
        let (byte_time, Context { bundling, framings, buffer, news, .. }) = (self.byte_time(), context);
        let framing = &framings[bundling.split(peer).1];
        let mut split = |bytes: &mut [u8]| {
            self.splitter.split(framing, bytes, |frame| report(frame, peer, within, byte_time, news));
        };
        match &mut self.tls {
            Some(tls) => tls.decrypt(&buffer[..length], &mut self.outflow.bytes, split),
            None if length == 0 => Ok(false),
            None => {
                split(&mut buffer[..length]);
                Ok(false)
            }
        }
    }

    /// `None` while a process is still on its way out.
    fn closure(&mut self, ending: io::Result<()>, buffer: &mut [u8]) -> Option<Closure> {
        let (manner, text) = match (&mut self.medium, ending) {
            (Medium::Process(process), _) => return process.closure(buffer),
            (Medium::Line { .. }, _) => (Manner::Broken, "the serial line hung up".to_owned()),
            (_, Ok(())) => (Manner::Orderly, "the device closed the connection".to_owned()),
            (_, Err(error)) if error.kind() == ErrorKind::ConnectionReset => {
                (Manner::Orderly, "the device reset the connection".to_owned())
            }
            (_, Err(error)) => (Manner::Broken, format!("the connection broke: {error}")),
        };
        Some(Closure { manner, text, last_words: String::new() })
    }

    /// A delayed acknowledgement would hold back the device's next reply for 40 ms, by Nagle's algorithm.
    pub(super) fn acknowledge(&mut self) {
        if let Medium::Tcp { needs_acknowledging } = &mut self.medium
            && std::mem::take(needs_acknowledging)
        {
            system::acknowledge_now(&self.file);
        }
    }

    pub(super) fn has_to_send(&self) -> bool {
        self.sending == Sending::Ending
            || !self.outflow.is_empty()
            || self.tls.as_ref().is_some_and(Tls::has_plain)
    }

    fn begin_to_send(&mut self, now: impl FnOnce() -> Time) {
        if !self.has_to_send() {
            let now = now();
            (self.unsent_at, self.moved_at) = (now, now);
        }
    }

    #[inline]
    pub(super) fn queue(&mut self, message: &[u8], peer: Peer, context: &Context) -> io::Result<()> {
        if self.sending != Sending::Open {
            return Ok(());
        }
        self.begin_to_send(|| context.clock.now());
        let write = |out: &mut Vec<u8>| {
            framing::write(&context.framings[context.bundling.split(peer).1], message, out).map_err(
                |reason| {
                    users_error(format!("a message of {} bytes cannot be framed: {reason}", message.len()))
                },
            )
        };
        match &mut self.tls {
            Some(tls) => tls.queue(write, &mut self.outflow),
            None => write(&mut self.outflow.bytes).map(|()| self.outflow.mark(1)),
        }
    }

    pub(super) fn shut(&mut self, now: Time) {
        self.begin_to_send(|| now);
        if self.sending == Sending::Open {
            self.sending = Sending::Ending;
        }
    }

    pub(super) fn release(&mut self) {
        self.end_sending();
        if let Medium::Process(process) = &mut self.medium {
            process.expect_exit();
        }
    }

    fn end_sending(&mut self) {
        if let Some(tls) = self.tls.as_mut().filter(|_| self.outflow.backlog() == 0) {
            tls.close(&mut self.file);
        }
        if matches!(self.medium, Medium::Tcp { .. }) {
            let _ = rustix::net::shutdown(&self.file, rustix::net::Shutdown::Write);
        }
        (self.writer, self.sending, self.outflow) = (None, Sending::Over, Outflow::default());
    }

    /// Writes what the stream takes, tells which messages have left, and says whether any have not.
    pub(super) fn flush(&mut self, peer: Peer, context: &mut Context) -> bool {
        if let Some(tls) = &mut self.tls {
            tls.seal(&mut self.outflow);
        }
        let (before, byte_time) = (context.clock.now(), self.byte_time());
        let ready = self.outflow.ready(before, byte_time);
        // After an error the messages stay undelivered, and reading shows what has become of the other end.
        let written = match ready.is_empty() || self.sending == Sending::Over {
            true => 0,
            false => self.writer.as_ref().unwrap_or(&self.file).write(ready).unwrap_or(0),
        };
        let mut unsent = 0;
        if let Medium::Tcp { needs_acknowledging } = &mut self.medium {
            unsent = system::unsent_bytes(&self.file);
            *needs_acknowledging &= written <= unsent;
        }
        let mut after = context.clock.now();
        if written > 0 {
            self.outflow.wrote(written, after, byte_time);
        }
        let mut count = self.outflow.take_departed(unsent);
        let line_free_at = self.outflow.line_free_at;
        if self.sending == Sending::Ending && self.outflow.is_empty() {
            self.end_sending();
            (count, after) = (count + 1, context.clock.now());
        }
        if count > 0 {
            let within = Window::new(self.unsent_at, after.max(line_free_at));
            context.news.first(Notice::Delivered { peer, count, within });
        }
        if count > 0 || written > 0 {
            self.moved_at = after.max(line_free_at);
        }
        self.unsent_at = before;
        if after - self.moved_at > context.patience.max(LEAST_PATIENCE)
            || self.outflow.backlog() > LARGEST_BACKLOG
        {
            let text = format!("it has taken no input for {}", after - self.moved_at);
            let closure = Closure { manner: Manner::Broken, text, last_words: String::new() };
            // Not among the datagrams, since this may be between two receives.
            if !std::mem::replace(&mut self.is_closed, true) {
                context.news.first(Notice::Closed { peer, closure, within: Window::at(after) });
            }
            self.end_sending();
        }
        self.has_to_send()
    }
}

/// On a serial line a frame left the device a whole transmission before its last byte came.
#[inline]
fn report(frame: Frame<'_>, peer: Peer, read: Window, byte_time: Nanos, news: &mut super::News) {
    const SHOWN: usize = 64;
    let on_the_line = byte_time * (frame.length + frame.followed_by.min(ADAPTER_BYTES)) as i64;
    let within = Window::new(read.earliest - on_the_line, read.latest);
    match frame.damage {
        None => news.datagram(Datagram { bytes: frame.bytes, peer, arrival: within }),
        Some(damage) => {
            let bytes = frame.bytes[..frame.bytes.len().min(SHOWN)].to_vec();
            news.next(Notice::Damaged { peer, bytes, damage });
        }
    }
}
