//! What a reader must know of a table's numbers.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use compact_str::CompactString;
use stoker_model::{CODE, Goal, Key, Params, RunId, Value, count, listed};

/// Its name in snake case is public, as the `kind` in JSON.
#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Caveat {
    CodeDiffers {
        version: String,
        earlier: String,
        files: BTreeSet<String>,
    },
    /// The sweep has since been run without comparing it with these versions.
    EarlierComparison {
        revisions: Vec<Key>,
    },
    /// The ranked rows have read these sources, which have been edited since.
    CodeEdited {
        files: BTreeSet<String>,
    },
    /// `left_out` are the metrics that some runs have no value for at the selected step.
    Selected {
        select: Goal,
        has_last: bool,
        left_out: BTreeSet<CompactString>,
    },
    /// The order is not that of the means.
    RankedOnSharedSeeds,
    RankedOnFolds {
        keys: Vec<Key>,
        /// The best setting's mean, unless there are several data sets.
        best: Option<String>,
    },
    /// On these no point has a rank.
    NoBest {
        data_sets: Vec<Params>,
    },
    /// A point that has lost seeds has a better mean than the best.
    LuckySurvivors {
        point: Params,
    },
    NotDone {
        runs: usize,
    },
    /// These runs count with the result that they had before their rerun.
    EarlierResults {
        runs: usize,
    },
    /// The verdict is `unclear`, for this reason.
    UnclearLead {
        reason: String,
    },
    /// One version of the code has prepared a file of data that another has read.
    BorrowedData {
        file: String,
        maker: String,
    },
    /// A time or a speed was measured while other runs were on the GPU.
    SharedGpu {
        metric: String,
    },
    /// A search's best point lies at an end of a parameter's range. `group` is its point of the grid.
    AtEdge {
        group: Params,
        key: Key,
        value: Value,
        is_upper: bool,
    },
    /// Reading the numbers of some runs met this.
    Unread {
        note: String,
        runs: usize,
    },
    MixedFiles {
        metric: String,
        files: [String; 2],
    },
    MetricNotFound {
        metric: String,
        nearest: Option<String>,
    },
    MixedReductions,
    SeedIgnored {
        rows: usize,
        all_rows: usize,
    },
    ParameterIgnored {
        key: Key,
        has_false: bool,
    },
    SharedOutput {
        path: PathBuf,
        runs: usize,
        examples: [RunId; 2],
    },
    InputChanged {
        runs: usize,
        example: RunId,
    },
    Overwritten {
        run: RunId,
        file: String,
        kept: String,
    },
    AllStopped,
    /// Each row is the best of several points, which differ in these keys.
    Tuned {
        goal: Goal,
        keys: Vec<Key>,
    },
    /// In these cells the chosen value is the highest that was tried, or the lowest.
    EdgeOfGrid {
        key: Key,
        is_upper: bool,
        cells: Vec<Params>,
    },
    /// These points have a better mean than the chosen ones, but have lost seeds.
    PassedOver {
        points: Vec<Params>,
    },
    /// A cell's best point may be among those that have lost to the points of other cells.
    StoppedByOthers {
        points: usize,
    },
    /// The first experiment has points for a cell that has those of the second.
    LeftOut([Arc<str>; 2]),
    ExperimentsDiffer {
        experiments: [Arc<str>; 2],
        files: Vec<String>,
    },
    /// In a table of several experiments, a caveat of one.
    In(Arc<str>, Box<Caveat>),
}

