//! What a point is, and which point is best. Nothing here touches a file or a clock.
//!
//! [`Points`] says which runs differ only in their seed, and [`rank`] puts points in order. All that
//! names a best point asks these two, mostly through [`tables`].

mod ablation;
mod arrangement;
mod baseline;
mod caveat;
mod checkpoints;
mod checks;
mod contest;
mod data_sets;
mod ending;
mod fair_value;
mod figures;
mod file_order;
mod folds;
mod ignored;
mod joining;
mod judging;
mod pivot;
mod point;
mod ranking;
mod roles;
mod row;
mod sequential;
mod statistics;
mod table;
mod tabulate;
mod tuning;
mod verdict;
mod versions;

pub use ablation::BASE;
pub use arrangement::{Against, Arrangement, keep_tables_with};
pub use caveat::Caveat;
pub use contest::Contest;
pub use figures::{Figure, Mark, Scale};
pub use pivot::{Entry, Pivot, PivotColumn};
pub use point::{Point, PointKey, Points, Seed};
pub use ranking::{Standing, rank};
pub use roles::{MOST_LINES, Roles};
pub use row::{Column, Measure, NoRank, Row, Searched};
pub use sequential::Comparison;
pub use statistics::{Difference, Statistic};
pub use table::{EXPERIMENT, Results};
pub use tabulate::{Scope, tables};
pub use verdict::{Finding, Rival, Verdict};
pub use versions::VersionsOfRuns;
