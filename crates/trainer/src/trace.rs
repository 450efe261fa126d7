//! Following a value back to where it is set.

use std::collections::HashSet;

use ruff_python_ast::{Expr, ExprCall, InterpolatedStringElement, Operator};
use stoker_model::is_among;

use crate::names::is_alike;
use crate::parser::Opt;
use crate::places::Place;
use crate::program::Program;
use crate::python::syntax::{self, last_name, text};
use crate::python::{Binding, Call, Form, Node, Passed, ScopeId, ScopeKind};
use crate::start::{concatenations, spellings};

/// Common names are bound in thousands of places, and nothing is learned from following them all.
const MOST_STEPS: usize = 200;
/// A text with more origins could be anything. A part of a text may have half as many.
const MOST_TEXT_ORIGINS: usize = 64;
const MOST_TEXT_DEPTH: usize = 4;
/// These give their argument back, in another type or spelling.
const CONVERTING: &str = "int float str eval Path abspath realpath expanduser normpath";

pub enum Origin<'p> {
    /// A value that is written out.
    Place(Place<'p>),
    Option(&'p Opt<'p>),
    /// One of several values that the program goes through.
    Loop,
    /// An expression that does more than hand a value on.
    Computed(Node<'p>),
}

pub struct Traced<'p> {
    pub origin: Origin<'p>,
    /// The names that the value has had on its way.
    pub names: Vec<&'p str>,
    /// The outermost call that has passed it as an argument.
    pub call: Option<&'p Call<'p>>,
    /// The arguments that have carried it, innermost first.
    pub arguments: Vec<Argument<'p>>,
}

#[derive(Clone, Copy)]
pub struct Argument<'p> {
    pub function: ScopeId,
    pub value: Node<'p>,
}

impl<'p> Program<'p> {
    /// All that an expression may have its value from.
    pub fn origins(&'p self, node: Node<'p>) -> Vec<Traced<'p>> {
        let mut trace = Trace {
            program: self,
            seen: HashSet::new(),
            names: Vec::new(),
            call: None,
            arguments: Vec::new(),
            found: Vec::new(),
        };
        trace.follow(node, None);
        trace.found
    }

    /// The texts that an expression may be, with `*` for each part that is not known.
    pub fn texts(&'p self, node: Node<'p>, depth: usize) -> Vec<String> {
        let of_origin = |traced: Traced<'p>| match traced.origin {
            Origin::Place(place) => place.texts,
            Origin::Option(option) => self.option_texts(option, depth + 1),
            Origin::Computed(node) if depth < MOST_TEXT_DEPTH => {
                self.composed_texts(node, depth + 1)
            }
            _ => Vec::new(),
        };
        let origins =
            Some(self.origins(node)).filter(|own| own.len() <= MOST_TEXT_ORIGINS >> depth);
        let texts = Vec::from_iter(origins.into_iter().flatten().flat_map(of_origin));
        if texts.is_empty() { vec!["*".to_owned()] } else { texts }
    }

    /// What the sweep gives an option, or else the command, or else its default.
    pub fn option_texts(&'p self, option: &'p Opt<'p>, depth: usize) -> Vec<String> {
        let is_its = |key: &str| {
            option.names().chain([option.dest.as_str()]).any(|name| is_alike(name, key))
        };
        if let Some((_, texts)) = self.inquiry.texts.iter().find(|(key, _)| is_its(key)) {
            return texts.clone();
        }
        match self.given.values(option, self.arguments) {
            Some(values) => {
                values.iter().flat_map(|(_, word)| spellings(word, self.inquiry)).collect()
            }
            None => option
                .default
                .filter(|_| depth < MOST_TEXT_DEPTH)
                .map(|own| self.texts(own, depth + 1))
                .unwrap_or_default(),
        }
    }

    fn composed_texts(&'p self, node: Node<'p>, depth: usize) -> Vec<String> {
        let of = |expr: &'p Expr| self.texts(node.inner(expr), depth);
        let plain = |text: &str| vec![text.to_owned()];
        let parts: Vec<Vec<String>> = match node.expr {
            Expr::FString(own) => {
                Vec::from_iter(own.value.elements().map(|element| match element {
                    InterpolatedStringElement::Literal(own) => plain(&own.value),
                    InterpolatedStringElement::Interpolation(own) => of(&own.expression),
                }))
            }
            Expr::BinOp(own) => match (own.op, text(&own.left)) {
                (Operator::Add, _) => vec![of(&own.left), of(&own.right)],
                (Operator::Div, _) => vec![of(&own.left), plain("/"), of(&own.right)],
                (Operator::Mod, Some(template)) => {
                    let values =
                        syntax::items(&own.right).unwrap_or(std::slice::from_ref(&own.right));
                    filled(&template.replace("%d", "%s"), "%s", values.iter().map(of))
                }
                _ => return Vec::new(),
            },
            Expr::Call(call) => match (last_name(&call.func), receiver(call).and_then(text)) {
                ("format", Some(template)) => {
                    filled(&without_fields(template), "{}", call.arguments.args.iter().map(of))
                }
                ("join" | "Path", None) => {
                    itertools::intersperse(call.arguments.args.iter().map(of), plain("/")).collect()
                }
                _ => return Vec::new(),
            },
            _ => return Vec::new(),
        };
        let texts =
            parts.iter().fold(vec![String::new()], |starts, ends| concatenations(&starts, ends));
        texts.into_iter().map(|own| own.replace("**", "*")).collect()
    }
}

