//! Numbers in JSON and JSON Lines.

use std::sync::LazyLock;

use derive_more::{AsMut, AsRef};
use regex::bytes::{Captures, Regex};
use serde_json::{Map, Value};

use crate::clock::{When, is_step_name};
use crate::found::Found;
use crate::tail::Parser;

const MAX_LINE_BYTES: usize = 4 << 20;

/// Reads one value. Python writes NaN and Infinity bare, which JSON does not allow.
pub fn parse(text: &[u8]) -> Option<Value> {
    static BARE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s-u)"(?:[^"\\]|\\.)*"|NaN|-?Infinity"#).expect("a valid pattern")
    });
    serde_json::from_slice(text).ok().or_else(|| {
        let quote = |found: &Captures| match &found[0] {
            text @ [b'"', ..] => text.to_vec(),
            bare => [b"\"", bare, b"\""].concat(),
        };
        serde_json::from_slice(&BARE.replace_all(text, quote)).ok()
    })
}

/// Reads a value a line. A last line that was cut off in the writing is skipped.
#[derive(Clone, Default, AsRef, AsMut)]
pub struct Json {
    #[as_ref]
    #[as_mut]
    pub found: Found,
    lines: u64,
}

impl Parser for Json {
    fn take(&mut self, bytes: &[u8]) -> usize {
        let mut taken = 0;
        for end in memchr::memchr_iter(b'\n', bytes) {
            self.lines += 1;
            if !self.read_line(&bytes[taken..end]) {
                self.found.note(format!("line {} is not JSON, and was skipped", self.lines));
            }
            taken = end + 1;
        }
        // What is left of such a line is no JSON, and is noted when it ends.
        if bytes.len() - taken > MAX_LINE_BYTES { bytes.len() } else { taken }
    }

    fn finish(&mut self, rest: &[u8]) {
        self.read_line(rest);
        self.found.finish();
    }
}

impl Json {
    /// Tells whether it was blank or JSON.
    fn read_line(&mut self, line: &[u8]) -> bool {
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
        text.is_empty() || parse(text).map(|value| self.read(&value)).is_some()
    }

    /// An object is a record of one step, a list of objects a history, and a list of numbers a series.
    pub fn read(&mut self, value: &Value) {
        self.read_record(value, "", None);
    }

    fn read_record(&mut self, value: &Value, name: &str, step: Option<f64>) {
        let step =
            value.as_object().and_then(|record| self.found.clock.step(when(record))).or(step);
        let mut values = Vec::new();
        self.gather(value, name, step, &mut values);
        self.found.add(step, &values);
    }

    fn gather(
        &mut self,
        value: &Value,
        name: &str,
        step: Option<f64>,
        values: &mut Vec<(String, f64)>,
    ) {
        match value {
            Value::Object(record) => {
                for (key, value) in record.iter().filter(|(key, _)| !is_step_name(key)) {
                    let dot = if name.is_empty() { "" } else { "." };
                    let name = format!("{name}{dot}{}", key.trim());
                    match value.as_object().map(when) {
                        Some(own) if own != When::default() => self.read_record(value, &name, step),
                        _ => self.gather(value, &name, step, values),
                    }
                }
            }
            Value::Array(items) => {
                // The records of a history are the run's own. Those of `per_class` or `test` are not.
                let is_history =
                    ["history", "log", "logs"].iter().any(|end| name.to_lowercase().ends_with(end));
                for item in items {
                    match item {
                        Value::Object(_) => {
                            self.read_record(item, if is_history { "" } else { name }, step)
                        }
                        _ => self.gather(item, name, step, values),
                    }
                }
            }
            _ if name.is_empty() => {}
            Value::Null => self.found.push_null(name, step),
            _ => values.extend(number(value).map(|value| (name.to_owned(), value))),
        }
    }
}

fn when(record: &Map<String, Value>) -> When {
    When::of(|name| number(record.iter().find(|(key, _)| key.trim().eq_ignore_ascii_case(name))?.1))
}

pub fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())
}
