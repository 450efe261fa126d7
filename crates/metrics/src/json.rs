//! Numbers in JSON and JSON Lines.

use std::io::{BufRead, Read};
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};
use serde_json::{Map, Value};

use crate::series::{Found, STEP_NAMES};

const MAX_LINE_BYTES: u64 = 4 << 20;

/// Reads one value. Python writes NaN and Infinity bare, which JSON does not allow.
pub fn parse(text: &[u8]) -> Option<Value> {
    static BARE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s-u)"(?:[^"\\]|\\.)*"|NaN|-?Infinity"#).expect("a valid pattern")
    });
    serde_json::from_slice(text).ok().or_else(|| {
        let quote = |found: &Captures| {
            if found[0].starts_with(b"\"") {
                found[0].to_vec()
            } else {
                [b"\"", &found[0], b"\""].concat()
            }
        };
        serde_json::from_slice(&BARE.replace_all(text, quote)).ok()
    })
}

/// Reads a value a line. A last line that was cut off in the writing is skipped.
pub fn read_lines(mut reader: impl BufRead, found: &mut Found) {
    let mut line = Vec::new();
    for number in 1.. {
        line.clear();
        if !matches!(reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line), Ok(1..)) {
            break;
        }
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        match parse(text) {
            Some(value) => read_value(&value, "", None, found),
            None if text.is_empty()
                || !line.ends_with(b"\n") && line.len() < MAX_LINE_BYTES as usize => {}
            None => found.note(format!("line {number} is not JSON, and was skipped")),
        }
    }
}

/// An object is a record of one step, a list of objects a history, and a list of numbers a series.
pub fn read_value(value: &Value, name: &str, step: Option<f64>, found: &mut Found) {
    match value {
        Value::Object(record) => {
            let step = step_of(record).or(step);
            for (key, value) in record.iter().filter(|(key, _)| !is_step(key)) {
                let name = if name.is_empty() {
                    key.trim().to_owned()
                } else {
                    format!("{name}.{}", key.trim())
                };
                read_value(value, &name, step, found);
            }
        }
        Value::Array(items) => {
            // The records of a history are the run's own. Those of `per_class` or `test` are not.
            let is_history =
                ["history", "log", "logs"].iter().any(|end| name.to_lowercase().ends_with(end));
            for item in items {
                read_value(
                    item,
                    if is_history && item.is_object() { "" } else { name },
                    step,
                    found,
                );
            }
        }
        _ if name.is_empty() => {}
        _ => number(value).into_iter().for_each(|value| found.push(name, step, value)),
    }
}

fn is_step(key: &str) -> bool {
    STEP_NAMES.iter().any(|name| key.trim().eq_ignore_ascii_case(name))
}

fn step_of(record: &Map<String, Value>) -> Option<f64> {
    let named = |name: &&str| record.iter().find(|(key, _)| key.trim().eq_ignore_ascii_case(name));
    STEP_NAMES.iter().filter_map(named).find_map(|(_, value)| number(value))
}

fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())
}
