//! Records a project's sources and its Python packages, and gives them back.
//!
//! A [`Project`] chooses its sources and lists them as a [`Snapshot`]. The [`Archive`] keeps each
//! content once.

mod archive;
mod choice;
mod git;
mod globs;
mod index;
mod links;
mod manifest;
mod names;
mod packages;
mod patch;
mod project;
mod restore;
mod revision;
mod secrets;
mod walk;
mod watch;

pub use archive::Archive;
pub use index::content;
pub use manifest::{Entry, Mode, Omission, Role, Snapshot};
pub use names::{is_code, is_text, may_be_looked_for};
pub use packages::{Interpreter, Interpreters, Packages};
pub use project::{Launch, Project, Recorded};
pub use restore::{check_out, folder_in_memory, make_tree, unmask};
pub use secrets::without_secrets;

type Result<T> = std::result::Result<T, stoker_host::IoError>;
