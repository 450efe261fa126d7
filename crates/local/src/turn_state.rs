//! Where a launcher stands among those of its store.

use std::collections::BTreeSet;
use std::time::Instant;

use stoker_model::LaunchKey;
use stoker_store::Turn;

/// The offered runs of one kind, each with its position, in the order of their turns.
type Turns = BTreeSet<(Turn, usize)>;

#[derive(Default)]
pub struct TurnState {
    /// The launch that takes turns. A Slurm worker has none, since it is in no store's queue.
    pub launch: Option<LaunchKey>,
    pub on_cpu: Turns,
    pub on_gpus: Turns,
    pub next_look: Option<Instant>,
    pub posted: Option<Turn>,
    /// What the other launchers had at the last look: cores, and turns before this one.
    pub others_running: usize,
    pub others_ahead: usize,
    /// How many more cores it may take, as far as they are concerned.
    pub cpu_room: Option<usize>,
}
