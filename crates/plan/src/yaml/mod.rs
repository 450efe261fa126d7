//! YAML and JSON as a tree that keeps each scalar's spelling and position.

mod build;
mod data;

use std::rc::Rc;

use indexmap::IndexMap;

pub(crate) use self::build::parse;
pub use self::data::{Data, load_data};
use crate::problem::Problem;
use crate::source::{Position, Source};
use crate::value::{Params, Value};

#[derive(Clone, Debug)]
pub(crate) struct Node<'s> {
    source: &'s Source,
    pub position: Position,
    pub kind: Rc<Kind<'s>>,
    size: usize,
    depth: usize,
}

#[derive(Debug)]
pub(crate) enum Kind<'s> {
    Scalar { text: String, quoted: bool },
    List(Vec<Node<'s>>),
    Map(Entries<'s>),
}

pub(crate) type Entries<'s> = IndexMap<String, Entry<'s>>;

#[derive(Clone, Debug)]
pub(crate) struct Entry<'s> {
    pub key: Node<'s>,
    pub value: Node<'s>,
}

/// Reads a YAML or JSON file as plain data, in which braces are not placeholders.
pub fn load(source: &Source) -> Result<Value, Problem> {
    Ok(parse(source)?.map_or(Value::Null, |node| node.data()))
}

impl<'s> Node<'s> {
    pub fn problem(&self, message: impl Into<String>, hint: impl Into<String>) -> Problem {
        self.locate(Problem::new(message, hint))
    }

    pub fn locate(&self, problem: Problem) -> Problem {
        problem.at(self.source.place(self.position))
    }

    pub fn is_null(&self) -> bool {
        matches!(&*self.kind, Kind::Scalar { .. }) && self.value() == Value::Null
    }

    /// A scalar's text, whatever it would mean as a value.
    pub fn text(&self) -> Result<&str, Problem> {
        match &*self.kind {
            Kind::Scalar { text, .. } => Ok(text),
            _ => Err(self.problem(
                "expected a single value here",
                "if it is text that starts with `[` or `{`, or holds `: `, put it in quotes",
            )),
        }
    }

    /// A scalar, read by `parse`.
    pub fn parsed<T>(&self, parse: impl FnOnce(&str) -> Result<T, Problem>) -> Result<T, Problem> {
        parse(self.text()?).map_err(|problem| self.locate(problem))
    }

    /// The whole number that `key` is given.
    pub fn whole<T: std::str::FromStr>(&self, key: &str) -> Result<T, Problem> {
        let text = self.text()?;
        text.trim().parse().map_err(|_| {
            self.problem(format!("`{key}` cannot be `{text}`"), "give a whole number, such as 2")
        })
    }

    pub fn real(&self) -> Result<f64, Problem> {
        let text = self.text()?;
        let number = text.trim().parse().ok().filter(|number: &f64| number.is_finite());
        number.ok_or_else(|| {
            self.problem(format!("`{text}` is not a number"), "write it like `0.5` or `1e-4`")
        })
    }

    /// The items of a list. Anything else stands for a list of one.
    pub fn items(&self) -> &[Node<'s>] {
        match &*self.kind {
            Kind::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn entries(&self) -> Result<&Entries<'s>, Problem> {
        match &*self.kind {
            Kind::Map(entries) => Ok(entries),
            _ => Err(self.problem(
                "expected keys with values here",
                "write one `key: value` a line, with a space after the colon",
            )),
        }
    }

    /// The node as a parameter, in which placeholders count.
    pub fn value(&self) -> Value {
        self.convert(&Value::quoted)
    }

    /// The node as data, in which they do not.
    pub fn data(&self) -> Value {
        self.convert(&|text| Value::Text(text.into()))
    }

    pub fn params(&self) -> Result<Params, Problem> {
        let entries = self.entries()?.iter();
        Ok(entries.map(|(key, entry)| (key.as_str().into(), entry.value.value())).collect())
    }

    fn convert(&self, text_value: &impl Fn(&str) -> Value) -> Value {
        match &*self.kind {
            Kind::Scalar { text, quoted: false } if text.is_empty() => Value::Null,
            Kind::Scalar { text, quoted } => match Value::unquoted(text) {
                typed @ (Value::Null | Value::Bool(_) | Value::Number(_)) if !quoted => typed,
                _ => text_value(text),
            },
            Kind::List(items) => {
                Value::List(items.iter().map(|item| item.convert(text_value)).collect())
            }
            Kind::Map(entries) => {
                let entries = entries.iter();
                let converted = entries
                    .map(|(key, entry)| (key.as_str().into(), entry.value.convert(text_value)));
                Value::Map(converted.collect::<Params>().into())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(text: &str) -> Result<serde_json::Value, Problem> {
        Ok(load(&Source::decode("f", text.as_bytes())?)?.to_json())
    }

    #[test]
    fn anchors_and_merges_work_and_own_keys_win() {
        let value = read("a: &a {x: 1, y: 2}\nb: {y: 3, <<: *a}\n").unwrap();
        assert_eq!(value["b"], json!({"x": 1, "y": 3}));
    }

    #[test]
    fn json_is_read_as_python_and_editors_write_it() {
        let value =
            read("{\n\t\"a\":[1,\"\\u00e9\\ud83d\\ude00\\/\"],\n\t\"b\":\tnull\n}").unwrap();
        assert_eq!(value, json!({"a": [1, "é😀/"], "b": null}));
    }

    #[test]
    fn an_unquoted_placeholder_is_text() {
        let value = read("a: {run_dir}\nb: {x: }\nc:\n  y:\nd: [{学习}]").unwrap();
        assert_eq!(
            value,
            json!({"a": "{run_dir}", "b": {"x": null}, "c": {"y": null}, "d": ["{学习}"]})
        );
    }

    #[test]
    fn files_built_to_explode_are_refused() {
        let mut laughs = "k0: &k0 [x, x]\n".to_owned();
        for level in 1..60 {
            laughs += &format!("k{level}: &k{level} [*k{0}, *k{0}]\n", level - 1);
        }
        assert!(read(&laughs).unwrap_err().message.contains("aliases expand"));
        assert!(read(&"- ".repeat(100_000)).unwrap_err().message.contains("64 levels"));
        assert!(read("a: !!python/object:os.system x").unwrap_err().message.contains("tag"));
    }
}
