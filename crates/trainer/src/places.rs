//! The places in a program's files where a value is written out, and which of them a name means.

use std::ops::Range;

use itertools::Itertools;
use ruff_python_ast::Expr;
use ruff_text_size::Ranged;
use stoker_model::{Dialect, Shape, Slot, Syntax, is_among};

use crate::config::{Config, Found, Standing};
use crate::names::{has_word, is_alike};
use crate::program::Program;
use crate::python::syntax::{self, literal};
use crate::python::{Binding, Call, Form, Node, Passed, Role, ScopeId, ScopeKind};
use crate::source::Source;

/// PyTorch's optimisers, which all take the parameters first and then `lr`.
pub const OPTIMISERS: &str =
    "Adam AdamW Adamax Adadelta Adagrad ASGD LBFGS NAdam RAdam RMSprop Rprop SGD SparseAdam";
/// The usual names of the top of a yacs configuration.
const CONFIG_ROOTS: &str = "_C __C C cfg _cfg config _config";

#[derive(Clone)]
pub struct Place<'p> {
    pub source: &'p Source,
    pub range: Range<usize>,
    /// What must stand before a new value.
    pub lead: String,
    pub slot: Slot,
    /// The names that lead to it. Its own is the last.
    pub path: Vec<&'p str>,
    /// The classes and functions around it, and what it is an argument of.
    pub context: Vec<&'p str>,
    pub texts: Vec<String>,
    pub rank: Rank,
    /// Of a key in a file of settings.
    pub found: Option<&'p Found>,
    /// The name by which the command line can override it.
    pub key: Option<String>,
}

/// How surely a value is the one that the program uses. Only the places of the first rank count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Used,
    /// It is in a file that the program may open.
    Possible,
    /// It counts only if nothing else gives a value.
    Default,
    /// No code that was read comes there.
    Unused,
}

impl Place<'_> {
    pub fn is(&self, other: &Place) -> bool {
        self.source.path == other.source.path && self.range == other.range
    }

    pub fn line(&self) -> usize {
        self.source.line_at(self.range.start)
    }

    pub fn name(&self) -> &str {
        self.path.last().copied().unwrap_or_default()
    }

    /// Whether a dotted name means it. Parts may be left out, but for the last.
    fn has_name(&self, parts: &[&str]) -> bool {
        let Some((last, above)) = parts.split_last() else { return false };
        let own = self.path.split_last().map_or(&[][..], |(_, above)| above);
        let mut around =
            [self.source.stem()].into_iter().chain(self.context.iter().chain(own).copied());
        // A key may have dots in itself.
        self.name() == parts.join(".")
            || is_alike(self.name(), last)
                && above.iter().all(|part| around.any(|name| is_alike(name, part)))
    }
}