fn receiver(call: &ExprCall) -> Option<&Expr> {
    Some(&call.func.as_attribute_expr()?.value)
}

/// `{0}` and `{name:d}` become `{}`.
fn without_fields(template: &str) -> String {
    let parts = template.split('{').map(|part| part.split_once('}').map_or(part, |(_, rest)| rest));
    Vec::from_iter(parts).join("{}")
}

/// The pieces of a template, with a value in each gap.
fn filled(
    template: &str,
    gap: &str,
    mut values: impl Iterator<Item = Vec<String>>,
) -> Vec<Vec<String>> {
    let pieces = template.split(gap).map(|piece| vec![piece.to_owned()]);
    itertools::Itertools::intersperse_with(pieces, || {
        values.next().unwrap_or_else(|| vec!["*".to_owned()])
    })
    .collect()
}

struct Trace<'p> {
    program: &'p Program<'p>,
    seen: HashSet<*const Expr>,
    names: Vec<&'p str>,
    call: Option<&'p Call<'p>>,
    arguments: Vec<Argument<'p>>,
    found: Vec<Traced<'p>>,
}

impl<'p> Trace<'p> {
    fn add(&mut self, origin: Origin<'p>) {
        let (names, arguments) = (self.names.clone(), self.arguments.clone());
        self.found.push(Traced { origin, names, call: self.call, arguments });
    }

    fn follow(&mut self, node: Node<'p>, binding: Option<&'p Binding<'p>>) {
        if self.seen.len() > MOST_STEPS || !self.seen.insert(node.expr) {
            return;
        }
        let place =
            binding.map_or_else(|| self.program.place_at(node), |own| self.program.place_of(own));
        if let Some(place) = place {
            return self.add(Origin::Place(place));
        }
        let known = (self.found.len(), self.names.len());
        match node.expr {
            Expr::Name(name) => self.follow_name(&name.id, node),
            Expr::Subscript(item) if text(&item.slice).is_none() => {
                match syntax::integer(&item.slice) {
                    Some(_) => self.follow(node.inner(&item.value), None),
                    None => {
                        self.follow(node.inner(&item.value), None);
                        let lists = self.found[known.0..]
                            .iter_mut()
                            .filter(|own| matches!(own.origin, Origin::Place(_)));
                        lists.for_each(|own| own.origin = Origin::Loop);
                    }
                }
            }
            Expr::Attribute(_) | Expr::Subscript(_) => {
                self.follow_member(syntax::path(node.expr), node)
            }
            Expr::If(own) => [&own.body, &own.orelse]
                .into_iter()
                .for_each(|own| self.follow(node.inner(own), None)),
            Expr::BoolOp(own) => {
                own.values.iter().for_each(|own| self.follow(node.inner(own), None))
            }
            Expr::Call(call) => match (syntax::lookup(call), &call.arguments.args[..]) {
                // configparser takes a section and a key, where a dict takes a key and a default.
                (Some((section, Some(key))), _)
                    if self
                        .program
                        .config_places()
                        .any(|own| own.path == [section, text(key).unwrap_or_default()]) =>
                {
                    self.follow_member(vec![section, text(key).unwrap_or_default()], node);
                }
                (Some((name, default)), _) => {
                    let above = receiver(call).map(syntax::path).unwrap_or_default();
                    self.follow_member([above, vec![name]].concat(), node);
                    let default = default.filter(|_| self.found.len() == known.0);
                    default.into_iter().for_each(|own| self.follow(node.inner(own), None));
                }
                (_, [only]) if is_among(last_name(&call.func), CONVERTING) => {
                    self.follow(node.inner(only), None)
                }
                _ => {}
            },
            _ => {}
        }
        if self.found.len() == known.0 && !node.expr.is_name_expr() {
            self.add(Origin::Computed(node));
        }
        self.names.truncate(known.1);
    }

    fn follow_bindings(&mut self, bindings: Vec<&'p Binding<'p>>) {
        for binding in bindings {
            match binding.form {
                Form::Loop => self.add(Origin::Loop),
                Form::Part => self.add(Origin::Computed(binding.value)),
                _ => self.follow(binding.value, Some(binding)),
            }
        }
    }

