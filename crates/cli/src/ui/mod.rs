//! One voice for all output. Results go to standard output, and everything else to standard error.

/// Tells a note, which is written as for `format!`.
macro_rules! note {
    ($($text:tt)+) => { $crate::ui::tell(&$crate::ui::note(&format!($($text)+))) };
}

mod confirm;
mod label;
mod output;
pub mod overview;
mod progress;
pub mod results;
mod secrets;
mod summary;
mod table;
mod tally;
mod text;

pub use confirm::{changed_names, confirm, confirm_deletion, tell_of_needs};
pub use label::Labels;
pub use output::{print, print_json, try_json};
pub use progress::{Progress, WaitLog};
pub use secrets::{MASKER, masked_invocation, masker_of};
pub use summary::{conclude, tell_of_unmade};
pub use table::Table;
pub use tally::Tally;
pub use text::{
    clean, command_line, duration, edits_note, error, figure, latest, note, state_style, tell,
    tell_of_lock_holder, warn, warn_that, warning,
};