impl Caveat {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::In(_, own) => own.kind(),
            own => own.into(),
        }
    }

    /// Whether it falls when the rows are ranked anew.
    pub(crate) fn is_about_order(&self) -> bool {
        matches!(
            self,
            Self::RankedOnSharedSeeds | Self::RankedOnFolds { .. } | Self::LuckySurvivors { .. }
        )
    }

    /// The caveat in words, for the table of the experiment `name`.
    pub fn message(&self, name: &str) -> String {
        match self {
            Self::CodeDiffers { version, earlier, files } => {
                format!("code {version} differs from {earlier} in {}", listed(files))
            }
            Self::EarlierComparison { revisions } => {
                let code = format!("{CODE}={}", revisions.join(","));
                format!(
                    "{code} is from an earlier comparison; `stoker rm {name} --where {code}` deletes it"
                )
            }
            Self::CodeEdited { files } => {
                format!("the results of `{name}` are from before an edit of {}", listed(files))
            }
            Self::Selected { select, has_last, left_out } => {
                let last = if *has_last { "; (last) marks one from the run's end" } else { "" };
                let gaps = format!("; no value known at that step: {}", listed(left_out));
                let gaps = if left_out.is_empty() { "" } else { &gaps };
                format!("values are from each run's step of {select}{last}{gaps}")
            }
            Self::RankedOnSharedSeeds => {
                "the rows have different seeds, so their order is by the seeds that they share"
                    .into()
            }
            Self::RankedOnFolds { keys, best } => {
                let best = best.as_ref().map(|own| format!(", and the best mean is {own}"));
                format!(
                    "settings are ranked by their mean over {}{}",
                    listed(keys),
                    best.unwrap_or_default()
                )
            }
            Self::NoBest { data_sets } => {
                format!(
                    "`{name}` has no best point for {}",
                    listed(data_sets.iter().map(assignments))
                )
            }
            Self::LuckySurvivors { point } => format!(
                "in `{name}`, {} has the best mean but no rank, since it has lost seeds",
                assignments(point)
            ),
            Self::NotDone { runs } => format!("`{name}` has {} not done", count(*runs, "run")),
            Self::EarlierResults { runs } => {
                format!(
                    "`{name}` has the earlier result of {}, whose rerun has not succeeded",
                    count(*runs, "run")
                )
            }
            Self::UnclearLead { reason } => reason.clone(),
            Self::BorrowedData { file, maker } => {
                format!("in `{name}`, all versions read the {file} that `{maker}` has made")
            }
            Self::SharedGpu { metric } => {
                format!("in `{name}`, `{metric}` was measured beside other runs on a GPU")
            }
            Self::AtEdge { group, key, value, is_upper } => format!(
                "in {}, the best point has {key}={value}, at the {} edge of its range; a wider range may hold a better one",
                format!("{name} {}", assignments(group)).trim_end(),
                if *is_upper { "upper" } else { "lower" }
            ),
            Self::Unread { note, runs } => {
                format!("in {} of `{name}`, {note}", count(*runs, "run"))
            }
            Self::MixedFiles { metric, files: [one, other] } => {
                format!("in `{name}`, one row's `{metric}` comes from both {one} and {other}")
            }
            Self::MetricNotFound { metric, nearest } => {
                let near = nearest.iter().map(|near| format!("; `{near}` was"));
                format!("in `{name}`, `{metric}` was never found{}", String::from_iter(near))
            }
            Self::MixedReductions => {
                format!("runs of `{name}` differ in `select` or `reduce`, which splits a column")
            }
            Self::SeedIgnored { rows, all_rows } => {
                let part = (rows < all_rows).then(|| format!("{rows} of the {all_rows} rows of "));
                let part = part.unwrap_or_default();
                format!(
                    "in {part}`{name}`, all seeds gave exactly the same numbers, which count once"
                )
            }
            Self::ParameterIgnored { key, .. } => {
                format!("in `{name}`, every value of `{key}` gave exactly the same numbers")
            }
            Self::SharedOutput { path, runs, examples: [one, other] } => {
                let path = path.display();
                format!("{runs} runs of `{name}`, such as {one} and {other}, wrote to {path}")
            }
            Self::InputChanged { runs, example } => {
                let runs = count(*runs, "run");
                format!("an input changed under {runs} of `{name}`, such as {example}")
            }
            Self::Overwritten { run, file, kept } => format!(
                "run {run} replaced {file}, which is kept as {kept}; if all runs should add to it, list it in `shared`"
            ),
            Self::AllStopped => format!("no run of `{name}` has reached its end"),
            Self::Tuned { goal, keys } => {
                format!("each result is that of the best {}, by {goal}", listed(keys))
            }
            Self::EdgeOfGrid { key, is_upper, cells } => {
                let cells = listed(cells.iter().map(assignments).filter(|own| !own.is_empty()));
                let cells = if cells.is_empty() { cells } else { format!(", for {cells}") };
                let end = if *is_upper { "highest" } else { "lowest" };
                format!("the best {key} is the {end} that was tried{cells}")
            }
            Self::PassedOver { points } => format!(
                "a better point has lost a seed, and so was not chosen: {}",
                listed(points.iter().map(assignments))
            ),
            Self::StoppedByOthers { points } => format!(
                "`{name}` has stopped {} early, perhaps for losing to points of another cell",
                count(*points, "point")
            ),
            Self::LeftOut([other, counted]) => {
                format!(
                    "where both `{counted}` and `{other}` have results, those of `{counted}` count"
                )
            }
            Self::ExperimentsDiffer { experiments: [one, other], files } => {
                format!(
                    "`{one}` and `{other}` were run with different versions of {}",
                    listed(files)
                )
            }
            Self::In(name, own) => own.message(name),
        }
    }

    /// What to do about it. A caveat with a hint is a warning, and the others only explain.
    pub fn hint(&self) -> Option<&'static str> {
        Some(match self {
            Self::Unread { .. } | Self::MixedFiles { .. } | Self::MetricNotFound { .. } => {
                "check the sweep's metrics, and that each run has files of its own; finished runs are read anew, not repeated"
            }
            Self::CodeEdited { .. } => {
                "run the sweep again to bring them up to date; add `--keep` if the edit does not affect results"
            }
            Self::MixedReductions => {
                "run the sweep once with all its values: finished runs are read anew, not repeated"
            }
            Self::SeedIgnored { .. } => {
                "the trainer ignores its seed, or has learnt nothing; `seed_as` names the parameter that holds its seed, if it has one"
            }
            Self::ParameterIgnored { has_false: true, .. } => {
                "where the trainer's options are not known, `false` adds no flag, which leaves a default of true; `stoker plan` shows the commands"
            }
            Self::ParameterIgnored { .. } => {
                "the trainer may ignore it, or a configuration file may override it"
            }
            Self::SharedOutput { .. } => {
                "all runs share that folder, so one may have replaced or loaded another's files: let the trainer write in the project"
            }
            Self::InputChanged { .. } => {
                "those numbers may come from either content; `stoker rerun` does the runs again"
            }
            Self::BorrowedData { .. } => {
                "a change in how that file is made has no effect; to compare that, let each run make it in `{run_dir}`"
            }
            Self::SharedGpu { .. } => {
                "make it the sweep's goal and run the sweep again: each run then has a GPU to itself"
            }
            Self::NoBest { .. } => {
                "run the sweep again, to retry failed runs and to repeat those that are out of date"
            }
            Self::AllStopped => {
                "`stoker ls` says why; `stoker rerun --state stopped` lets them finish"
            }
            Self::EdgeOfGrid { .. } => {
                "a value beyond it may be better: add one, and run the sweep again"
            }
            Self::PassedOver { .. } => {
                "run the sweep again to retry that seed; `stoker ls --state failed` says why it was lost"
            }
            Self::StoppedByOthers { .. } => {
                "run the sweep again with `--stop-early=false`, so that each cell gets its true best"
            }
            Self::ExperimentsDiffer { .. } => {
                "unless that is what you compare, run both again: only what is out of date is repeated"
            }
            Self::In(_, own) => return own.hint(),
            _ => return None,
        })
    }
}

pub(crate) fn assignments(params: &Params) -> String {
    Vec::from_iter(params.iter().map(|(key, value)| format!("{key}={value}"))).join(" ")
}