    fn follow_name(&mut self, name: &'p str, node: Node<'p>) {
        let index = &self.program.index;
        self.names.push(name);
        let is_variable = |own: &&Binding| {
            own.path.len() == 1 && matches!(own.form, Form::Variable | Form::Loop | Form::Part)
        };
        for scope in index.outward(node.scope) {
            let own = index.bindings_beside(name, scope).filter(|own| own.value.scope == scope);
            let own = Vec::from_iter(own.filter(is_variable));
            let parameter = match index.scopes[scope].kind {
                ScopeKind::Function(function) => function.parameters.find(name),
                ScopeKind::Class(_) if scope != node.scope => continue,
                _ => None,
            };
            if let Some(parameter) = parameter {
                self.follow_parameter(
                    name,
                    parameter.default().map(|expr| Node { expr, scope }),
                    scope,
                );
            } else if own.is_empty() {
                continue;
            }
            return self.follow_bindings(own);
        }
        let meaning = index.scopes[node.scope].module.aliases.get(name);
        let original = meaning.and_then(|own| own.rsplit('.').next()).unwrap_or(name);
        self.follow_bindings(
            index
                .bindings_of(original)
                .filter(is_variable)
                .filter(|own| index.scopes[own.value.scope].parent.is_none())
                .collect(),
        );
    }

    fn follow_parameter(&mut self, name: &'p str, default: Option<Node<'p>>, scope: usize) {
        let calls = self.program.index.passed_to(scope, name);
        // A library calls it, with what it has parsed or has been given.
        let mut is_unseen =
            calls.is_empty() || calls.iter().any(|(_, passed)| matches!(passed, Passed::Perhaps));
        let outer = self.call;
        for (call, passed) in calls.into_iter().take(MOST_STEPS) {
            self.call = Some(call);
            match passed {
                Passed::Value(value) => {
                    self.arguments.push(Argument { function: scope, value });
                    self.follow(value, None);
                    self.arguments.pop();
                }
                Passed::Nothing if default.is_some() => {
                    default.into_iter().for_each(|own| self.follow(own, None))
                }
                _ => is_unseen = true,
            }
        }
        self.call = outer;
        let known = self.found.len();
        if is_unseen {
            self.follow_setting(&[name]);
        }
        if let Some(default) = default.filter(|_| is_unseen && self.found.len() == known) {
            self.follow(default, None);
        }
    }

    fn follow_member(&mut self, path: Vec<&'p str>, node: Node<'p>) {
        let index = &self.program.index;
        let Some(&name) = path.last() else { return };
        let known = self.names.len();
        self.names.extend(&path);
        let class = |scope| {
            index.outward(scope).find(|&own| matches!(index.scopes[own].kind, ScopeKind::Class(_)))
        };
        let is_own =
            |own: &&Binding| own.path == path && class(own.value.scope) == class(node.scope);
        let own = Vec::from_iter(
            index.bindings_beside(name, node.scope).filter(is_own).filter(|_| path[0] == "self"),
        );
        if own.is_empty() {
            self.follow_setting(&path)
        } else {
            self.follow_bindings(own)
        }
        self.names.truncate(known);
    }

    /// An option of its name, or else the keys and attributes whose paths end most like it.
    fn follow_setting(&mut self, path: &[&'p str]) {
        let Program { index, parser, .. } = self.program;
        let name = path[path.len() - 1];
        if self.seen.len() > MOST_STEPS {
            return;
        }
        let likeness = |own: &[&str]| {
            own.iter().rev().zip(path.iter().rev()).take_while(|(own, other)| own == other).count()
        };
        let is_setting = |own: &&Binding| match own.form {
            Form::Member | Form::Entry => true,
            Form::Variable => {
                !matches!(index.scopes[own.value.scope].kind, ScopeKind::Function(_))
                    && path.len() > 1
            }
            Form::Keyword(callee) => {
                let is_class =
                    |&scope: &usize| matches!(index.scopes[scope].kind, ScopeKind::Class(_));
                ["dict", "Dict", "Namespace"].iter().any(|end| callee.ends_with(end))
                    || index.definitions(callee).iter().any(is_class)
            }
            _ => false,
        };
        let mut bindings = Vec::from_iter(index.bindings_of(name).filter(is_setting));
        let mut keys = Vec::from_iter(
            self.program.config_places().filter(|own| own.path.last() == Some(&name)),
        );
        let paths = bindings.iter().map(|own| &own.path).chain(keys.iter().map(|own| &own.path));
        let best = paths.map(|own| likeness(own)).max().unwrap_or(0);
        let option = parser.options.iter().find(|own| own.dest.rsplit('.').next() == Some(name));
        if let Some(option) = option {
            self.add(Origin::Option(option));
            keys.clear();
            bindings.retain(|own| own.form == Form::Member && own.path[0] != "self");
        }
        // Of keys that end alike, the one at the top is meant by `config.seed`.
        let is_whole = |own: &Place| likeness(&own.path) == own.path.len();
        let has_whole = keys.iter().any(is_whole);
        keys.retain(|own| if has_whole { is_whole(own) } else { likeness(&own.path) == best });
        bindings.retain(|own| likeness(&own.path) >= best.min(own.path.len()));
        keys.into_iter().for_each(|own| self.add(Origin::Place(own)));
        self.follow_bindings(bindings);
    }
}
