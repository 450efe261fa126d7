//! Runs grouped into points, with statistics over their seeds.

mod baseline;
mod doubts;
mod grouping;
mod statistics;
mod table;

pub use self::baseline::compare;
pub use self::grouping::results;
pub use self::statistics::{Difference, Statistic};
pub use self::table::{Measure, Results, Row};
