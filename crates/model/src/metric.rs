//! Where a run's numbers are to be found, and which of them counts.

use std::fmt;
use std::str::FromStr;

use regex::bytes::Regex;
use regex_syntax::ast::{self, Ast};
use serde::{Deserialize, Serialize};

use crate::patterns::{bad_glob, regex};
use crate::problem::Problem;

/// What may stand between the words of a metric's name.
pub const NAME_JOINERS: [char; 5] = [' ', '_', '/', '.', '-'];

/// Stored as JSON: new fields need a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct MetricSpec {
    pub metrics: Vec<Metric>,
    /// Globs of CSV, JSON and JSON Lines files.
    pub files: Vec<String>,
    /// The globs are a default, so it is no surprise if they match nothing.
    pub files_are_optional: bool,
    /// Finds, in the output, another folder that such files are in.
    pub outputs: Option<String>,
    pub goal: Option<Goal>,
    /// Every metric counts at the step where this one is best.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub select: Option<Goal>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Metric {
    pub name: String,
    /// Without one, the numbers come from a file, or else from after the name in the output.
    pub pattern: Option<String>,
    pub reduce: Reduce,
}

/// Which value of a series stands for the run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reduce {
    #[default]
    Last,
    Min,
    Max,
    /// For numbers as noisy as the returns of single episodes.
    #[serde(rename = "mean_of_last_100")]
    MeanOfLast100,
}

impl Reduce {
    /// How many values [`Self::MeanOfLast100`] takes.
    pub const AVERAGED: usize = 100;
    pub const NAMES: [&str; 4] = ["last", "min", "max", "mean_of_last_100"];
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Goal {
    pub metric: String,
    pub maximise: bool,
}

impl Goal {
    /// Turns a value so that lower is better, and back.
    pub fn orient(&self, value: f64) -> f64 {
        if self.maximise { -value } else { value }
    }
}

impl FromStr for Reduce {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        match text.trim().to_lowercase().as_str() {
            "last" => Ok(Self::Last),
            "min" => Ok(Self::Min),
            "max" => Ok(Self::Max),
            "mean_of_last_100" => Ok(Self::MeanOfLast100),
            _ => Err(Problem::unknown("reduction", text, Self::NAMES)),
        }
    }
}

/// `max NAME` or `min NAME`.
impl FromStr for Goal {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let (direction, metric) = text.trim().split_once([' ', ':', '=']).unwrap_or_default();
        let maximise = match direction.to_lowercase().as_str() {
            "max" | "maximize" | "maximise" => Some(true),
            "min" | "minimize" | "minimise" => Some(false),
            _ => None,
        };
        (maximise.filter(|_| !metric.trim().is_empty()))
            .map(|maximise| Self { metric: metric.trim().to_owned(), maximise })
            .ok_or_else(|| {
                Problem::new(
                    format!("`{text}` is not a goal"),
                    "write it like `max accuracy` or `min loss`",
                )
            })
    }
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", if self.maximise { "max" } else { "min" }, self.metric)
    }
}

/// `NAME` or `NAME=REGEX`.
impl FromStr for Metric {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let (name, pattern) =
            text.split_once('=').map_or((text, None), |(name, own)| (name, Some(own)));
        if name.trim().is_empty() || pattern.is_none() && name.contains(['\\', '[', '*', '+']) {
            let hint =
                "give a name, as in 'val loss', or with a pattern, as in 'loss=loss ([0-9.]+)'";
            return Err(Problem::new(format!("`{text}` is not a metric"), hint));
        }
        Ok(Self {
            name: name.trim().into(),
            pattern: pattern.map(Into::into),
            reduce: Reduce::Last,
        })
    }
}

/// Whether two spellings, such as `val loss` and `Val/loss`, mean one metric.
pub fn is_same_name(one: &str, other: &str) -> bool {
    let plain = |name: &str| name.to_lowercase().replace(NAME_JOINERS, " ");
    plain(one) == plain(other)
}

/// Of the metrics that a run or a table has, the one that a user's `name` means.
pub fn metric_meant<'a>(
    name: &str,
    known: impl Iterator<Item = &'a str> + Clone,
) -> Option<&'a str> {
    known.clone().find(|own| *own == name).or_else(|| {
        // Under `select`, what was written only once has this ending.
        let mut alike = known.filter(|own| is_same_name(own.trim_end_matches(" (last)"), name));
        alike.next().filter(|_| alike.next().is_none())
    })
}

/// Whether a metric is of data that the model has not been trained on.
pub fn is_held_out(name: &str) -> bool {
    let name = name.to_lowercase();
    name.split(NAME_JOINERS)
        .any(|word| ["val", "valid", "validation", "dev", "eval", "test"].contains(&word))
}

