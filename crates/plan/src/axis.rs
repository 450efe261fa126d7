//! The values that one key of a grid takes.

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use serde::{Deserialize, Serialize};
use stoker_model::{Problem, Value, is_integer};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Axis {
    Values(Vec<Value>),
    /// Not spelt out until the whole plan is known to be within its limit.
    Range(Range),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Range {
    from: Decimal,
    step: Decimal,
    count: usize,
    whole: bool,
}

impl Axis {
    /// `from` to `to`, both included, in decimal arithmetic, so that 0.1 + 0.2 is 0.3.
    pub(crate) fn range(from: &str, to: &str, step: &str) -> Result<Self, Problem> {
        let whole = [from, to, step].into_iter().all(is_integer);
        let from = decimal(from)?;
        let to = decimal(to)?;
        let step = decimal(step)?;
        let steps = to.checked_sub(from).and_then(|distance| distance.checked_div(step));
        let steps = steps.filter(|steps| *steps >= Decimal::ZERO).ok_or_else(|| {
            let hint = "`step` must not be zero, and is negative when counting down";
            Problem::new(format!("steps of {step} never lead from {from} to {to}"), hint)
        })?;
        let count = steps.floor().to_usize().unwrap_or(usize::MAX).saturating_add(1);
        Ok(Self::Range(Range { from, step, count, whole }))
    }

    /// The same without `to`.
    pub(crate) fn range_below(from: &str, to: &str, step: &str) -> Result<Self, Problem> {
        let mut axis = Self::range(from, to, step)?;
        if let Self::Range(range) = &mut axis
            && (decimal(to)? - range.from).checked_rem(range.step) == Some(Decimal::ZERO)
        {
            range.count -= 1;
        }
        if axis.count() == 0 {
            return Err(Problem::new(
                "this range is empty, since its end is left out",
                "raise the end",
            ));
        }
        Ok(axis)
    }

    pub(crate) fn count(&self) -> usize {
        match self {
            Self::Values(values) => values.len(),
            Self::Range(range) => range.count,
        }
    }

    pub(crate) fn to_vec(&self) -> Vec<Value> {
        match self {
            Self::Values(values) => values.clone(),
            Self::Range(range) => (0..range.count).map(|index| range.value(index)).collect(),
        }
    }
}

impl Range {
    fn value(&self, index: usize) -> Value {
        let mut number = (self.from + self.step * Decimal::from(index)).normalize();
        if !self.whole && number.scale() == 0 {
            number.rescale(1);
        }
        Value::Number(number.to_string().into())
    }
}

fn decimal(text: &str) -> Result<Decimal, Problem> {
    Decimal::from_str_exact(text).or_else(|_| Decimal::from_scientific(text)).map_err(|_| {
        let hint = "a range takes decimal numbers of up to 28 digits";
        Problem::new(format!("`{text}` is not a number that a range can use"), hint)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spelt(from: &str, to: &str, step: &str) -> String {
        let values = Axis::range(from, to, step).unwrap().to_vec();
        values.iter().map(Value::to_string).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn ranges_are_exact_and_include_both_ends() {
        assert_eq!(spelt("0.0", "0.3", "0.1"), "0.0 0.1 0.2 0.3");
        assert_eq!(spelt("0", "1", "0.25"), "0.0 0.25 0.5 0.75 1.0");
        assert_eq!(spelt("1e-4", "3e-4", "1e-4"), "0.0001 0.0002 0.0003");
        assert_eq!(spelt("5", "0", "-2"), "5 3 1");
        assert_eq!(spelt("2", "2", "-1"), "2");
    }

    #[test]
    fn a_range_that_never_arrives_is_refused() {
        assert!(Axis::range("0", "1", "0").is_err());
        assert!(Axis::range("0", "1", "-1").is_err());
    }
}
