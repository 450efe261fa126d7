//! Groups of flags that several commands share.

mod changes;
mod checkpoint;
mod files;
mod gpus;
mod place;
mod select;
mod sweep;
mod threads;

pub use changes::{ChangeArgs, LoanArgs};
pub use checkpoint::checkpoint_path;
pub use gpus::GpuArgs;
pub use place::{here, layout};
pub use select::{SelectArgs, open_store};
pub use sweep::{QueueArgs, SweepArgs};
pub use threads::Threads;
