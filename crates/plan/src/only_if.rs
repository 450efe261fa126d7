//! `only_if`: a condition on a point's parameters, written as in Python.

use ruff_python_ast::helpers::any_over_expr;
use ruff_python_ast::{BoolOp, CmpOp, Expr, Number, Operator, UnaryOp};
use stoker_model::{Params, Problem, Value};

/// A condition is read by recursion, so its length is its only limit.
const MOST_BYTES: usize = 500;

pub struct OnlyIf {
    text: String,
    tree: Expr,
}

#[derive(Clone, Debug, PartialEq)]
enum Term {
    /// True and false are 1 and 0, as in Python.
    Number(f64),
    Text(String),
    List(Vec<Term>),
    Nothing,
}

enum Fault {
    /// The point does not have one of the parameters.
    Missing,
    Wrong(&'static str),
}

impl OnlyIf {
    pub fn parse(text: &str) -> Result<Self, Problem> {
        let parsed =
            (text.len() <= MOST_BYTES).then(|| ruff_python_parser::parse_expression(text.trim()));
        match parsed {
            Some(Ok(parsed)) => Ok(Self { text: text.to_owned(), tree: parsed.into_expr() }),
            _ => Err(problem(text, "is not a condition of up to 500 characters")),
        }
    }

    /// Refuses a name that is no parameter, which may be a text that lacks its quotes.
    pub fn check_names<'a>(
        &self,
        known: impl Iterator<Item = &'a str> + Clone,
    ) -> Result<(), Problem> {
        let (mut unknown, mut whole) = (None, String::new());
        any_over_expr(&self.tree, |expr| {
            // The parts of a dotted name come after it.
            let name = dotted_name(expr).filter(|own| !whole.starts_with(&format!("{own}.")));
            whole = name.clone().unwrap_or(std::mem::take(&mut whole));
            unknown = name.filter(|name| {
                constant(name).is_none() && !known.clone().any(|key| plain(key) == *name)
            });
            unknown.is_some()
        });
        let Some(name) = unknown else { return Ok(()) };
        let Problem { message, hint, .. } = Problem::unknown("parameter", &name, known);
        Err(Problem::new(
            format!("in `only_if`, {message}"),
            format!("{hint}; a text needs quotes"),
        )
        .about("only_if"))
    }

    /// A condition on a parameter that the point does not have holds.
    pub fn holds(&self, params: &Params) -> Result<bool, Problem> {
        match evaluate(&self.tree, params) {
            Ok(Term::Number(truth)) => Ok(truth != 0.0),
            Ok(_) => Err(problem(&self.text, "is neither true nor false")),
            Err(Fault::Missing) => Ok(true),
            Err(Fault::Wrong(why)) => Err(problem(&self.text, why)),
        }
    }
}

fn problem(text: &str, what: &str) -> Problem {
    let hint = "write it like `warmup < epochs`, `width % heads == 0` or `optimizer != 'sgd' or lr > 0.01`";
    Problem::new(format!("the `only_if` `{text}` {what}"), hint).about("only_if")
}

/// A dash would be a minus, so `learning_rate` also stands for `learning-rate`.
fn plain(key: &str) -> String {
    key.replace('-', "_")
}

fn constant(name: &str) -> Option<Term> {
    match name {
        "true" | "True" => Some(truth(true)),
        "false" | "False" => Some(truth(false)),
        "null" | "None" => Some(Term::Nothing),
        _ => None,
    }
}

/// In a flag, as in `--grid amp=true,false`, a constant is a text like any other.
fn text(text: &str) -> Term {
    constant(text).unwrap_or_else(|| Term::Text(text.into()))
}

fn truth(holds: bool) -> Term {
    Term::Number(u8::from(holds).into())
}

fn term(value: &Value) -> Term {
    match value {
        Value::Bool(own) => truth(*own),
        Value::Null => Term::Nothing,
        Value::List(items) => Term::List(items.iter().map(term).collect()),
        other => other.as_f64().map_or_else(|| text(&other.text()), Term::Number),
    }
}

fn dotted_name(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Name(own) => Some(own.id.to_string()),
        Expr::Attribute(own) => Some(format!("{}.{}", dotted_name(&own.value)?, own.attr)),
        _ => None,
    }
}

