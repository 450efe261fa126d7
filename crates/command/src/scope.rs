//! What each placeholder stands for in one run.

use std::borrow::Cow;
use std::collections::HashMap;

use stoker_model::placeholder::{self, BUILT_IN, Piece};
use stoker_model::{Params, Problem, Run, Value, nearest};

use crate::setting::Setting;

/// Linux's limit on one argument.
const MAX_BYTES: usize = 128 << 10;
const MAX_DEPTH: usize = 32;

pub struct Scope<'a> {
    run: &'a Run,
    setting: &'a Setting<'a>,
    params: Cow<'a, Params>,
    /// Parameters already filled, by position: each is filled once, however often it is named.
    filled: HashMap<usize, Value>,
    /// Parameters being filled, innermost last.
    open: Vec<usize>,
}

/// A key without Hydra's `+` or `~`, or a flag's dashes: the name that its placeholder has.
pub fn bare(key: &str) -> &str {
    key.trim_start_matches(['+', '~', '-'])
}

impl<'a> Scope<'a> {
    pub fn new(run: &'a Run, setting: &'a Setting<'a>) -> Self {
        let mut params = Cow::Borrowed(&run.params);
        if setting.resuming && !run.recipe.resume.is_empty() {
            params.to_mut().extend(run.recipe.resume.clone());
        }
        Self { run, setting, params, filled: HashMap::new(), open: Vec::new() }
    }

    pub fn params(&mut self) -> Result<Params, Problem> {
        let mut params = self.params.clone().into_owned();
        for (index, value) in params.values_mut().enumerate() {
            *value = self.param(index)?;
        }
        Ok(params)
    }

    /// A value with its placeholders filled. One that is a placeholder alone keeps its type.
    pub fn resolve(&mut self, value: &Value) -> Result<Value, Problem> {
        Ok(match value {
            Value::Template(text) => match placeholder::alone(text) {
                Some(name) => self.lookup(name)?,
                None => Value::Text(self.fill(text, str::to_owned)?.into()),
            },
            Value::List(items) => {
                Value::List(items.iter().map(|item| self.resolve(item)).collect::<Result<_, _>>()?)
            }
            Value::Map(entries) => {
                let mut entries = Params::clone(entries);
                for value in entries.values_mut() {
                    *value = self.resolve(value)?;
                }
                Value::Map(entries.into())
            }
            plain => plain.clone(),
        })
    }

    /// A template as text, each value passed through `escape`.
    pub fn fill(&mut self, template: &str, escape: fn(&str) -> String) -> Result<String, Problem> {
        let mut text = String::new();
        for piece in placeholder::pieces(template) {
            match piece {
                Piece::Text(piece) => text.push_str(piece),
                Piece::Name(name) => text.push_str(&escape(&self.lookup(name)?.text())),
            }
            if text.len() > MAX_BYTES {
                return Err(too_long());
            }
        }
        Ok(text)
    }

    pub fn lookup(&mut self, name: &str) -> Result<Value, Problem> {
        // A parameter hides a built-in or a parent's name, except from itself: `lr: "{lr}"`.
        let index = self.index_of(name);
        let is_own = index.is_some() && self.open.last() == index.as_ref();
        match (index, self.built_in(name).or_else(|| is_own.then(|| self.inherited(name))?)) {
            (Some(_), Some(value)) if is_own => Ok(value),
            (Some(index), _) => self.param(index),
            (None, Some(value)) => Ok(value),
            (None, None) => self
                .nested(name)?
                .or_else(|| self.inherited(name))
                .ok_or_else(|| self.unknown(name)),
        }
    }

    fn index_of(&self, name: &str) -> Option<usize> {
        (self.params.get_index_of(name))
            .or_else(|| self.params.keys().position(|key| bare(key) == name))
    }

    fn param(&mut self, index: usize) -> Result<Value, Problem> {
        let (key, value) = self.params.get_index(index).expect("the index is a parameter's");
        if !value.any_template(&|_| true) {
            return Ok(value.clone());
        }
        if let Some(value) = self.filled.get(&index) {
            return Ok(value.clone());
        }
        if self.open.contains(&index) || self.open.len() == MAX_DEPTH {
            let message =
                format!("`{key}` is built from itself, or from too long a chain of others");
            return Err(Problem::new(message, "give one of them a value of its own").about(&**key));
        }
        let value = value.clone();
        self.open.push(index);
        let value = self.resolve(&value)?;
        self.open.pop();
        room_after(&value, MAX_BYTES).ok_or_else(too_long)?;
        self.filled.insert(index, value.clone());
        Ok(value)
    }

    fn built_in(&self, name: &str) -> Option<Value> {
        let run = self.run;
        let setting = self.setting;
        Some(match name {
            "run_dir" => Value::Text(format!("{}/{}", setting.runs_dir, run.id).into()),
            "parent_dir" => {
                Value::Text(format!("{}/{}", setting.runs_dir, run.parent.as_ref()?.id).into())
            }
            "run_id" => Value::Text(run.id.as_str().into()),
            "seed" => Value::integer(run.seed?),
            "rank" => Value::integer(setting.rank),
            "local_rank" => Value::integer(setting.local_rank),
            "gpus" => Value::integer(setting.gpus),
            "port" => setting.port.map_or(Value::Text("{port}".into()), Value::integer),
            _ => return None,
        })
    }

    /// A parameter of the run that this one comes after, as that run had it.
    fn inherited(&self, name: &str) -> Option<Value> {
        let parent = self.run.parent.as_ref()?.as_run();
        Scope::new(&parent, self.setting).lookup(name).ok()
    }

    /// `{optimizer.lr}`, where `optimizer` is a map.
    fn nested(&mut self, name: &str) -> Result<Option<Value>, Problem> {
        let mut path = name.split('.');
        let Some(index) = path.next().and_then(|root| self.index_of(root)) else { return Ok(None) };
        Ok(path.try_fold(self.param(index)?, |value, key| match value {
            Value::Map(entries) => entries.get(key).cloned(),
            _ => None,
        }))
    }

    fn unknown(&self, name: &str) -> Problem {
        let all = self.run.all_params();
        let known = all.keys().map(|key| bare(key)).chain(BUILT_IN);
        let literal = format!("write `{{{{{name}}}}}` for the text itself");
        let hint = match nearest(name, known) {
            _ if name == "seed" => "add `seeds`, so that each run has one".to_owned(),
            _ if name == "parent_dir" => "it exists only in an experiment with `after`".to_owned(),
            Some(near) => format!("did you mean `{{{near}}}`? Otherwise {literal}"),
            None => format!("add a parameter `{name}`, or {literal}"),
        };
        Problem::new(format!("unknown placeholder `{{{name}}}`"), hint).about(format!("{{{name}}}"))
    }
}

/// What is left of `room` after `value`, giving up as soon as that is nothing.
fn room_after(value: &Value, room: usize) -> Option<usize> {
    let room = room.checked_sub(1)?;
    match value {
        Value::List(items) => items.iter().try_fold(room, |room, item| room_after(item, room)),
        Value::Map(entries) => entries.values().try_fold(room, |room, item| room_after(item, room)),
        scalar => room.checked_sub(scalar.to_string().len()),
    }
}

fn too_long() -> Problem {
    Problem::new("a value grows past the limit of 128 KiB", "pass it in a file instead")
}
