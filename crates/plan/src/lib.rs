//! Sweep files and flags in, runs out.
//!
//! A reader for each format gives [`Experiment`]s, [`Overrides`] apply the flags, and [`plan`]
//! expands them into [`Run`]s, each of which can [render](Run::render) its command line.

mod axis;
mod checkpoints;
mod expand;
mod experiment;
mod identity;
mod inputs;
mod lint;
mod metrics;
mod order;
mod overrides;
mod patterns;
mod placeholder;
mod points;
mod problem;
mod random;
mod read;
mod recipe;
mod render;
mod run;
mod seeds;
mod shell;
mod slurm;
mod source;
pub mod units;
mod value;
mod yaml;

pub use axis::Axis;
pub use expand::{Plan, Request, plan};
pub use metrics::{Goal, Metric, MetricSpec, Reduce, value_pattern};
pub use overrides::{Overrides, parse_assignment, parse_axis};
pub use patterns::{compile as regex, matches as glob};
pub use problem::{Place, Problem, nearest};
pub use recipe::{Command, Recipe, Style};
pub use render::{Invocation, Setting};
pub use run::{Parent, Run, RunId};
pub use seeds::Seeds;
pub use shell::{first_program, is_plain as is_plain_word, rough_words, single_quoted};
pub use slurm::{Flag, Slurm};
pub use source::{Source, decode_leniently};
pub use value::{Key, Params, Value};
pub use yaml::{Data, load_data};