impl<'p> Program<'p> {
    /// `None` unless the expression is a literal.
    pub fn place_at(&'p self, Node { expr, scope }: Node<'p>) -> Option<Place<'p>> {
        let source = self.index.source(scope);
        let written = |own: &Expr| syntax::text(own).unwrap_or(source.of(own)).to_owned();
        let items = syntax::items(expr).unwrap_or(std::slice::from_ref(expr));
        let mut context = Vec::new();
        let was = literal(expr)?;
        context.extend(
            self.index
                .outward(scope)
                .map(|own| self.index.scopes[own].name)
                .filter(|name| !name.is_empty()),
        );
        context.reverse();
        Some(Place {
            source,
            range: expr.range().into(),
            lead: String::new(),
            slot: Slot { syntax: Syntax::Python, was },
            path: Vec::new(),
            context,
            texts: items.iter().filter(|own| !own.is_none_literal_expr()).map(written).collect(),
            rank: if self.index.scopes[scope].is_live { Rank::Used } else { Rank::Unused },
            found: None,
            key: None,
        })
    }

    pub fn place_of(&'p self, binding: &'p Binding<'p>) -> Option<Place<'p>> {
        let Binding { path, value, form, .. } = binding;
        let mut place =
            self.place_at(*value).filter(|_| !matches!(form, Form::Loop | Form::Part))?;
        let scope = &self.index.scopes[value.scope];
        place.path.clone_from(path);
        let is_in_config = scope.module.role == Role::Config;
        let (is_default, holder) = match (form, scope.kind) {
            (Form::Fallback, _) => (true, None),
            (Form::Variable, ScopeKind::Class(_)) => {
                (self.is_field_default(scope.name, binding.name()), None)
            }
            (Form::Variable, _) => (false, path.first()),
            // Of several dicts of settings, a script uses one, and has the others in comments.
            (Form::Entry | Form::Keyword("dict"), ScopeKind::Module) if path.len() > 1 => {
                (false, path.first())
            }
            _ => (false, None),
        };
        if holder.is_some_and(|name| !is_in_config && !self.index.mentions(name)) {
            let may_be_read = self.index.is_reflective()
                || self.has_unknown_modules
                || self.parser.others.is_open()
                || ["locals", "vars", "exec"].iter().any(|name| self.index.mentions(name));
            place.rank = place.rank.max(if may_be_read { Rank::Default } else { Rank::Unused });
        }
        let says_default =
            path.iter().chain(&place.context).any(|name| has_word(name, "default defaults"));
        if is_default || says_default || place.slot.was == Shape::Null && !is_in_config {
            place.rank = place.rank.max(Rank::Default);
        }
        if let Form::Keyword(callee) = form {
            place.context.push(callee);
        }
        if is_in_config {
            place.found = self.found.get(&place.source.path);
        }
        let has_root = *form == Form::Member && is_among(path[0], CONFIG_ROOTS);
        place.key = match self.parser.dialect() {
            Some(Dialect::Pairs) if has_root => Some(path[1..].join(".")),
            Some(Dialect::Python) if is_in_config && scope.parent.is_none() => Some(path.join(".")),
            _ => None,
        };
        Some(place)
    }

    /// Whether a class is given other values for an attribute wherever it is used.
    fn is_field_default(&self, class: &str, name: &str) -> bool {
        let mut calls = self.index.calls_of(class).peekable();
        match calls.peek() {
            Some(_) => calls.all(|call| !matches!(call.passed(name, usize::MAX), Passed::Nothing)),
            None => self.all_configs().next().is_some(),
        }
    }

    /// The keys of the files of settings that are not in Python.
    pub fn config_places(&'p self) -> impl Iterator<Item = Place<'p>> {
        self.all_configs().flat_map(|config| self.keys_of(config))
    }

    fn keys_of(&'p self, config: &'p Config) -> impl Iterator<Item = Place<'p>> {
        let is_composed =
            self.hydra.iter().flat_map(|hydra| &hydra.configs).any(|own| std::ptr::eq(own, config));
        let found = self.found.get(&config.source.path).filter(|_| !is_composed);
        let can_be_overridden =
            is_composed || self.hydra.is_none() && self.parser.overrides.is_some();
        config.entries.iter().map(move |entry| Place {
            source: &config.source,
            range: entry.range.clone(),
            lead: entry.lead.to_owned(),
            slot: Slot { syntax: config.syntax, was: entry.shape },
            path: entry.path.iter().map(String::as_str).collect(),
            context: Vec::new(),
            texts: entry.texts.clone(),
            rank: match found {
                _ if entry.is_reference() => Rank::Default,
                Some(Found { standing: Standing::Possible, .. }) => Rank::Possible,
                _ => Rank::Used,
            },
            found,
            key: can_be_overridden.then(|| entry.path.join(".")),
        })
    }

    /// Every place of a name, which may have dots, whatever its rank.
    pub fn places_named(&'p self, name: &str) -> Vec<Place<'p>> {
        let parts = Vec::from_iter(name.split('.'));
        let last = parts[parts.len() - 1];
        let bindings = self
            .index
            .bindings
            .iter()
            .filter(|own| is_alike(own.name(), last) || own.name() == name);
        let mut places = Vec::from_iter(
            self.config_places().chain(bindings.filter_map(|own| self.place_of(own))),
        );
        (0..self.index.scopes.len())
            .for_each(|scope| places.extend(self.parameter_places(scope, last)));
        if last == "lr" {
            places.extend(self.optimisers().filter_map(|call| {
                self.argument_place(call, call.node.arguments.args.get(1)?, "lr")
            }));
        }
        places.retain(|place| place.has_name(&parts));
        places.into_iter().unique_by(|place| (&place.source.path, place.range.clone())).collect()
    }

    pub fn optimisers(&'p self) -> impl Iterator<Item = &'p Call<'p>> {
        let is_torchs = |call: &&Call| {
            let callee = self.index.callee(call);
            (callee.starts_with("torch") || callee.starts_with("optim.") || callee == call.name)
                && !call.node.arguments.is_empty()
        };
        self.index
            .calls_of(OPTIMISERS)
            .filter(|call| self.index.definitions(call.name).is_empty())
            .filter(is_torchs)
    }

    /// Where a keyword argument can be added to a call.
    pub fn new_keyword(
        &'p self,
        call: &'p Call<'p>,
        name: &'p str,
        was: Shape,
    ) -> Option<Place<'p>> {
        let arguments = &call.node.arguments;
        let source = self.index.source(call.scope);
        let end = usize::from(arguments.end()) - 1;
        let last = call.values().map(|own| usize::from(own.end())).max();
        let has_comma = last.is_none_or(|last| {
            source.text[last..end].trim_start_matches([')', ' ']).trim_start().starts_with(',')
        });
        let is_sole_generator = arguments
            .args
            .iter()
            .any(|own| own.as_generator_expr().is_some_and(|own| !own.parenthesized));
        (!is_sole_generator).then(|| Place {
            source,
            range: end..end,
            lead: format!("{}{name}=", if has_comma { "" } else { ", " }),
            slot: Slot { syntax: Syntax::Python, was },
            path: vec![name],
            context: vec![call.name],
            texts: Vec::new(),
            rank: Rank::Used,
            found: None,
            key: None,
        })
    }

    fn argument_place(
        &'p self,
        call: &'p Call<'p>,
        expr: &'p Expr,
        name: &'p str,
    ) -> Option<Place<'p>> {
        let mut place = self.place_at(call.inner(expr))?;
        place.context.push(call.name);
        Some(Place { path: vec![name], ..place })
    }

    /// The default of a function's parameter, and the values that calls give it.
    fn parameter_places(&'p self, scope: ScopeId, name: &str) -> Vec<Place<'p>> {
        let ScopeKind::Function(function) = self.index.scopes[scope].kind else {
            return Vec::new();
        };
        let mut parameters = function.parameters.iter_non_variadic_params();
        let Some(parameter) = parameters.find(|own| is_alike(own.name(), name)) else {
            return Vec::new();
        };
        let (name, calls) =
            (parameter.name().as_str(), self.index.passed_to(scope, parameter.name()));
        let mut places = Vec::from_iter(calls.iter().filter_map(|(call, passed)| match passed {
            Passed::Value(node) => self.argument_place(call, node.expr, name),
            _ => None,
        }));
        let default = parameter
            .default()
            .and_then(|expr| self.place_at(Node { expr: syntax::unwrapped(expr), scope }));
        places.extend(default.map(|place| {
            let is_left_out = calls.iter().any(|(_, passed)| matches!(passed, Passed::Nothing));
            let is_always_given = !calls.is_empty()
                && calls.iter().all(|(_, passed)| matches!(passed, Passed::Value(_)));
            let rank = match () {
                () if is_always_given => Rank::Unused,
                () if is_left_out && place.slot.was != Shape::Null => Rank::Used,
                () => Rank::Default,
            };
            Place { path: vec![name], rank: rank.max(place.rank), ..place }
        }));
        places
    }
}

