//! An axis: its range, its ticks and their labels.

use std::ops::Range;

use itertools::Itertools;
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use plotters::coord::types::RangedCoordf64;

/// The part of the range that is left free at each end.
const PADDING: f64 = 0.05;
/// Larger values are drawn at the edge, so that no range overflows.
const LARGEST: f64 = 1e200;
const MOST_TICKS: usize = 6;
/// A parameter with up to so many values gets a tick at each.
const MOST_VALUE_TICKS: usize = 8;

#[derive(Clone, Debug)]
pub struct Axis {
    /// Both are logarithms on a log scale.
    ends: [f64; 2],
    is_log: bool,
    pub ticks: Vec<(f64, String)>,
}

impl Axis {
    /// From the first step to the last, with no tick between whole ones.
    pub fn of_steps(values: &[f64], is_log: bool) -> Self {
        let mut axis = Self::padded(values, is_log, 0.0);
        let is_whole = |value: &f64| (value - value.round()).abs() < 1e-9;
        if values.iter().all(is_whole) && !axis.ticks.iter().all(|own| is_whole(&own.0)) {
            axis.ticks.retain(|own| is_whole(&own.0));
            axis.ticks.iter_mut().for_each(|own| own.1 = spell(own.0.round(), 15));
        }
        axis
    }

    pub fn around(values: &[f64], is_log: bool) -> Self {
        Self::padded(values, is_log, PADDING)
    }

    /// With a tick at each of the values, if they are few and well apart.
    pub fn at_values(values: &[f64], is_log: bool) -> Self {
        let mut axis = Self::around(values, is_log);
        let values = values.iter().copied().sorted_by(f64::total_cmp).dedup().collect_vec();
        let gaps =
            values.iter().tuple_windows().map(|(low, high)| axis.share(*high) - axis.share(*low));
        let is_even = gaps.fold(1.0, f64::min) * values.len() as f64 >= 0.5;
        if values.len() <= MOST_VALUE_TICKS && is_even {
            axis.ticks = values.into_iter().map(|value| (value, spell(value, 3))).collect();
        }
        axis
    }

    pub fn of_names(names: &[String]) -> Self {
        let ticks = names.iter().enumerate().map(|(at, name)| (at as f64, name.clone())).collect();
        Self { ends: [-0.5, names.len() as f64 - 0.5], is_log: false, ticks }
    }

    fn padded(values: &[f64], is_log: bool, padding: f64) -> Self {
        let places = values.iter().map(|&value| if is_log { value.log10() } else { value });
        let limit = if is_log { LARGEST.log10() } else { LARGEST };
        let places = places.filter(|own| own.is_finite()).map(|own| own.clamp(-limit, limit));
        let (low, high) = places.minmax().into_option().unwrap_or((0.0, 1.0));
        // Values that differ only by rounding would give ticks that all read the same.
        let is_flat = high - low <= 1e-9 * high.abs() + LARGEST.recip();
        let room = match is_flat {
            true if is_log => 0.2,
            true if low.abs() < LARGEST.recip() => 1.0,
            true => low.abs() * PADDING,
            false => high * padding - low * padding,
        };
        let mut axis = Self { ends: [low - room, high + room], is_log, ticks: Vec::new() };
        axis.ticks = axis.log_ticks().unwrap_or_else(|| axis.even_ticks());
        axis
    }

    fn even_ticks(&self) -> Vec<(f64, String)> {
        let Range { start, end } = self.range();
        // plotters looks for round steps in a way that needs a range of a usual size.
        let unit = 10f64.powf((end / 2.0 - start / 2.0).log10().floor());
        let points = RangedCoordf64::from(start / unit..end / unit).key_points(MOST_TICKS);
        let step =
            points.iter().tuple_windows().map(|(a, b)| (b - a) * unit).next().unwrap_or(unit);
        let decimals = (-step.log10() - 1e-6).ceil().max(0.0) as usize;
        let is_plain = decimals <= 4 && start.abs().max(end.abs()) < 1e4;
        let digits = (start.abs().max(end.abs()) / step).log10().ceil() as usize + 1;
        let tick = |point: f64| match (point * unit / step).round() * step + 0.0 {
            value if is_plain => (value, format!("{value:.decimals$}").replace('-', "−")),
            value => (value, spell(value, digits)),
        };
        points.into_iter().map(tick).collect()
    }

    /// At powers of ten, or also at their doubles and fivefolds. `None` if there are too few of those.
    fn log_ticks(&self) -> Option<Vec<(f64, String)>> {
        let powers = self.ends[0].floor() as i32..=self.ends[1].ceil() as i32;
        let within = |factors: &[f64]| {
            let all = powers.clone().cartesian_product(factors);
            let all = all.map(|(power, factor)| factor * 10f64.powi(power));
            all.filter(|value| (-1e-9..=1.0 + 1e-9).contains(&self.share(*value))).collect_vec()
        };
        let choices = [&[1.0][..], &[1.0, 3.0], &[1.0, 2.0, 5.0]].into_iter();
        let values = choices.filter(|_| self.is_log).map(within).find(|own| own.len() >= 3)?;
        let shown = values.iter().step_by(values.len().div_ceil(MOST_TICKS));
        Some(shown.map(|&value| (value, spell(value, 1))).collect())
    }

