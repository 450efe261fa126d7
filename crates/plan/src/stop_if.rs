//! The conditions of `stop_if`, as people write them.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use stoker_model::{Condition, Metric, Problem, Recipe, Sign, is_same_name};

use crate::units::parse_duration;

#[derive(Clone, Debug)]
pub enum StopWhen {
    Metric(Condition),
    Silent(Duration),
}

pub fn parse_stop_if(text: &str) -> Result<StopWhen, Problem> {
    static CONDITION: LazyLock<Regex> = LazyLock::new(|| {
        let sign = r"\s+is nan|\s*(?<side>[<>])\s*(?<bound>\S+)|\s+(?:has )?not improved for (?<steps>\S+) steps?";
        Regex::new(&format!(r"(?i)^(?<name>[^<>=]+?)(?:{sign})(?: from step (?<from>\S+))?$"))
            .expect("a valid pattern")
    });
    let text = text.trim();
    let unclear = || {
        Problem::new(
            format!("`{text}` is not a condition"),
            "write it like 'loss is nan', 'loss > 20', 'acc < 0.5 from step 100', \
             'val_loss not improved for 5 steps' or 'silent for 30m'",
        )
    };
    if let Some(time) = text.to_lowercase().strip_prefix("silent for ") {
        let limit = Some(parse_duration(time)?).filter(|limit| *limit >= Duration::from_secs(1));
        return limit
            .map(StopWhen::Silent)
            .ok_or_else(|| Problem::new("a silence of under a second", "give a longer one"));
    }
    let parts = CONDITION.captures(text).ok_or_else(unclear)?;
    let number = |name| {
        let parse =
            |part: regex::Match| part.as_str().parse().ok().filter(|own: &f64| own.is_finite());
        parts.name(name).map(|part| parse(part).ok_or_else(unclear)).transpose()
    };
    let sign = match (number("bound")?, number("steps")?) {
        (Some(bound), _) if &parts["side"] == ">" => Sign::Above(bound),
        (Some(bound), _) => Sign::Below(bound),
        (_, Some(..=0.0)) => return Err(unclear()),
        (_, Some(steps)) => Sign::Flat(steps),
        _ => Sign::NotFinite,
    };
    let metric = parts["name"].trim().to_owned();
    Ok(StopWhen::Metric(Condition { metric, sign, from: number("from")? }))
}

impl StopWhen {
    pub(crate) fn add_to(self, recipe: &mut Recipe) {
        match self {
            Self::Metric(condition) => recipe.stop_if.conditions.push(condition),
            Self::Silent(limit) => recipe.stop_if.silence = Some(limit),
        }
    }
}

/// Has the conditions' metrics looked for, each in the spelling that the experiment already has for it.
pub fn name_metrics(Recipe { stop_if, metrics: spec, .. }: &mut Recipe) -> Result<(), Problem> {
    for Condition { metric, sign, .. } in &mut stop_if.conditions {
        let known = spec.names().find(|name| is_same_name(name, metric)).map(str::to_owned);
        match known {
            Some(name) => *metric = name,
            None => spec.metrics.push(Metric::named(metric)),
        }
        if matches!(sign, Sign::Flat(_)) && spec.is_maximised(metric).is_none() {
            let message =
                format!("it is not known whether `{metric}` improves by rising or by falling");
            let hint =
                "make it the `goal`, or give it `reduce: min` or `reduce: max` under `metrics`";
            return Err(Problem::new(message, hint).about("stop_if"));
        }
    }
    Ok(())
}
