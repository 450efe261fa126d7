//! One walk through a module, which fills the index.

use std::mem::replace;

use ruff_python_ast::visitor::{Visitor, walk_expr, walk_stmt};
use ruff_python_ast::{Comprehension, Expr, ExprCall, Operator, Stmt, StmtIf};
use stoker_model::{Shape, is_among};

use super::index::{Binding, Call, Form, Index, Node, Scope, ScopeId, ScopeKind};
use super::modules::{Module, Role};
use super::syntax::{self, integer, is_main_guard, items, last_name, text};

/// A longer text is no name.
const LONGEST_NAME: usize = 64;
/// Given the whole of `sys.argv`, these only count it or keep a record of it.
const ONLY_LOOKING: &str = "len print join format str repr info debug log write";
/// The arguments of these describe an option, and are no settings.
const DECLARING: &str = "add_argument add_option option argument Option Argument field Field";

impl<'a> Index<'a> {
    /// `named` are the words of the command and the values of the configuration, which may name a function.
    pub fn of(modules: &'a [Module], named: impl Iterator<Item = &'a str>) -> Self {
        let mut index = Self::default();
        modules.iter().for_each(|module| collect(module, &mut index));
        index.finish(named.collect());
        index
    }
}

fn collect<'a>(module: &'a Module, index: &mut Index<'a>) {
    let mut collector = Collector {
        index,
        module,
        scope: 0,
        onward: &[],
        condition: None,
        path: Vec::new(),
        is_in_text: false,
        is_in_loop: false,
    };
    collector.enter(ScopeKind::Module, "", &module.body);
}

struct Collector<'i, 'a> {
    index: &'i mut Index<'a>,
    module: &'a Module,
    scope: ScopeId,
    onward: &'a [Stmt],
    condition: Option<&'a Expr>,
    /// The names under which the present expression ends up.
    path: Vec<&'a str>,
    is_in_text: bool,
    is_in_loop: bool,
}

impl<'a> Collector<'_, 'a> {
    fn enter(&mut self, kind: ScopeKind<'a>, name: &'a str, body: &'a [Stmt]) {
        let parent = (!matches!(kind, ScopeKind::Module)).then_some(self.scope);
        let outer = (replace(&mut self.scope, self.index.scopes.len()), self.condition.take());
        self.index.scopes.push(Scope {
            module: self.module,
            parent,
            kind,
            name,
            mentions: Vec::new(),
            is_live: false,
        });
        self.visit_body(body);
        (self.scope, self.condition) = outer;
    }

    fn node(&self, expr: &'a Expr) -> Node<'a> {
        Node { expr, scope: self.scope }
    }

    fn mention(&mut self, name: &'a str) {
        self.index.scopes[self.scope].mentions.push(name);
    }

    fn bind(&mut self, path: Vec<&'a str>, value: &'a Expr, form: Form<'a>) {
        let is_number = |own| matches!(syntax::literal(own), Some(Shape::Integer | Shape::Float));
        let (values, condition) = match syntax::unwrapped(value) {
            Expr::If(own) if is_number(&own.body) && is_number(&own.orelse) => {
                (vec![&*own.body, &own.orelse], Some(&*own.test))
            }
            value => (vec![value], self.condition),
        };
        for value in values {
            let (path, value) = (path.clone(), self.node(value));
            self.index.bindings.push(Binding { path, value, form, condition });
        }
    }

    /// `part` is the form of a name that does not get all of the value.
    fn assign(&mut self, target: &'a Expr, value: &'a Expr, part: Option<Form<'a>>) {
        match (items(target), items(value).filter(|_| part.is_none())) {
            (Some(targets), Some(values)) if targets.len() == values.len() => {
                targets
                    .iter()
                    .zip(values)
                    .for_each(|(target, value)| self.assign(target, value, None));
            }
            (Some(targets), _) => {
                targets
                    .iter()
                    .for_each(|target| self.assign(target, value, part.or(Some(Form::Part))));
            }
            _ if last_name(target).is_empty() => {}
            _ => {
                let form = if target.is_name_expr() { Form::Variable } else { Form::Member };
                self.bind(syntax::path(target), value, part.unwrap_or(form));
            }
        }
    }

    fn visit_assignment(&mut self, targets: &'a [Expr], value: &'a Expr) {
        for target in targets {
            self.assign(target, value, None);
            if !target.is_name_expr() {
                walk_expr(self, target);
            }
        }
        self.path = targets.first().map(syntax::path).unwrap_or_default();
        self.visit_expr(value);
        self.path.clear();
    }

    fn visit_entry(&mut self, name: &'a str, value: &'a Expr, form: Form<'a>) {
        self.path.push(name);
        self.bind(self.path.clone(), value, form);
        self.visit_expr(value);
        self.path.pop();
    }

    fn visit_loop(&mut self, statement: &'a Stmt) {
        let outer = replace(&mut self.is_in_loop, true);
        walk_stmt(self, statement);
        self.is_in_loop = outer;
    }

    fn visit_if(&mut self, statement: &'a StmtIf) {
        let outer = self.condition;
        let rest = statement.elif_else_clauses.iter().map(|own| (own.test.as_ref(), &own.body));
        for (test, body) in [(Some(&*statement.test), &statement.body)].into_iter().chain(rest) {
            let is_main = test.is_some_and(is_main_guard);
            if !is_main || self.module.role == Role::Entry {
                test.into_iter().for_each(|test| self.visit_expr(test));
                self.condition = if is_main { outer } else { test.or(Some(&statement.test)) };
                self.visit_body(body);
            }
        }
        self.condition = outer;
    }

    fn visit_call(&mut self, call: &'a ExprCall) {
        let mut name = last_name(&call.func);
        if let Some(meaning) = self.module.aliases.get(name).filter(|_| call.func.is_name_expr()) {
            name = meaning.rsplit('.').next().unwrap_or(name);
        }
        let Self { scope, onward, condition, is_in_loop, .. } = *self;
        self.index.calls.push(Call { node: call, scope, name, onward, condition, is_in_loop });
        if let Some((key, Some(default))) = syntax::lookup(call) {
            self.bind(vec![key], default, Form::Fallback);
        }
        self.visit_expr(&call.func);
        let is_declaring = is_among(name, DECLARING) || name.starts_with("DEFINE_");
        let was_in_text = self.is_in_text;
        self.is_in_text |= is_declaring;
        for argument in &call.arguments.args {
            let is_ignored = is_declaring && argument.is_string_literal_expr()
                || self.is_argv(argument) && is_among(name, ONLY_LOOKING);
            if !is_ignored {
                self.visit_expr(argument);
            }
        }
        for keyword in &call.arguments.keywords {
            match &keyword.arg {
                Some(key) if !is_declaring => {
                    self.visit_entry(key, &keyword.value, Form::Keyword(name))
                }
                _ if keyword.value.is_string_literal_expr() => {}
                _ => self.visit_expr(&keyword.value),
            }
        }
        self.is_in_text = was_in_text;
    }

    fn is_argv(&self, expr: &Expr) -> bool {
        last_name(expr) == "argv" && self.index.qualified(expr, self.scope) == "sys.argv"
    }
}