/// The places of the best rank, as the distinct settings that they are. A key that several layers
/// of a configuration have is one setting.
pub fn settings<'p>(mut places: Vec<Place<'p>>, name: &str) -> Vec<Vec<Place<'p>>> {
    let keep = |places: &mut Vec<Place>, test: &dyn Fn(&Place) -> bool| {
        if places.iter().any(test) {
            places.retain(test);
        }
    };
    keep(&mut places, &|place| place.key.is_some());
    keep(&mut places, &|place| place.key.as_deref() == Some(name));
    let best = places.iter().map(|place| place.rank).min();
    places.retain(|place| Some(place.rank) == best);
    // A list of the same name holds the values that a program tries, or their range.
    keep(&mut places, &|place| !matches!(place.slot.was, Shape::List | Shape::Tuple));
    if name.contains(char::is_uppercase) {
        keep(&mut places, &|place| name.ends_with(place.name()));
    }
    // A key at the top of a file can be named in no other way.
    if places.iter().any(|place| place.found.is_some() && place.path.join(".") == name) {
        places.retain(|place| place.found.is_none() || place.path.join(".") == name);
    }
    let mut settings: Vec<Vec<Place>> = Vec::new();
    for place in places {
        match settings.iter_mut().find(|own| own.iter().all(|other| is_one_setting(other, &place)))
        {
            Some(own) => own.push(place),
            None => settings.push(vec![place]),
        }
    }
    settings
}

fn is_one_setting(one: &Place, other: &Place) -> bool {
    let is_base = |place: &Place| has_word(place.source.stem(), "default defaults base common");
    match (one.found, other.found) {
        _ if one.key.is_some() => one.key == other.key,
        (Some(own), Some(theirs))
            if one.path == other.path && one.source.path != other.source.path =>
        {
            own.family == theirs.family
                || own.standing != theirs.standing
                || is_base(one) != is_base(other)
        }
        _ => false,
    }
}