fn evaluate(expr: &Expr, params: &Params) -> Result<Term, Fault> {
    const UNKNOWN: Fault =
        Fault::Wrong("has more than names, numbers, texts, lists and their operators");
    let number = |expr: &Expr| match evaluate(expr, params)? {
        Term::Number(own) => Ok(own),
        _ => Err(Fault::Wrong("computes with something that is no number")),
    };
    let list =
        |items: &[Expr]| items.iter().map(|own| evaluate(own, params)).collect::<Result<_, _>>();
    Ok(match expr {
        Expr::NumberLiteral(own) => Term::Number(match &own.value {
            Number::Int(own) => own.as_u64().ok_or(UNKNOWN)? as f64,
            Number::Float(own) => *own,
            Number::Complex { .. } => return Err(UNKNOWN),
        }),
        Expr::StringLiteral(own) => text(own.value.to_str()),
        Expr::BooleanLiteral(own) => truth(own.value),
        Expr::NoneLiteral(_) => Term::Nothing,
        Expr::List(own) => Term::List(list(&own.elts)?),
        Expr::Tuple(own) => Term::List(list(&own.elts)?),
        Expr::Name(_) | Expr::Attribute(_) => {
            let name = dotted_name(expr).ok_or(UNKNOWN)?;
            let leaves = params.iter().flat_map(|(key, value)| Value::leaves(key, value));
            let own = leaves
                .into_iter()
                .find(|(key, _)| plain(key) == name)
                .map(|(_, value)| term(value));
            own.or_else(|| constant(&name)).ok_or(Fault::Missing)?
        }
        Expr::UnaryOp(own) => match own.op {
            UnaryOp::Not => truth(number(&own.operand)? == 0.0),
            UnaryOp::USub => Term::Number(-number(&own.operand)?),
            _ => return Err(UNKNOWN),
        },
        Expr::BinOp(own) => {
            let (left, right) = (number(&own.left)?, number(&own.right)?);
            Term::Number(match own.op {
                Operator::Add => left + right,
                Operator::Sub => left - right,
                Operator::Mult => left * right,
                Operator::Div => left / right,
                Operator::FloorDiv => (left / right).floor(),
                Operator::Mod => left - right * (left / right).floor(),
                Operator::Pow => left.powf(right),
                _ => return Err(UNKNOWN),
            })
        }
        Expr::BoolOp(own) => {
            let decisive = own.op == BoolOp::Or;
            let mut missing = None;
            for value in &own.values {
                match number(value) {
                    Ok(own) if (own != 0.0) == decisive => return Ok(truth(decisive)),
                    Err(Fault::Missing) => missing = Some(Fault::Missing),
                    other => _ = other?,
                }
            }
            return missing.map_or(Ok(truth(!decisive)), Err);
        }
        Expr::Compare(own) => {
            let mut left = evaluate(&own.left, params)?;
            for (operator, right) in own.ops.iter().zip(&own.comparators) {
                let right = evaluate(right, params)?;
                if !compare(&left, *operator, &right)? {
                    return Ok(truth(false));
                }
                left = right;
            }
            truth(true)
        }
        _ => return Err(UNKNOWN),
    })
}

fn compare(left: &Term, operator: CmpOp, right: &Term) -> Result<bool, Fault> {
    // In binary, 0.1 + 0.2 is not quite 0.3.
    let is_equal = |one: &Term, other: &Term| match (one, other) {
        (Term::Number(one), Term::Number(other)) => {
            one == other || (one - other).abs() <= 1e-12 * one.abs().min(other.abs())
        }
        _ => one == other,
    };
    let is_same = is_equal(left, right);
    Ok(match (operator, left, right) {
        (CmpOp::Eq | CmpOp::Is, ..) => is_same,
        (CmpOp::NotEq | CmpOp::IsNot, ..) => !is_same,
        (CmpOp::In | CmpOp::NotIn, _, Term::List(items)) => {
            items.iter().any(|item| is_equal(left, item)) == (operator == CmpOp::In)
        }
        (CmpOp::In | CmpOp::NotIn, Term::Text(part), Term::Text(whole)) => {
            whole.contains(&**part) == (operator == CmpOp::In)
        }
        (CmpOp::Lt, Term::Number(left), Term::Number(right)) => left < right && !is_same,
        (CmpOp::LtE, Term::Number(left), Term::Number(right)) => left < right || is_same,
        (CmpOp::Gt, Term::Number(left), Term::Number(right)) => left > right && !is_same,
        (CmpOp::GtE, Term::Number(left), Term::Number(right)) => left > right || is_same,
        _ => return Err(Fault::Wrong("compares things that have no order")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(text: &str) -> Result<bool, Problem> {
        let values = [
            ("warmup", "5"),
            ("epochs", "40"),
            ("drop-out", "0.1"),
            ("opt.name", "sgd"),
            ("amp", "true"),
        ];
        let params =
            Params::from_iter(values.map(|(key, value)| (key.into(), Value::literal(value))));
        let condition = OnlyIf::parse(text)?;
        condition.check_names(params.keys().map(|key| &**key).chain(["absent"]))?;
        condition.holds(&params)
    }

    #[test]
    fn conditions_mean_what_they_would_in_python() {
        for text in [
            "0 < warmup < epochs",
            "epochs % warmup == 0 and 2 ** warmup // 3 == 10",
            "drop_out + 0.2 <= 0.3",
            "opt.name in ['sgd', 'lion'] and amp and amp == true",
            "not warmup > 5 or epochs < -1",
            "absent > 3",
        ] {
            assert_eq!(holds(text), Ok(true), "{text}");
        }
        for text in ["epochs < warmup", "opt.name != 'sgd'", "absent > 3 and warmup > 5"] {
            assert_eq!(holds(text), Ok(false), "{text}");
        }
    }

    #[test]
    fn anything_else_is_refused_and_never_run() {
        for text in [
            "warmup = 5",
            "opt.name == sgd",
            "opt.name < 3",
            "opt.name",
            "amp.real()",
            "__import__('os')",
            "",
        ] {
            assert!(holds(text).is_err(), "{text}");
        }
    }

    #[test]
    fn infinity_is_above_every_number_and_in_finds_a_part_of_a_text() {
        for text in ["epochs / (warmup - 5) > 4", "'gd' in opt.name", "'adam' not in opt.name"] {
            assert_eq!(holds(text), Ok(true), "{text}");
        }
    }
}