impl<'a> Visitor<'a> for Collector<'_, 'a> {
    fn visit_body(&mut self, body: &'a [Stmt]) {
        for at in 0..body.len() {
            self.onward = &body[at..];
            self.visit_stmt(&body[at]);
        }
    }

    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::FunctionDef(own) => {
                own.decorator_list.iter().for_each(|decorator| self.visit_decorator(decorator));
                self.visit_parameters(&own.parameters);
                self.enter(ScopeKind::Function(own), &own.name, &own.body);
            }
            Stmt::ClassDef(own) => {
                own.bases().iter().for_each(|base| self.visit_expr(base));
                self.enter(ScopeKind::Class(own), &own.name, &own.body);
            }
            Stmt::Assign(own) => self.visit_assignment(&own.targets, &own.value),
            Stmt::AnnAssign(own) => {
                self.visit_expr(&own.annotation);
                own.value.iter().for_each(|value| {
                    self.visit_assignment(std::slice::from_ref(&own.target), value)
                });
            }
            Stmt::For(own) => {
                self.assign(&own.target, &own.iter, Some(Form::Loop));
                self.visit_loop(statement);
            }
            Stmt::While(_) => self.visit_loop(statement),
            Stmt::If(own) => self.visit_if(own),
            // A text on its own is a docstring.
            Stmt::Expr(own) if own.value.is_string_literal_expr() => {}
            _ => walk_stmt(self, statement),
        }
    }

    fn visit_comprehension(&mut self, own: &'a Comprehension) {
        self.assign(&own.target, &own.iter, Some(Form::Loop));
        ruff_python_ast::visitor::walk_comprehension(self, own);
    }

    fn visit_expr(&mut self, expr: &'a Expr) {
        let was_in_text = self.is_in_text;
        if !was_in_text && may_make_text(expr) {
            self.index.texts.push(self.node(expr));
            self.is_in_text = true;
        }
        match expr {
            _ if self.is_argv(expr) => self.index.argv.push((self.node(expr), None)),
            Expr::Subscript(item) if self.is_argv(&item.value) => {
                let end = item.slice.as_slice_expr().and_then(|own| integer(own.upper.as_ref()?));
                let last = integer(&item.slice).or(end.map(|end| end.saturating_sub(1)));
                self.index.argv.push((self.node(expr), last));
            }
            Expr::Name(name) if name.ctx.is_load() => {
                let meaning = self.module.aliases.get(name.id.as_str());
                self.mention(meaning.and_then(|own| own.rsplit('.').next()).unwrap_or(&name.id));
            }
            Expr::Attribute(attribute) => {
                self.mention(&attribute.attr);
                if !is_among(last_name(&attribute.value), "F nn functional") {
                    self.index.members.insert(&attribute.attr);
                }
                self.visit_expr(&attribute.value);
            }
            Expr::StringLiteral(own) if own.value.len() <= LONGEST_NAME => {
                self.mention(own.value.to_str());
                self.index.members.insert(own.value.to_str());
            }
            Expr::Call(call) => self.visit_call(call),
            Expr::Dict(dict) => {
                for item in &dict.items {
                    match item.key.as_ref().and_then(text) {
                        Some(key) => self.visit_entry(key, &item.value, Form::Entry),
                        None => item
                            .key
                            .iter()
                            .chain([&item.value])
                            .for_each(|own| self.visit_expr(own)),
                    }
                }
            }
            _ => walk_expr(self, expr),
        }
        self.is_in_text = was_in_text;
    }
}

fn may_make_text(expr: &Expr) -> bool {
    match expr {
        Expr::StringLiteral(_) | Expr::FString(_) => true,
        Expr::BinOp(own) => {
            matches!(own.op, Operator::Add | Operator::Mod | Operator::Div)
                && (may_make_text(&own.right) || may_make_text(&own.left))
        }
        Expr::Call(call) => is_among(last_name(&call.func), "join format joinpath Path"),
        _ => false,
    }
}
