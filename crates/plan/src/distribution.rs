//! Distributions by the names that `random`, `search` and `--search` give them.

use stoker_model::{Problem, Value, is_integer};
use stoker_search::{Base, Distribution, Real};

use crate::axis::Axis;
use crate::units::parse_real;

pub const KINDS: [&str; 4] = ["uniform", "log_uniform", "int", "choice"];
const MOST_STEPS: usize = 10_000;
/// For the rounding in 0.3 / 0.1.
const SLACK: f64 = 1e-12;

pub fn choice(values: impl IntoIterator<Item = Value>) -> Distribution {
    Distribution::Choice(values.into_iter().map(|value| (value, 1.0)).collect())
}

/// Of any kind but `choice`. Steps count from `low`, or on a log scale from zero.
pub fn range(
    kind: &str,
    [low, high]: [&str; 2],
    step: Option<&str>,
) -> Result<Distribution, Problem> {
    let [low, high] = [low, high].map(str::trim);
    let step = step.map(str::trim);
    let whole = |text: &str| {
        text.parse::<i64>().map_err(|_| {
            Problem::new(format!("`int` cannot be `{text}`"), "give a whole number, such as 2")
        })
    };
    let between = |low, high, is_log, quantum| {
        Distribution::Real(Real { base: Base::Uniform(low, high), is_log, quantum })
    };
    match (kind, step) {
        ("int", None | Some("1")) => Ok(Distribution::Int(whole(low)?, whole(high)?)),
        ("uniform", None) => Ok(between(parse_real(low)?, parse_real(high)?, false, None)),
        ("log_uniform", None) => {
            Ok(between(parse_real(low)?.ln(), parse_real(high)?.ln(), true, None))
        }
        // Its ends move in to multiples, so that no value is rounded past them.
        ("log_uniform", Some(step)) => {
            let step = parse_real(step)?;
            let low = (parse_real(low)? / step * (1.0 - SLACK)).ceil() * step;
            let high = (parse_real(high)? / step * (1.0 + SLACK)).floor() * step;
            Ok(between(low.ln(), high.ln(), true, Some(step)))
        }
        (_, step) => {
            let texts = [low, high, step.unwrap_or("1")];
            for text in texts.iter().filter(|text| kind == "int" && !is_integer(text)) {
                whole(text)?;
            }
            let axis = Axis::range(texts[0], texts[1], texts[2])?;
            if axis.count() > MOST_STEPS {
                return Err(Problem::new(
                    "a range has more than 10,000 steps",
                    "take a larger `step`, or none",
                ));
            }
            Ok(choice(axis.to_vec()))
        }
    }
}
