//! From a run to the exact words and variables of its process. A parameter's value never becomes
//! syntax on the way.

mod rank_launcher;
mod render;
mod scope;
mod script;
mod setting;
pub mod shell;
mod style;
pub mod wandb;

pub use rank_launcher::{RankLauncher, spans_machines};
pub use render::{Invocation, Render};
pub use setting::Setting;