/// Compiles a metric's pattern, and tells which group holds the value: the first not named `step`.
///
/// That group is widened to take a sign, thousands, an exponent, `nan` and `inf`. Otherwise the usual `([0-9.]+)`
/// would read `1e-3` as 1, and give a run that diverged its last good value.
pub fn value_pattern(pattern: &str) -> Result<(Regex, usize), Problem> {
    regex(pattern)?;
    let tree = ast::parse::Parser::new().parse(pattern).ok();
    let Some(group) = tree.as_ref().and_then(value_group) else {
        return Err(Problem::new(
            format!("`{pattern}` has no group to take a number from"),
            "put the number's part in brackets, as in `loss ([0-9.]+)`",
        )
        .about(pattern));
    };
    let start = group.ast.span().start.offset;
    let end = group.ast.span().end.offset;
    let before = &pattern[..start];
    let inner = &pattern[start..end];
    let after = &pattern[end..];
    // Only where the pattern says what stands before: elsewhere a dash may be a hyphen.
    let lead = pattern[..group.span.start.offset].trim_end_matches(['+', '*', '?']);
    let sign = if lead.ends_with([' ', '=', ':']) || lead.ends_with(r"\s") { "[-+]?" } else { "" };
    let tail = r"(?:(?:,[0-9]{3})+\.[0-9]+)?(?:[eE][-+]?[0-9]+)?";
    let widened =
        format!(r"{before}{sign}(?:{inner}){tail}|[-+]?(?i-u:\b(?:nan|inf|infinity)\b){after}");
    Ok((regex(&widened)?, group.capture_index().unwrap_or(0) as usize))
}

fn value_group(tree: &Ast) -> Option<&ast::Group> {
    match tree {
        Ast::Group(group) => match &group.kind {
            ast::GroupKind::CaptureName { name, .. } if name.name == "step" => None,
            ast::GroupKind::NonCapturing(_) => value_group(&group.ast),
            _ => Some(group),
        },
        Ast::Repetition(repetition) => value_group(&repetition.ast),
        Ast::Alternation(alternation) => alternation.asts.iter().find_map(value_group),
        Ast::Concat(concat) => concat.asts.iter().find_map(value_group),
        _ => None,
    }
}

impl MetricSpec {
    pub fn check(&self) -> Result<(), Problem> {
        for pattern in self.metrics.iter().filter_map(|metric| metric.pattern.as_ref()) {
            value_pattern(pattern)?;
        }
        for pattern in &self.files {
            glob::Pattern::new(pattern).map_err(|error| bad_glob(pattern, &error))?;
        }
        match &self.outputs {
            Some(outputs) if regex(outputs)?.captures_len() < 2 => Err(Problem::new(
                format!("`{outputs}` has no group to take a folder from"),
                "put the folder's part in brackets, as in `Saved to (.+)`",
            )
            .about(outputs)),
            _ => Ok(()),
        }
    }

    /// Whether it has patterns or files.
    pub fn has_sources(&self) -> bool {
        !self.files.is_empty() || self.metrics.iter().any(|metric| metric.pattern.is_some())
    }

    /// The metrics that it names, each once, and the goal first.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let goals = self.goal.iter().chain(&self.select).map(|goal| goal.metric.as_str());
        let all = goals.chain(self.metrics.iter().map(|metric| metric.name.as_str()));
        indexmap::IndexSet::<_>::from_iter(all).into_iter()
    }

    /// Of those that a run has, the one to watch: the first named, or else a loss, or else any.
    pub fn main_metric<'a>(&self, found: impl Iterator<Item = &'a str>) -> Option<&'a str> {
        let named = Vec::from_iter(self.names());
        found.min_by_key(|name| {
            let position = named.iter().position(|own| own == name).unwrap_or(named.len());
            (position, is_counter(name), !name.to_lowercase().contains("loss"))
        })
    }

    /// Whether more of a metric is better, if a goal or a reduction says so.
    pub fn is_maximised(&self, name: &str) -> Option<bool> {
        let goal = self.goal.iter().chain(&self.select).find(|goal| goal.metric == name);
        let reduced = self
            .metrics
            .iter()
            .find(|own| own.name == name && matches!(own.reduce, Reduce::Min | Reduce::Max));
        goal.map(|goal| goal.maximise).or(reduced.map(|own| own.reduce == Reduce::Max))
    }

    /// How a run's series of this name becomes one number, in words.
    pub fn reduction(&self, name: &str) -> String {
        let asked = self.metrics.iter().find(|metric| metric.name == name).map(|own| own.reduce);
        match (&self.select, asked.unwrap_or_default()) {
            (Some(select), _) if select.metric == name => {
                if select.maximise { "max" } else { "min" }.into()
            }
            (_, Reduce::Max) => "max".into(),
            (_, Reduce::Min) => "min".into(),
            (_, Reduce::MeanOfLast100) => "mean of last 100".into(),
            (Some(select), Reduce::Last) => format!("at {select}"),
            (None, Reduce::Last) => "last".into(),
        }
    }
}

/// Whether a metric tells of the training's course or pace, rather than of its result.
pub fn is_counter(name: &str) -> bool {
    const COUNTED: [&str; 27] = [
        "epoch",
        "epochs",
        "step",
        "steps",
        "iter",
        "iteration",
        "flos",
        "flops",
        "runtime",
        "time",
        "second",
        "seconds",
        "samples",
        "tokens",
        "lr",
        "learning",
        "grad",
        "hp",
        "mfu",
        "memory",
        "elapsed",
        "duration",
        "throughput",
        "timestamp",
        "speed",
        "num",
        "sec",
    ];
    const AROUND: [&str; 18] = [
        "train",
        "trainer",
        "val",
        "validation",
        "eval",
        "test",
        "predict",
        "total",
        "global",
        "per",
        "rate",
        "norm",
        "metric",
        "input",
        "seen",
        "data",
        "(last)",
        "",
    ];
    let name = name.to_lowercase();
    let mut words = name.split(NAME_JOINERS).filter(|word| !AROUND.contains(word)).peekable();
    // Lightning adds the optimiser's name: `lr-Adam`.
    words
        .peek()
        .copied()
        .is_some_and(|first| first == "lr" || words.all(|word| COUNTED.contains(&word)))
}
