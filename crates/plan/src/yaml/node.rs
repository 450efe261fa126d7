//! A tree that keeps each scalar's spelling and position.

use std::rc::Rc;

use indexmap::IndexMap;
use stoker_model::{Params, Problem, Value};

use crate::source::{Position, Source};
use crate::units::parse_real;

#[derive(Clone, Debug)]
pub(crate) struct Node<'s> {
    pub(super) source: &'s Source,
    pub position: Position,
    pub kind: Rc<Kind<'s>>,
    pub(super) size: usize,
    pub(super) depth: usize,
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
        self.parsed(parse_real)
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

    /// A copy in which `spell` may replace each value that is not quoted. Keys stay.
    pub fn respelt(&self, spell: &impl Fn(&str) -> Option<String>) -> Self {
        let kind = match &*self.kind {
            Kind::Scalar { text, quoted } => {
                let text = spell(text).filter(|_| !quoted).unwrap_or_else(|| text.clone());
                Kind::Scalar { text, quoted: *quoted }
            }
            Kind::List(items) => Kind::List(items.iter().map(|item| item.respelt(spell)).collect()),
            Kind::Map(entries) => {
                let mut entries = entries.clone();
                entries.values_mut().for_each(|entry| entry.value = entry.value.respelt(spell));
                Kind::Map(entries)
            }
        };
        Self { kind: kind.into(), ..self.clone() }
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
