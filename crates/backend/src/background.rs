//! Slow work, such as git and `sbatch`, on a thread beside the launcher's loop.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{Receiver, Sender};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use rustix::event::EventfdFlags;
use stoker_host::{Context, IoError};

type Work = Box<dyn FnOnce() + Send>;

/// Does one piece of work after another. Its thread starts with the first.
pub struct Background<T> {
    queue: Option<Sender<Work>>,
    sender: Sender<thread::Result<T>>,
    results: Receiver<thread::Result<T>>,
    /// Readable while there are results to take.
    bell: Arc<OwnedFd>,
    pending: usize,
}

impl<T: Send + 'static> Background<T> {
    pub fn new() -> Result<Self, IoError> {
        let bell = rustix::event::eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)
            .doing("make an event descriptor")?;
        let (sender, results) = mpsc::channel();
        Ok(Self { queue: None, sender, results, bell: bell.into(), pending: 0 })
    }

    pub fn start(&mut self, work: impl FnOnce() -> T + Send + 'static) {
        let sender = self.sender.clone();
        let bell = self.bell.clone();
        let work: Work = Box::new(move || {
            _ = sender.send(panic::catch_unwind(AssertUnwindSafe(work)));
            _ = rustix::io::write(&*bell, &1u64.to_ne_bytes());
        });
        self.pending += 1;
        self.queue = self.queue.take().or_else(spawn);
        match &self.queue {
            Some(queue) => _ = queue.send(work),
            // A host that has no thread to spare must not stop the queue.
            None => work(),
        }
    }

    /// The results that are there. A panic of the work goes on in the caller.
    pub fn finished(&mut self) -> Vec<T> {
        if self.pending == 0 {
            return Vec::new();
        }
        _ = rustix::io::read(&*self.bell, &mut [0; 8]);
        let results = Vec::from_iter(self.results.try_iter().map(resume_panic));
        self.pending -= results.len();
        results
    }

    /// Waits a while for the next result, if any work is pending.
    pub fn wait(&mut self, patience: Duration) -> Option<T> {
        let result = (self.pending > 0).then(|| self.results.recv_timeout(patience))?.ok()?;
        self.pending -= 1;
        Some(resume_panic(result))
    }

    /// Readable when there may be a result. `None` while no work is pending.
    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        (self.pending > 0).then(|| self.bell.as_fd())
    }
}

fn spawn() -> Option<Sender<Work>> {
    let (queue, work) = mpsc::channel::<Work>();
    thread::Builder::new().spawn(move || work.into_iter().for_each(|work| work())).ok()?;
    Some(queue)
}

fn resume_panic<T>(result: thread::Result<T>) -> T {
    result.unwrap_or_else(|panic| panic::resume_unwind(panic))
}
