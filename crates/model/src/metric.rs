//! Where a run's numbers are to be found, and which of them counts.

use std::str::FromStr;

use derive_more::Display;
use serde::{Deserialize, Serialize};

use crate::metric_name::{is_counter, is_maximised, is_timing, without_split};
use crate::problem::Problem;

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
    /// With no pattern, the numbers come from a file, or else from after the name in the output.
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
    /// This suits numbers as noisy as the returns of single episodes.
    #[serde(rename = "mean_of_last_100")]
    MeanOfLast100,
}

impl Reduce {
    /// How many values [`Self::MeanOfLast100`] takes.
    pub const AVERAGED: usize = 100;
    pub const NAMES: [&str; 4] = ["last", "min", "max", "mean_of_last_100"];
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[display("{} {metric}", if *maximise { "max" } else { "min" })]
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
        let goal = maximise.map(|maximise| Self { metric: metric.trim().to_owned(), maximise });
        let hint = "write it like `max accuracy` or `min loss`";
        let unclear = || Problem::new(format!("`{text}` is not a goal"), hint);
        goal.filter(|goal| !goal.metric.is_empty()).ok_or_else(unclear)
    }
}

impl Metric {
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), pattern: None, reduce: Reduce::Last }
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
        Ok(Self { pattern: pattern.map(Into::into), ..Self::named(name.trim()) })
    }
}

impl MetricSpec {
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

    /// The first that it names of the metrics that are a time or a speed.
    pub fn timing(&self) -> Option<&str> {
        self.names().find(|name| is_timing(name))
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

    /// Which way a metric is better: as the sweep says, or else as its name does.
    pub fn direction(&self, name: &str) -> Option<Goal> {
        let asked = self.goal.iter().chain(&self.select).find(|own| own.metric == name);
        let reduce = self.metrics.iter().find(|own| own.name == name).map(|own| own.reduce);
        let maximise = match (asked, reduce) {
            (Some(goal), _) => goal.maximise,
            (_, Some(Reduce::Max)) => true,
            (_, Some(Reduce::Min)) => false,
            _ => is_maximised(name).or_else(|| {
                let goal = self.goal.as_ref()?;
                (without_split(&goal.metric) == without_split(name)).then_some(goal.maximise)
            })?,
        };
        Some(Goal { metric: name.to_owned(), maximise })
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
