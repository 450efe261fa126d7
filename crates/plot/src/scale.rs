//! How a swept parameter is laid out along an axis.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Scale {
    Linear,
    Log,
    Category,
}

impl Scale {
    /// None stands for a value that is no number. Logarithmic if that spreads the values more evenly.
    pub fn of(values: impl Iterator<Item = Option<f64>>) -> Self {
        let finite = values.map(|value| value.filter(|value| value.is_finite()));
        let Some(mut values) = finite.collect::<Option<Vec<f64>>>() else { return Self::Category };
        values.sort_by(f64::total_cmp);
        values.dedup();
        let unevenness = |place: fn(f64) -> f64| {
            let first = place(values[0]);
            let last = place(values[values.len() - 1]);
            let steps = values.len() - 1;
            let off =
                |(at, &value)| (place(value) - first) / (last - first) - at as f64 / steps as f64;
            values.iter().enumerate().map(off).map(f64::abs).sum::<f64>()
        };
        let is_log = match values[..] {
            [low, high] => low > 0.0 && high >= 10.0 * low,
            [low, .., high] => {
                low > 0.0 && high >= 4.0 * low && unevenness(f64::ln) < unevenness(|value| value)
            }
            _ => false,
        };
        if is_log { Self::Log } else { Self::Linear }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_values_choose_the_scale() {
        for (values, scale) in [
            (&[1e-4, 3e-4, 1e-3, 1e-4][..], Scale::Log),
            (&[16.0, 32.0, 64.0], Scale::Log),
            (&[1e-5, 1e-3], Scale::Log),
            (&[1.0, 2.0, 3.0, 4.0, 5.0], Scale::Linear),
            (&[0.0, 0.01, 0.1, 1.0], Scale::Linear),
            (&[0.9, 0.99], Scale::Linear),
            (&[1.0, f64::INFINITY], Scale::Category),
        ] {
            assert_eq!(Scale::of(values.iter().copied().map(Some)), scale, "{values:?}");
        }
    }
}
