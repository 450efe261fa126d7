//! Stopping a run before its end: the conditions for that, and why it was done.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::metric::MetricSpec;
use crate::metric_name::is_same_name;
use crate::summary::Number;
use crate::text::count;

/// The key `stop_if`. Stored as JSON: new fields need a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StopIf {
    pub conditions: Vec<Condition>,
    /// After this long with no output and no use of its GPUs, a run has hung.
    pub silence: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Condition {
    pub metric: String,
    pub sign: Sign,
    /// The first step at which it counts.
    pub from: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sign {
    NotFinite,
    Above(f64),
    Below(f64),
    /// No better for this many steps.
    Flat(f64),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EarlyStop {
    /// The step at which the run was judged. It may have gone a little further.
    pub step: f64,
    pub metric: String,
    pub value: Number,
    pub cause: StopCause,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopCause {
    /// The value is the mean over `seeds` runs, and `better` of the `others` points had a better one.
    Losing {
        seeds: usize,
        better: usize,
        others: usize,
        best: Number,
    },
    Met(Sign),
    /// It has passed a bound on the good side.
    Reached(Sign),
}

impl StopIf {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl EarlyStop {
    /// Whether the run has levelled off or reached its aim, and so has given all that it would.
    pub fn is_finish(&self) -> bool {
        matches!(self.cause, StopCause::Met(Sign::Flat(_)) | StopCause::Reached(_))
    }

    /// Whether a run with this recipe would still be stopped for such a reason.
    pub fn is_asked_for(&self, conditions: &[Condition], is_studied: bool) -> bool {
        let (StopCause::Met(sign) | StopCause::Reached(sign)) = self.cause else {
            return is_studied;
        };
        conditions.iter().any(|own| {
            is_same_name(&own.metric, &self.metric)
                && own.sign == sign
                && own.from.is_none_or(|from| from <= self.step)
        })
    }

    pub fn has_diverged(&self, spec: &MetricSpec) -> bool {
        match self.cause {
            StopCause::Met(Sign::NotFinite) => true,
            StopCause::Met(Sign::Above(_)) => spec.is_maximised(&self.metric) != Some(true),
            StopCause::Met(Sign::Below(_)) => spec.is_maximised(&self.metric) != Some(false),
            StopCause::Met(Sign::Flat(_)) | StopCause::Reached(_) | StopCause::Losing { .. } => {
                false
            }
        }
    }
}

impl fmt::Display for EarlyStop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { step, metric, value, cause } = self;
        let value = brief(*value);
        match cause {
            StopCause::Losing { seeds, better, others, best } => {
                let mean = (*seeds > 1).then(|| format!(" (the mean of {seeds} seeds)"));
                write!(f, "{metric} was {value} at step {step}{}, ", mean.unwrap_or_default())?;
                let (others, best) = (count(*others, "other point"), brief(*best));
                write!(f, "behind {better} of {others} (best {best})")
            }
            StopCause::Met(sign) | StopCause::Reached(sign) => match sign {
                Sign::NotFinite => write!(f, "{metric} was {value} at step {step}"),
                Sign::Above(bound) => {
                    write!(f, "{metric} was {value} at step {step}, above {bound}")
                }
                Sign::Below(bound) => {
                    write!(f, "{metric} was {value} at step {step}, below {bound}")
                }
                Sign::Flat(steps) => write!(
                    f,
                    "at step {step}, {metric} had not improved on {value} for {steps} steps"
                ),
            },
        }
    }
}

/// To five digits, and with no sign on a zero.
pub fn rounded(value: f64) -> f64 {
    format!("{value:.4e}").parse().unwrap_or(value) + 0.0
}

fn brief(Number(value): Number) -> String {
    format!("{:?}", rounded(value)).trim_end_matches(".0").to_owned()
}
