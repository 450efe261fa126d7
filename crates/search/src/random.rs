//! Random draws that are the same every time.
//!
//! A draw depends only on its parameter's name and its number, so a higher count keeps the earlier
//! draws, and a new parameter leaves the others' alone. Draws are part of run ids and can never
//! change, which is why no library makes them.

use std::fmt;

use serde::{Deserialize, Serialize};
use stoker_model::{Problem, Value, listed};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Distribution {
    /// Values, each with its weight.
    Choice(Vec<(Value, f64)>),
    /// Both ends included.
    Int(i64, i64),
    Real(Real),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Real {
    pub base: Base,
    /// Whether `base` is drawn as the logarithm of the value.
    pub is_log: bool,
    /// Values are rounded to multiples of this.
    pub quantum: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Base {
    Uniform(f64, f64),
    Normal { mean: f64, deviation: f64 },
    Beta(f64, f64),
}

impl Distribution {
    /// Refuses bounds that nothing can be drawn between.
    pub fn checked(self, key: &str) -> Result<Self, Problem> {
        let is_sound = match &self {
            Self::Choice(choices) => choices.iter().all(|(_, weight)| *weight >= 0.0),
            Self::Int(low, high) => low <= high,
            Self::Real(Real { quantum: Some(..=0.0), .. }) => false,
            Self::Real(Real { base, .. }) => match *base {
                Base::Uniform(low, high) => low <= high && (high - low).is_finite(),
                Base::Normal { deviation, .. } => deviation >= 0.0,
                Base::Beta(a, b) => a.min(b) > 0.0 && a.max(b) < 1e12,
            },
        };
        let hint = match self {
            Self::Choice(_) => "a probability cannot be negative",
            _ => "the lower end comes first, and a log scale needs both above zero",
        };
        is_sound
            .then_some(self)
            .ok_or_else(|| Problem::new(format!("nothing can be drawn for `{key}`"), hint))
    }

    pub fn draw(&self, key: &str, number: usize) -> Value {
        let mut hasher = blake3::Hasher::new();
        let mut stream = Stream(
            hasher.update(&(number as u64).to_le_bytes()).update(key.as_bytes()).finalize_xof(),
        );
        match self {
            Self::Choice(choices) => {
                let mut left =
                    stream.unit() * choices.iter().map(|(_, weight)| weight).sum::<f64>();
                let chosen = choices.iter().find(|(_, weight)| {
                    left -= weight;
                    left < 0.0
                });
                chosen.or(choices.last()).map_or(Value::Null, |(value, _)| value.clone())
            }
            Self::Int(low, high) => {
                let span = (i128::from(*high) - i128::from(*low) + 1) as u128;
                Value::integer(
                    i128::from(*low) + ((u128::from(stream.bits()) * span) >> 64) as i128,
                )
            }
            Self::Real(real) => real.draw(&mut stream),
        }
    }
}

/// For people to read.
impl fmt::Display for Distribution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let real = match self {
            Self::Choice(choices) => {
                return write!(f, "one of {}", listed(choices.iter().map(|own| &own.0)));
            }
            Self::Int(low, high) => return write!(f, "whole numbers from {low} to {high}"),
            Self::Real(real) => real,
        };
        let end = |number| Real { quantum: None, ..*real }.value(number, 6);
        match real.base {
            Base::Uniform(low, high) => write!(f, "from {} to {}", end(low), end(high))?,
            Base::Normal { mean, deviation } => {
                write!(f, "normal with mean {mean} and deviation {deviation}")?
            }
            Base::Beta(a, b) => write!(f, "beta with {a} and {b}")?,
        }
        f.write_str(if real.is_log { " on a log scale" } else { "" })?;
        real.quantum.iter().try_for_each(|quantum| write!(f, ", in multiples of {quantum}"))
    }
}

impl Real {
    fn draw(&self, stream: &mut Stream) -> Value {
        let drawn = match self.base {
            Base::Uniform(low, high) => low + (high - low) * stream.unit(),
            Base::Normal { mean, deviation } => mean + deviation * stream.normal(),
            Base::Beta(a, b) => {
                let first = stream.gamma(a);
                let second = stream.gamma(b);
                first / (first + second).max(f64::MIN_POSITIVE)
            }
        };
        self.value(drawn, 6)
    }

    /// For a number of its `base`. `digits` count unless it has a quantum.
    pub(crate) fn value(&self, drawn: f64, digits: usize) -> Value {
        let value = if self.is_log { drawn.exp() } else { drawn }.clamp(-1e300, 1e300);
        match self.quantum {
            Some(quantum) if quantum.fract() == 0.0 => {
                Value::integer(((value / quantum).round() * quantum) as i64)
            }
            Some(quantum) => spelt((value / quantum).round() * quantum, 12),
            None => spelt(value, digits),
        }
    }
}

/// Few digits are easier to read, and hide the last bit, in which machines' `exp` may differ.
fn spelt(value: f64, digits: usize) -> Value {
    let rounded: f64 = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    Value::Number(format!("{rounded:?}").into())
}

struct Stream(blake3::OutputReader);

impl Stream {
    fn bits(&mut self) -> u64 {
        let mut bytes = [0; 8];
        self.0.fill(&mut bytes);
        u64::from_le_bytes(bytes)
    }

    /// Strictly between 0 and 1.
    fn unit(&mut self) -> f64 {
        ((self.bits() >> 12) as f64 + 0.5) / (1u64 << 52) as f64
    }

    /// By the Box-Muller transform.
    fn normal(&mut self) -> f64 {
        (-2.0 * self.unit().ln()).sqrt() * (std::f64::consts::TAU * self.unit()).cos()
    }

    /// By Marsaglia and Tsang's method.
    fn gamma(&mut self, shape: f64) -> f64 {
        if shape < 1.0 {
            return self.gamma(shape + 1.0) * self.unit().powf(shape.recip());
        }
        let d = shape - 1.0 / 3.0;
        loop {
            let x = self.normal();
            let v = (1.0 + x / (9.0 * d).sqrt()).powi(3);
            if v > 0.0 && self.unit().ln() < x * x / 2.0 + d * (1.0 - v + v.ln()) {
                return d * v;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draws_have_their_distributions_mean_and_variance() {
        let real = |base, is_log| Distribution::Real(Real { base, is_log, quantum: None });
        let e = std::f64::consts::E;
        for (distribution, mean, variance) in [
            (real(Base::Uniform(2.0, 4.0), false), 3.0, 1.0 / 3.0),
            (real(Base::Uniform(0.0, 1.0), true), e - 1.0, (e * e - 1.0) / 2.0 - (e - 1.0).powi(2)),
            (real(Base::Normal { mean: 1.0, deviation: 0.5 }, false), 1.0, 0.25),
            (real(Base::Beta(0.5, 1.5), false), 0.25, 0.0625),
            (Distribution::Int(1, 3), 2.0, 2.0 / 3.0),
            (
                Distribution::Choice(vec![(Value::integer(0), 3.0), (Value::integer(1), 1.0)]),
                0.25,
                0.1875,
            ),
        ] {
            let draws: Vec<f64> =
                (0..20_000).map(|n| distribution.draw("x", n).as_f64().unwrap()).collect();
            let average = |of: &dyn Fn(f64) -> f64| {
                draws.iter().map(|&x| of(x)).sum::<f64>() / draws.len() as f64
            };
            let found = (average(&|x| x), average(&|x| (x - mean).powi(2)));
            assert!(
                (found.0 - mean).abs() < 0.02 && (found.1 / variance - 1.0).abs() < 0.05,
                "{distribution:?}: {found:?}"
            );
        }
    }
}