    /// Where a value lies, from 0 to 1. What a log scale cannot show lies far below.
    pub fn share(&self, value: f64) -> f64 {
        let place = if self.is_log { value.max(f64::MIN_POSITIVE).log10() } else { value };
        (place / 2.0 - self.ends[0] / 2.0) / (self.ends[1] / 2.0 - self.ends[0] / 2.0)
    }

    /// Whether the labels stay apart on an axis of this length, if each takes this `room`.
    pub fn fits(&self, length: f64, room: impl Fn(&str) -> f64) -> bool {
        self.ticks.iter().tuple_windows().all(|((one, first), (other, second))| {
            (self.share(*other) - self.share(*one)) * length >= (room(first) + room(second)) / 2.0
        })
    }

    /// Labels only every second tick, or every third, until they fit.
    pub fn thinned(self, length: f64, room: impl Fn(&str) -> f64) -> Self {
        let every =
            |step| Self { ticks: self.ticks.iter().step_by(step).cloned().collect(), ..self };
        (1..).map(every).find(|own| own.fits(length, &room)).expect("one label always fits")
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (start, end): (i32, i32)) -> i32 {
        start + (self.share(*value).clamp(0.0, 1.0) * f64::from(end - start)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, _: Hint) -> Vec<f64> {
        self.ticks.iter().map(|(value, _)| *value).collect()
    }

    fn range(&self) -> Range<f64> {
        let [start, end] = self.ends.map(|own| if self.is_log { 10f64.powf(own) } else { own });
        start..end
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        let tick = self.ticks.iter().find(|(own, _)| own == value);
        tick.map(|(_, label)| label.clone()).unwrap_or_default()
    }
}

/// With up to so many significant digits, as in `0.003`, `3·10⁻⁵` and `20k`.
fn spell(value: f64, digits: usize) -> String {
    let digits = if value.fract() == 0.0 && value.abs() < 1e5 { 5 } else { digits.max(1) };
    let rounded = |value: f64| format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    let value: f64 = rounded(value);
    let text = match value.abs() {
        0.0 | 1e-3..1e4 => value.to_string(),
        1e4..1e6 => format!("{}k", rounded(value / 1e3)),
        1e6..1e9 => format!("{}M", rounded(value / 1e6)),
        _ => {
            let text = format!("{value:e}");
            let (factor, power) = text.split_once('e').expect("it has an exponent");
            let raised =
                |c: char| c.to_digit(10).and_then(|at| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(at as usize));
            let power = String::from_iter(power.chars().map(|c| raised(c).unwrap_or('⁻')));
            if factor == "1" { format!("10{power}") } else { format!("{factor}·10{power}") }
        }
    };
    text.replace('-', "−")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: Axis) -> String {
        axis.ticks.iter().map(|(_, label)| label).join(" ")
    }

    #[test]
    fn ticks_are_round_and_short() {
        assert_eq!(labels(Axis::around(&[0.91, 0.99], false)), "0.92 0.94 0.96 0.98");
        assert_eq!(labels(Axis::of_steps(&[0.0, 60_000.0], false)), "0 20k 40k 60k");
        assert_eq!(labels(Axis::of_steps(&[1.0, 2.0, 3.0], false)), "1 2 3");
        assert_eq!(labels(Axis::around(&[-0.3, 0.5], false)), "−0.2 0.0 0.2 0.4");
        assert_eq!(labels(Axis::around(&[1e-5, 0.02], true)), "10⁻⁵ 10⁻⁴ 0.001 0.01");
        assert_eq!(labels(Axis::at_values(&[3e-5, 1024.0], true)), "3·10⁻⁵ 1024");
    }

    #[test]
    fn any_finite_values_get_distinct_labels_within_the_axis() {
        let values = [0.0, 1e-300, 1e-9, 1.0, 1.0 + 1e-15, 1.000_001, -7.5, 1e12, 1e300];
        for (pair, is_log) in values.into_iter().permutations(2).cartesian_product([false, true]) {
            let axis = Axis::around(&pair, is_log);
            assert!(axis.ticks.iter().map(|own| &own.1).all_unique(), "{axis:?}");
            let is_within = |own: &(f64, String)| (-0.01..1.01).contains(&axis.share(own.0));
            assert!(!axis.ticks.is_empty() && axis.ticks.iter().all(is_within), "{axis:?}");
        }
    }
}
