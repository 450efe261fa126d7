//! The words of stoker as plain types. Nothing here touches a file, a process or a clock.

mod amendment;
mod attempt;
mod booking;
mod code;
mod command;
mod curve;
mod data_key;
mod demand;
mod early_stop;

mod fate;
mod filter;
mod gpu;
mod gpu_state;
mod keys;
mod masking;
mod metric;
mod metric_name;
mod options;
mod outcome;
mod outline;

pub mod placeholder;
mod placement;
mod plan;
mod problem;
mod process;

mod recipe;

mod relocation;
mod revision;
mod run;

mod slurm;
mod state;
mod status;
mod store_paths;
mod stored;
mod summary;
mod text;
mod usage;
mod value;
mod version;
mod wait;
mod wiring;

pub use amendment::{Amendment, Preset, Presets};
pub use attempt::{Account, Attempt, Stop};
pub use booking::{Booking, Claim, Entry, Standing, Ticket};
pub use code::Code;
pub use command::{Command, rough_words};
pub use curve::Curve;
pub use data_key::{DataKey, SEED};
pub use demand::{Basis, Demand, MoreRoom};
pub use early_stop::{Condition, EarlyStop, Sign, StopCause, StopIf, rounded};
pub use fate::{Begun, Evidence, Fate, Presence, Started, fate};
pub use filter::{Filter, Test, all_hold};
pub use gpu::{Gpu, GpuProcess, Memory, Mode, Vendor, VisibleProcess};
pub use gpu_state::{GpuState, Share};
pub use keys::{LaunchKey, RunKey};
pub use masking::{masked, without_logins};
pub use metric::{Goal, Metric, MetricSpec, Reduce};
pub use metric_name::{
    MetricName, NAME_JOINERS, is_counter, is_held_out, is_maximised, is_same_name, is_share,
    is_timing,
};
pub use options::{Options, Selection};
pub use outcome::{Cause, Outcome, Symptom, Verdict};
pub use outline::Outline;
pub use placement::{PlacedGpu, Placement, SlurmJob};
pub use plan::{Plan, SourceKey, Study, Unmade};
pub use problem::{Place, Problem, nearest};
pub use process::{EnclosingJob, Identity, Liveness, Process};
pub use recipe::{Recipe, Style, Wandb};
pub use relocation::relocated;
pub use revision::{CODE, WORKING};
pub use run::{Input, Parent, Run, RunId};
pub use slurm::{Flag, Slurm, Task};
pub use state::State;
pub use status::{
    AttemptEnd, Circumstances, Hold, Reason, RetryCounts, RunEvent, StartedAttempt, Status,
};
pub use store_paths::{StorePaths, resolve, utf8};
pub use stored::StoredRun;
pub use summary::{FileUse, Latest, MetricValues, Number, Places, Summary};
pub use text::{Mib, count, is_among, listed, some_gpus};
pub use usage::{Conditions, Usage};
pub use value::{Key, Params, Value, inside_quotes, is_integer};
pub use version::{Content, Version};
pub use wait::{Shortage, Wait, Waits};
pub use wiring::{
    Arguments, Dialect, Edit, EditedFile, Inquiry, ListForm, Route, Shape, Slot, Syntax, Truth,
    Wiring,
};
