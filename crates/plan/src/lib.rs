//! Sweep files and flags in, runs out.
//!
//! A reader for each format gives [`Experiment`]s, [`Overrides`] apply the flags, and a [`Sweep`]
//! expands them into runs, each of which can render its command line.

mod axis;
mod checkpoints;
mod clashes;
mod compare;
mod design;
mod distribution;
mod expand;
mod experiment;
mod flags;
mod identity;
mod inputs;
mod lint;
mod only_if;
mod order;
mod outline;
mod overrides;
mod points;
mod read;
mod relations;
mod remarks;
mod repeats;
mod request;
mod seeds;
mod source;
mod stop_if;
mod sweep;
pub mod units;
mod wiring;
mod yaml;

pub use axis::Axis;
pub use clashes::of_file as clashes_in_file;
pub use design::{AutoSeeds, Design};
pub use flags::{parse_assignment, parse_axis, parse_filter, parse_searched};
pub use inputs::Digests;
pub use overrides::Overrides;
pub use read::{is_sweep_file, json_schema, parse_slurm_time};
pub use request::Request;
pub use seeds::Seeds;
pub use source::Source;
pub use stop_if::{StopWhen, parse_stop_if};
pub use sweep::{Addition, Known, Sweep, Top};
pub use wiring::rewire;
pub use yaml::{Data, load_data};
