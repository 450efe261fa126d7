//! Values as they are typed after `--set`, `--grid`, `--search` and `--where`.

use std::cmp::Ordering::{Equal, Greater, Less};

use stoker_model::{Filter, Key, Problem, Test, Value, inside_quotes};
use stoker_search::Distribution;

use crate::axis::Axis;
use crate::distribution::{KINDS, choice, range};
use crate::source::Source;
use crate::yaml;

/// Reads `KEY=VALUE`.
pub fn parse_assignment(text: &str) -> Result<(Key, Value), Problem> {
    let (key, value) = split(text, "lr=3e-4")?;
    Ok((key, typed(value)))
}

/// Reads `KEY=A,B,C`. Commas inside brackets or quotes do not separate values.
pub fn parse_axis(text: &str) -> Result<(Key, Axis), Problem> {
    let (key, values) = split(text, "lr=1e-4,3e-4")?;
    let values = list(values);
    if values.is_empty() {
        return Err(Problem::new(format!("`{key}` has no values"), "write it like `lr=1e-4,3e-4`"));
    }
    Ok((key, Axis::Values(values)))
}

/// Reads `KEY=KIND:LOW,HIGH`, with a step as a third number, or `KEY=choice:A,B,C`.
pub fn parse_searched(text: &str) -> Result<(Key, Distribution), Problem> {
    const EXAMPLE: &str = "lr=log_uniform:1e-5,1e-2";
    let (key, rest) = split(text, EXAMPLE)?;
    let unclear = || {
        let hint =
            format!("write it like `{EXAMPLE}`, `layers=int:2,12` or `act=choice:relu,gelu`");
        Problem::new(format!("`{key}` needs a distribution with its values"), hint)
    };
    let (kind, values) = rest.split_once(':').ok_or_else(unclear)?;
    let kind = kind.trim().to_lowercase().replace('-', "_");
    let distribution = match (kind.as_str(), &items(values)[..]) {
        (kind, _) if !KINDS.contains(&kind) => {
            return Err(Problem::unknown("distribution", kind, KINDS));
        }
        ("choice", _) if list(values).is_empty() => return Err(unclear()),
        ("choice", _) => choice(list(values)),
        (kind, [low, high, step @ ..]) if step.len() < 2 => {
            range(kind, [low, high], step.first().copied())?
        }
        _ => return Err(unclear()),
    };
    Ok((key.clone(), distribution.checked(&key)?))
}

/// Reads `KEY=A,B`, `KEY!=A,B`, and `KEY<N` with any of `<`, `<=`, `>` and `>=`.
pub fn parse_filter(text: &str) -> Result<Filter, Problem> {
    let unclear = |what: &str| {
        let hint = "write it like `lr=1e-4,3e-4`, `model!=small` or, in quotes, 'val_acc<0.7'";
        Problem::new(format!("`{text}` {what}"), hint)
    };
    let signs = ["!=", "<=", ">=", "==", "=", "<", ">"].into_iter();
    let first = signs.filter_map(|sign| Some((text.find(sign)?, sign))).min_by_key(|(at, _)| *at);
    let first = first.filter(|(at, _)| !text[..*at].trim().is_empty());
    let (at, sign) = first.ok_or_else(|| unclear("is not a key with a value"))?;
    let rest = &text[at + sign.len()..];
    let values = || [vec![typed(rest)], list(rest)].concat();
    let compare = |passing| {
        let bound = rest.trim().parse().ok().filter(|bound: &f64| !bound.is_nan());
        bound
            .map(|bound| Test::Compare { bound, passing })
            .ok_or_else(|| unclear("does not compare with a number"))
    };
    let test = match sign {
        "!=" => Test::NoneOf(values()),
        "<" => compare(&[Less])?,
        "<=" => compare(&[Less, Equal])?,
        ">" => compare(&[Greater])?,
        ">=" => compare(&[Greater, Equal])?,
        _ => Test::OneOf(values()),
    };
    Ok(Filter { key: text[..at].trim().into(), test })
}

pub(crate) fn list(text: &str) -> Vec<Value> {
    items(text).into_iter().map(str::trim).filter(|item| !item.is_empty()).map(item).collect()
}

fn split<'a>(text: &'a str, example: &str) -> Result<(Key, &'a str), Problem> {
    match text.split_once('=') {
        Some((key, value)) if !key.trim().is_empty() => Ok((key.trim().into(), value)),
        _ => Err(Problem::new(
            format!("`{text}` is not a key with a value"),
            format!("write it like `{example}`"),
        )),
    }
}

/// Text as typed, unless it is a number, a truth value, null or a `[list]`.
fn typed(text: &str) -> Value {
    let is_list = text.starts_with('[') && text.ends_with(']');
    let source = is_list.then(|| Source::decode("", text.as_bytes()).ok()).flatten();
    let list = source.and_then(|source| Some(yaml::parse(&source).ok()??.value()));
    list.unwrap_or_else(|| Value::unquoted(text))
}

fn item(text: &str) -> Value {
    inside_quotes(text).map_or_else(|| typed(text), Value::quoted)
}

pub(crate) fn items(text: &str) -> Vec<&str> {
    let mut items = Vec::new();
    let mut start = 0;
    let mut depth = 0usize;
    let mut quote = None;
    for (offset, c) in text.char_indices() {
        match (quote, c) {
            (Some(open), _) => quote = (c != open).then_some(open),
            (None, '"' | '\'') if text[start..offset].trim().is_empty() => quote = Some(c),
            (None, '[' | '{') => depth += 1,
            (None, ']' | '}') => depth = depth.saturating_sub(1),
            (None, ',') if depth == 0 => {
                items.push(&text[start..offset]);
                start = offset + 1;
            }
            _ => {}
        }
    }
    items.push(&text[start..]);
    items
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_axis_splits_at_commas_outside_brackets_and_quotes() {
        let (key, axis) = parse_axis(r#"x=1e-4, [1,2],'a,b',it's,a=b,{"k":1,"l":2}"#).unwrap();
        let values = Value::List(axis.to_vec().into()).to_json();
        let expected = serde_json::json!([1e-4, [1, 2], "a,b", "it's", "a=b", r#"{"k":1,"l":2}"#]);
        assert_eq!((&*key, values), ("x", expected));
    }
}
