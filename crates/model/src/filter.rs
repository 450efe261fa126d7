//! One condition of `--where`.

use std::cmp::Ordering;

use crate::value::{Key, Value};

#[derive(Clone, Debug, PartialEq)]
pub struct Filter {
    /// A parameter or a metric.
    pub key: Key,
    pub test: Test,
}

impl Filter {
    /// `layers=64,64` is one value if any of the `known` ones is that, and otherwise two.
    pub fn among(mut self, mut known: impl Iterator<Item = Value>) -> Self {
        if let Test::OneOf(values) | Test::NoneOf(values) = &mut self.test {
            let whole = Test::OneOf(Vec::from_iter(values.first().cloned()));
            if known.any(|value| whole.passes_parameter(&value)) {
                values.truncate(1);
            }
        }
        self
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    /// The first value of these two is the whole text, and the others are its parts between commas.
    OneOf(Vec<Value>),
    NoneOf(Vec<Value>),
    /// Passed by the numbers that stand to `bound` in one of these ways.
    Compare {
        bound: f64,
        passing: &'static [Ordering],
    },
}

impl Test {
    pub fn passes_parameter(&self, own: &Value) -> bool {
        // Looser than identity: somebody who asks for `dropout=0` also means `0.0`.
        let is_same = |wanted: &Value| match (
            own.as_i64().zip(wanted.as_i64()),
            own.as_f64().zip(wanted.as_f64()),
        ) {
            (Some((own, wanted)), _) => own == wanted,
            (_, Some((own, wanted))) => own == wanted,
            _ => own.to_string() == wanted.to_string(),
        };
        self.passes(is_same, |bound| own.as_f64()?.partial_cmp(&bound))
    }

    pub fn passes_metric(&self, own: f64) -> bool {
        // TensorBoard keeps 0.7 in 32 bits, as 0.69999999, which nobody means by `acc<0.7`.
        let is_short = f64::from(own as f32) == own && own.fract() != 0.0;
        let compare =
            |bound: f64| own.partial_cmp(&if is_short { f64::from(bound as f32) } else { bound });
        let is_same = |wanted: &Value| {
            let wanted = wanted.to_string().parse::<f64>();
            wanted.is_ok_and(|wanted| {
                compare(wanted) == Some(Ordering::Equal) || wanted.is_nan() && own.is_nan()
            })
        };
        self.passes(is_same, compare)
    }

    fn passes(
        &self,
        is_same: impl Fn(&Value) -> bool,
        compare: impl Fn(f64) -> Option<Ordering>,
    ) -> bool {
        match self {
            Self::OneOf(values) => values.iter().any(is_same),
            Self::NoneOf(values) => !values.iter().any(is_same),
            Self::Compare { bound, passing } => {
                compare(*bound).is_some_and(|order| passing.contains(&order))
            }
        }
    }
}

/// Whether all filters hold, except that those with `=` for one key are alternatives.
pub fn all_hold(filters: &[Filter], holds: impl Fn(&Filter) -> bool) -> bool {
    let is_equality = |filter: &Filter| matches!(filter.test, Test::OneOf(_));
    filters.iter().all(|filter| {
        let mut others =
            filters.iter().filter(|other| other.key == filter.key && is_equality(other));
        if is_equality(filter) { others.any(&holds) } else { holds(filter) }
    })
}
