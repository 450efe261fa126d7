//! Waiting for signals and descriptors together.

use std::ffi::c_int;
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::SignalOnly;

/// Signals that are caught instead of acting. Unlike ignored ones, they act again in children.
pub struct Signals(SignalDelivery<UnixStream, SignalOnly>);

#[derive(Default)]
pub struct Wakeup {
    pub signals: Vec<c_int>,
    /// For each descriptor, whether it has data or has been closed.
    pub ready: Vec<bool>,
}

impl Signals {
    pub fn catch(signals: &[c_int]) -> io::Result<Self> {
        let (read, write) = UnixStream::pair()?;
        SignalDelivery::with_pipe(read, write, SignalOnly, signals).map(Self)
    }

    /// Sleeps until a signal comes, a descriptor is ready, or `timeout` has passed.
    pub fn wait(&mut self, descriptors: &[BorrowedFd], timeout: Duration) -> io::Result<Wakeup> {
        let watched = descriptors.iter().map(|fd| PollFd::new(fd, PollFlags::IN));
        let mut watched: Vec<_> =
            watched.chain([PollFd::new(self.0.get_read(), PollFlags::IN)]).collect();
        let timeout = Timespec::try_from(timeout).ok();
        let interrupted = match rustix::event::poll(&mut watched, timeout.as_ref()) {
            Err(rustix::io::Errno::INTR) => true,
            polled => polled.map(|_| false)?,
        };
        let mut ready: Vec<bool> = watched.iter().map(|fd| !fd.revents().is_empty()).collect();
        let signalled = ready.pop() == Some(true) || interrupted;
        let signals = if signalled { self.0.pending().collect() } else { Vec::new() };
        Ok(Wakeup { signals, ready })
    }
}
