//! What a result was made from, and whether that has changed.
//!
//! A supervisor turns the events of an attempt's view into a [`stoker_model::Version`], which the
//! [`Shelf`] keeps under a name made from its content. [`Versions`] finds those of stored runs, and
//! [`Outdated`] the runs whose version is no longer the present one.

mod comments;
mod data_set;
mod digests;
mod hash;
mod outdated;
mod recording;
mod reuse;
mod shelf;
mod source_names;
mod variables;
mod versions;

pub use comments::without_comments;
pub use digests::Digests;
pub use outdated::Outdated;
pub use recording::{Recording, has_seen_all};
pub use reuse::reuse_results;
pub use shelf::Shelf;
pub use variables::{expanded_variables, variable_digest};
pub use versions::Versions;
