//! Rounding a mean and its deviation for reading.

use std::fmt;

use crate::statistics::{Difference, Statistic};

const DIGITS: i32 = 4;

/// Its name in snake case is public.
#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Mark {
    Best,
    /// It cannot be told from the best.
    Unclear,
    /// Its seeds allow no test.
    Untested,
}

pub struct Figure {
    pub mean: String,
    pub deviation: Option<String>,
    pub interval: Option<[String; 2]>,
    /// How many runs the figure is over, if that is fewer than have finished.
    pub n: Option<usize>,
    pub mark: Option<Mark>,
    /// It is a difference for which chance is ruled out.
    pub is_clear: bool,
}

/// How a column spells its numbers.
#[derive(Clone, Copy)]
pub struct Scale {
    /// Without these, the numbers get exponents.
    decimals: Option<usize>,
    factor: f64,
}

impl Scale {
    /// Unless `digits` says, the means get four digits, and far smaller ones three.
    pub fn of(means: impl Iterator<Item = f64>, digits: Option<usize>) -> Self {
        let means = means.map(f64::abs).filter(|mean| mean.is_normal());
        let magnitudes: Vec<i32> = means.map(|mean| mean.log10().floor() as i32).collect();
        let least = magnitudes.iter().min().unwrap_or(&0);
        let most = magnitudes.iter().max().unwrap_or(&0);
        // A run that has blown up must not take the digits of the others.
        let fitting = (DIGITS - 1 - most.min(&(least + 1))).max(1 - least).max(0) as usize;
        Self { decimals: digits.or((*least >= -3 && *most < 9).then_some(fitting)), factor: 1.0 }
    }

    /// For shares. Papers give them with one decimal.
    pub fn percent(digits: Option<usize>) -> Self {
        Self { decimals: digits.or(Some(1)), factor: 100.0 }
    }

    /// For some of the means that it was made for. They get their own, if this gives them far too many digits.
    pub fn or_own(self, means: impl Iterator<Item = f64>, digits: Option<usize>) -> Self {
        let own = Self::of(means, digits);
        let is_close = own.decimals.zip(self.decimals).is_some_and(|(own, all)| all <= own + 1);
        if is_close || self.factor != 1.0 { self } else { own }
    }

    pub fn spell(self, value: f64) -> String {
        let value = value * self.factor;
        match self.decimals {
            _ if !value.is_finite() => value.to_string(),
            Some(decimals) => format!("{value:.decimals$}"),
            None => format!("{value:.3e}"),
        }
    }

    fn with_sign(self, value: f64) -> String {
        format!("{}{}", if value > 0.0 { "+" } else { "" }, self.spell(value))
    }
}

impl Figure {
    pub fn of(statistic: &Statistic, scale: Scale, succeeded: usize) -> Self {
        Self {
            mean: scale.spell(statistic.mean.0),
            deviation: statistic
                .std
                .filter(|_| statistic.mean.0.is_finite())
                .map(|std| scale.spell(std.0)),
            interval: None,
            n: (statistic.n < succeeded).then_some(statistic.n),
            is_clear: false,
            mark: None,
        }
    }

    pub fn of_difference(difference: &Difference, scale: Scale, succeeded: usize) -> Self {
        Self {
            mean: scale.with_sign(difference.mean.0),
            deviation: None,
            interval: difference.interval.map(|ends| ends.map(|end| scale.with_sign(end.0))),
            n: difference.pairs.filter(|pairs| *pairs < succeeded),
            is_clear: difference.is_clear,
            mark: None,
        }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.mean)?;
        self.deviation.iter().try_for_each(|deviation| write!(f, " ± {deviation}"))?;
        self.interval.iter().try_for_each(|[low, high]| write!(f, " [{low}, {high}]"))?;
        self.n.iter().try_for_each(|n| write!(f, " (n={n})"))?;
        f.write_str(if self.is_clear { " *" } else { "" })
    }
}
