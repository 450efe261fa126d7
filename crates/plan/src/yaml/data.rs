//! A YAML file as plain data, typed as a program that loads its recipe expects.

use stoker_model::{Problem, Value, is_integer};

use super::build::parse;
use super::node::{Kind, Node};
use crate::source::Source;

#[derive(Clone, Debug, PartialEq)]
pub enum Data {
    Null,
    Bool(bool),
    /// Of any length, as Python spells one: `-12`, `1_000`, `0x1f`.
    Integer(String),
    Float(f64),
    Text(String),
    List(Vec<Data>),
    Map(Vec<(Data, Data)>),
}

/// With `numbers_as_text`, numbers are the text that they were typed as.
pub fn load_data(source: &Source, numbers_as_text: bool) -> Result<Data, Problem> {
    Ok(parse(source)?.as_ref().map_or(Data::Null, |root| data(root, numbers_as_text)))
}

fn data(node: &Node, numbers_as_text: bool) -> Data {
    let data = |node| data(node, numbers_as_text);
    match (&*node.kind, matches!(*node.kind, Kind::Scalar { .. }).then(|| node.data())) {
        (Kind::List(items), _) => Data::List(items.iter().map(data).collect()),
        (Kind::Map(entries), _) => Data::Map(
            entries.values().map(|entry| (data(&entry.key), data(&entry.value))).collect(),
        ),
        (_, Some(Value::Null)) => Data::Null,
        (_, Some(Value::Bool(flag))) => Data::Bool(flag),
        (Kind::Scalar { text, quoted: true }, _) => Data::Text(text.clone()),
        (Kind::Scalar { text, .. }, _) => {
            number(text).filter(|_| !numbers_as_text).unwrap_or_else(|| Data::Text(text.clone()))
        }
    }
}

fn number(text: &str) -> Option<Data> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let is_in_base = |prefix: &str, radix| {
        let digits = unsigned.strip_prefix(prefix).unwrap_or_default();
        !digits.is_empty() && digits.chars().all(|c| c.is_digit(radix))
    };
    if is_in_base("0x", 16) || is_in_base("0o", 8) {
        return Some(Data::Integer(text.to_owned()));
    }
    if unsigned.eq_ignore_ascii_case(".inf") || unsigned.eq_ignore_ascii_case(".nan") {
        return text.replace('.', "").parse().ok().map(Data::Float);
    }
    // Only groups of three: `2024_01_05` is a name.
    let is_grouped =
        unsigned.split('_').skip(1).all(|group| group.len() == 3) && !unsigned.starts_with('_');
    match Value::literal(&text.replace('_', "")) {
        Value::Number(digits) if is_grouped && is_integer(&digits) => {
            Some(Data::Integer(digits.to_string()))
        }
        other => other.as_f64().filter(|_| is_grouped).map(Data::Float),
    }
}
