//! What a launcher hands to a supervisor, and how it travels.
//!
//! A spec goes over a socket and never to disk, with the booking's descriptors attached.

use std::collections::BTreeMap;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use serde::{Deserialize, Serialize};
use stoker_host::{has_content, input_files, now_ms};
use stoker_metrics::Sources;
use stoker_model::{Code, Identity, Input, Key, Params, Placement, Started, Wiring, relocated};
use stoker_store::{AttemptFolder, Cleaned, Layout};
use stoker_view::{Tree, View};

const CONTROL_BYTES: usize = rustix::cmsg_space!(ScmRights(3));

/// One attempt, ready to start.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AttemptSpec {
    pub folder: AttemptFolder,
    pub run_dir: PathBuf,
    /// Where the run's folder goes first, and the file that says it has gone there already.
    pub replace: Option<(PathBuf, PathBuf)>,
    pub cwd: PathBuf,
    /// One for a run without ranks.
    pub ranks: Vec<RankSpec>,
    /// Inherited variables that its ranks do not get.
    pub unset: Vec<String>,
    pub has_ranks: bool,
    /// The run has `resume` parameters, so what it saves when it is stopped will be used.
    pub can_resume: bool,
    /// The first rank's command line as it may be stored.
    pub recorded_argv: Vec<String>,
    /// It has the run's `resume` parameters.
    #[serde(default)]
    pub is_resuming: bool,
    /// It runs a shell script that may end with 0 after a crash, and leave no mark of that.
    pub may_hide_crash: bool,
    pub metrics: Sources,
    pub store: PathBuf,
    pub timeout: Option<Duration>,
    pub grace: Duration,
    /// After this long with no output and no use of these GPUs, known by their UUIDs, it has hung.
    pub silence: Option<(Duration, Vec<String>)>,
    pub fail_on: Option<String>,
    pub expect: Vec<String>,
    /// The ledger, and the booking's name in it.
    pub booking: Option<(PathBuf, String)>,
    /// What no launcher has recorded, because a Slurm job began it.
    pub in_job: Option<(Placement, Code)>,
    /// Of any other attempt.
    pub code: Option<Code>,
    pub view: View,
    /// How its files are edited, if any is, and the values that go into them.
    pub edits: Option<(Arc<Wiring>, Params)>,
    /// The name of its version of the code, if that is not the working tree.
    #[serde(default)]
    pub revision: Option<Key>,
    /// The digest of each variable that its command expands.
    pub variables: BTreeMap<String, String>,
    /// The attempts before it in the run's present folder, newest first.
    pub earlier: Vec<AttemptFolder>,
    pub inputs: Vec<Input>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RankSpec {
    pub argv: Vec<String>,
    /// Over the inherited environment. Of two with one name, the later wins.
    pub env: Vec<(String, String)>,
    /// Files to write for it, such as `STOKER_PARAMS`.
    pub files: Vec<(PathBuf, String)>,
}

impl AttemptSpec {
    /// Tries to win the attempt for this supervisor. Only the winner may start its command.
    pub(crate) fn begin(&self, supervisor: &Identity, token: &str) -> stoker_store::Result<bool> {
        self.folder.begin(&Started {
            supervisor: supervisor.clone(),
            token: token.to_owned(),
            began_ms: now_ms(),
            cwd: self.cwd.clone(),
            argv: self.recorded_argv.clone(),
            in_job: self.in_job.clone(),
            code: self.code.clone(),
            folder: Some(self.folder.identity()?),
        })
    }

    /// The attempt with the paths that it has since its store was moved. `folder` is its own, held open.
    pub(crate) fn moved_to(&self, folder: AttemptFolder) -> Self {
        let now = folder.path().read_link().unwrap_or_default();
        let moved = |path: &PathBuf| {
            relocated(path, self.folder.path(), &now)
                .filter(|own| own.exists())
                .unwrap_or_else(|| path.clone())
        };
        let (run_dir, cwd, store) = (moved(&self.run_dir), moved(&self.cwd), moved(&self.store));
        let view = View { layer: self.view.layer.in_store(&store), ..self.view.clone() };
        Self { folder, run_dir, cwd, store, view, ..self.clone() }
    }

    /// Deleted files that it is given. A trainer may pass over a missing checkpoint, and start from nothing.
    pub(crate) fn cleaned_input(&self) -> Option<Cleaned> {
        let RankSpec { argv, env, .. } = self.ranks.first()?;
        let store = Layout::at(&self.store).ok()?;
        let id = self.run_dir.file_name()?.to_str()?.parse().ok()?;
        argv.iter()
            .chain(env.iter().map(|(_, value)| value))
            .find_map(|word| store.cleaned_under(word, id))
    }

    pub(crate) fn changed_input(&self) -> Option<&Input> {
        changed_input(&self.inputs, &self.cwd, self.view.frozen.as_ref())
    }

    /// Whether it may be ended for its numbers or for its silence.
    pub(crate) fn may_end_early(&self) -> bool {
        self.metrics.is_judged() || self.silence.is_some()
    }

    pub fn send(&self, mut socket: &UnixStream, descriptors: &[BorrowedFd]) -> io::Result<()> {
        let body = serde_json::to_vec(self)?;
        let message = [&body.len().to_ne_bytes()[..], &body].concat();
        let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(descriptors));
        let parts = [IoSlice::new(&message)];
        let send = || rustix::net::sendmsg(socket, &parts, &mut control, SendFlags::NOSIGNAL);
        let sent = rustix::io::retry_on_intr(send)?;
        socket.write_all(&message[sent..])
    }

    /// The next attempt. Its descriptors stay open across `exec`, so every rank holds the booking.
    /// Any error means that the launcher is gone.
    pub fn receive(mut socket: &UnixStream) -> io::Result<(Self, Vec<OwnedFd>)> {
        let mut length = 0usize.to_ne_bytes();
        let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let received = rustix::io::retry_on_intr(|| {
            let parts = &mut [IoSliceMut::new(&mut length)];
            rustix::net::recvmsg(socket, parts, &mut control, RecvFlags::empty())
        })?;
        let mut descriptors = Vec::new();
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(passed) = message {
                descriptors.extend(passed);
            }
        }
        socket.read_exact(&mut length[received.bytes..])?;
        let mut body = vec![0; usize::from_ne_bytes(length)];
        socket.read_exact(&mut body)?;
        Ok((serde_json::from_slice(&body)?, descriptors))
    }
}

/// The first of a run's inputs that is not what its id was made from.
pub fn changed_input<'a>(
    inputs: &'a [Input],
    cwd: &Path,
    frozen: Option<&Tree>,
) -> Option<&'a Input> {
    inputs.iter().find(|input| match frozen {
        Some(tree) => !tree.has_input(input, cwd),
        None => !has_content(input, &input_files(cwd, &input.pattern)),
    })
}
