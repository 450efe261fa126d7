//! What each command does to a store, in a file of the command's name. Any terminal may do these,
//! whether a launcher lives or not.

pub mod cancel;
pub mod clean;
pub mod large_files;
pub mod needs;
pub mod pause;
mod presets;
pub mod rerun;
pub mod resume;
pub mod rm;
pub mod room;
pub mod run;
pub mod set;
mod takeover;
pub mod wait;
