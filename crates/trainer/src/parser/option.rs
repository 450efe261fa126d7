//! One option of a program, whichever library declares it.

use stoker_model::{ListForm, Route, Truth};

use crate::python::Node;
use crate::source::Source;

pub struct Opt<'a> {
    pub flags: Vec<String>,
    /// The name by which the program gets its value.
    pub dest: String,
    pub arity: Arity,
    pub route: Route,
    pub default: Option<Node<'a>>,
    /// A word does not become a value like its default: a number stays text, or a list is cut into letters.
    pub garbles: bool,
    pub source: &'a Source,
    pub offset: usize,
}

/// How many words follow a flag.
#[derive(Clone, Copy, PartialEq)]
pub enum Arity {
    None,
    One,
    /// All up to the next flag.
    Many,
    Rest,
}

impl<'a> Opt<'a> {
    /// An option with one value, of which no more is known.
    pub(super) fn plain(
        flags: Vec<String>,
        dest: String,
        source: &'a Source,
        offset: usize,
    ) -> Self {
        let flag = flags
            .iter()
            .find(|flag| flag.starts_with("--"))
            .or(flags.first())
            .cloned()
            .unwrap_or_default();
        let route = Route::Option { flag, truth: spelt("True", "False"), list: ListForm::Spaced };
        Self {
            flags,
            dest,
            arity: Arity::One,
            route,
            default: None,
            garbles: false,
            source,
            offset,
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.flags.iter().map(|flag| flag.trim_start_matches('-'))
    }

    pub fn flag(&self) -> &str {
        match &self.route {
            Route::Option { flag, .. } | Route::Equals { flag } => flag,
            Route::Override { key, .. } => key,
        }
    }

    /// Its value without its flag, where no literal with a text says that.
    pub fn implicit_default(&self) -> Option<&'static str> {
        match (self.default, &self.route) {
            (Some(default), _) => default.expr.is_none_literal_expr().then_some("None"),
            (_, Route::Option { truth: Truth::Switch { on, off }, .. }) => match (on, off) {
                (Some(_), None) => Some("False"),
                (None, Some(_)) => Some("True"),
                _ => None,
            },
            _ => None,
        }
    }

    pub(super) fn set_truth(&mut self, new: Truth) {
        if matches!(new, Truth::Switch { .. }) {
            self.arity = Arity::None;
        }
        if let Route::Option { truth, .. } = &mut self.route {
            *truth = new;
        }
    }

    /// Makes it a pair of flags, such as `--amp` and `--no-amp`.
    pub(super) fn set_pair(&mut self, off: String) {
        self.flags.push(off.clone());
        self.set_truth(Truth::Switch { on: Some(self.flag().to_owned()), off: Some(off) });
    }

    pub(super) fn set_list(&mut self, new: ListForm) {
        if let Route::Option { list, .. } = &mut self.route {
            *list = new;
        }
    }
}

pub fn spelt(yes: &str, no: &str) -> Truth {
    Truth::Spelt { yes: yes.to_owned(), no: no.to_owned() }
}
