//! A program as one command starts it: its modules, its options and its files of settings.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use ruff_python_ast::Expr;
use ruff_python_ast::helpers::any_over_expr;
use stoker_model::{Inquiry, is_among};

use crate::address::Address;
use crate::config::{Composition, Config, Finder, Found, Standing, syntax_of};
use crate::files::{Files, matches};
use crate::names::has_word;
use crate::parser::{Given, Overrides, Parser};
use crate::python::syntax::text;
use crate::python::{Call, Index, Modules, Node, Role};
use crate::start::{Start, Target, spellings};

/// A module that was loaded by name may load another.
const MOST_ROUNDS: usize = 3;
/// These load a module by its dotted name.
const IMPORTING: &str = "import_module __import__";
/// These load a module by its path.
const LOADING: &str =
    "exec execfile run_path spec_from_file_location load_source SourceFileLoader fromfile";
/// A text that is put together from none of these is not worth following.
const CONFIG_HINTS: [&str; 11] =
    [".yaml", ".yml", ".json", ".toml", ".ini", ".py", "conf", "cfg", "param", "yaml", "setting"];
/// An option with one of these in its name says where to write.
const OUTPUT_WORDS: &str = "o out output save log result results dump";

pub struct Program<'a> {
    pub inquiry: &'a Inquiry,
    pub cwd: &'a Path,
    pub files: &'a dyn Files,
    pub modules: &'a Modules<'a>,
    /// Whether the command starts a Python program that could be read.
    pub has_entry: bool,
    pub arguments: &'a [String],
    /// Where the arguments begin among the command's words, if those can be changed.
    pub offset: Option<usize>,
    pub index: Index<'a>,
    pub parser: Parser<'a>,
    pub given: Given,
    pub configs: Vec<Config>,
    /// Why each file of settings is believed to be read. Those in Python are among the modules.
    pub found: IndexMap<PathBuf, Found>,
    pub hydra: Option<Composition<'a>>,
    /// It imports a module whose name could not be worked out.
    pub has_unknown_modules: bool,
}

impl<'a> Program<'a> {
    pub fn read<T>(
        inquiry: &Inquiry,
        start: Option<&Start>,
        cwd: &Path,
        files: &dyn Files,
        then: impl FnOnce(&Program) -> T,
    ) -> T {
        let mut modules = entry_modules(inquiry, start, cwd, files);
        let has_entry = modules.all.first().is_some_and(|own| own.is_valid);
        let start = start.filter(|_| has_entry);
        for round in 0.. {
            let mut program = Program::of(inquiry, start, cwd, files, &modules);
            let further = program.further_modules();
            if further.is_empty() || round == MOST_ROUNDS {
                return then(&program);
            }
            for role in [Role::Config, Role::Dynamic] {
                let own = further.iter().filter(|(_, own)| **own == role);
                modules.load(own.map(|(path, _)| path.clone()).collect(), role);
            }
        }
        unreachable!("the last round returns")
    }

    fn of(
        inquiry: &'a Inquiry,
        start: Option<&'a Start>,
        cwd: &'a Path,
        files: &'a dyn Files,
        modules: &'a Modules,
    ) -> Self {
        let arguments = start.map_or(&[][..], |start| &start.arguments);
        let named = arguments.iter().chain(inquiry.texts.values().flatten());
        let index =
            Index::of(&modules.all, named.map(|word| word.rsplit('=').next().unwrap_or(word)));
        let parser = start.map(|_| Parser::of(&index, modules, arguments)).unwrap_or_default();
        let mut program = Self {
            inquiry,
            cwd,
            files,
            modules,
            has_entry: start.is_some(),
            arguments,
            offset: start.and_then(|start| start.offset),
            given: Given::of(&parser.options, parser.overrides.as_ref(), arguments),
            index,
            parser,
            configs: Vec::new(),
            found: IndexMap::new(),
            hydra: None,
            has_unknown_modules: false,
        };
        program.hydra = program.compose();
        let Finder { configs, found, .. } = program.find_configs();
        Self { configs, found, ..program }
    }

    fn find_configs(&self) -> Finder<'a> {
        let mut finder = Finder::new(self.files, self.cwd, &self.modules.roots);
        let befores = [""].into_iter().chain(self.arguments.iter().map(String::as_str));
        for (before, word) in befores.zip(self.arguments) {
            let (option, value) = word.split_once('=').unwrap_or((before, word));
            if !option.starts_with('-') || !has_word(option, OUTPUT_WORDS) {
                // ml_collections takes a variant after the file's name.
                let value = value
                    .split_once(".py:")
                    .map_or(value.to_owned(), |(stem, _)| format!("{stem}.py"));
                finder.add(&spellings(&value, self.inquiry), self.cwd, Standing::Named);
            }
        }
        let inputs = self.inquiry.texts.iter().filter(|(key, _)| !has_word(key, OUTPUT_WORDS));
        inputs.for_each(|(_, texts)| finder.add(texts, self.cwd, Standing::Named));
        for option in self.parser.options.iter().filter(|own| !has_word(&own.dest, OUTPUT_WORDS)) {
            finder.add(&self.option_texts(option, 0), option.source.folder(), Standing::Named);
        }
        let written = self.index.calls().filter(|call| writes(call)).flat_map(Call::values);
        let written: HashSet<_> = written.map(std::ptr::from_ref).collect();
        for &node in &self.index.texts {
            let source = self.index.source(node.scope);
            let is_hinted = || {
                node.expr.is_string_literal_expr()
                    || CONFIG_HINTS.iter().any(|hint| source.of(node.expr).contains(hint))
            };
            if may_name_settings(node.expr)
                && is_hinted()
                && !written.contains(&std::ptr::from_ref(node.expr))
            {
                let mut texts = self.texts(node, 0);
                // Only a file of settings names another in Python for its values.
                texts.retain(|own| {
                    !own.ends_with(".py")
                        || self.index.scopes[node.scope].module.role == Role::Config
                });
                finder.add(&texts, source.folder(), Standing::Opened);
            }
        }
        for address in self.inquiry.wanted.iter().filter_map(|key| Address::of(key)) {
            finder.add(&[address.file.to_owned()], self.cwd, Standing::Possible);
        }
        finder
    }

    fn compose(&self) -> Option<Composition<'a>> {
        let main = Overrides::hydras_main(&self.index).filter(|_| self.has_entry)?;
        let setting = |flags: &str, name, position| {
            let at = self
                .arguments
                .iter()
                .position(|word| is_among(word.split('=').next().unwrap_or(word), flags));
            let given = at.and_then(|at| {
                self.arguments[at]
                    .split_once('=')
                    .map(|(_, own)| own)
                    .or(self.arguments.get(at + 1).map(String::as_str))
            });
            let declared = || {
                self.texts(main.inner(main.node.arguments.find_argument_value(name, position)?), 0)
                    .pop()
            };
            given.map(str::to_owned).or_else(declared).unwrap_or_default()
        };
        let (path, name) = (
            setting("--config-path -cp", "config_path", 0),
            setting("--config-name -cn", "config_name", 1),
        );
        let folder = self.index.source(main.scope).folder();
        let bases =
            [folder, self.cwd].into_iter().chain(self.modules.roots.iter().map(PathBuf::as_path));
        let path = bases
            .map(|base| base.join(path.trim_start_matches("*/")))
            .find_map(|own| self.files.real(&own));
        let path = path.unwrap_or_else(|| folder.to_owned());
        // Before Hydra 1.0 the path named the file.
        let (folder, name) = match path
            .file_name()
            .and_then(|own| own.to_str())
            .filter(|own| syntax_of(own).is_some())
        {
            Some(file) => (path.parent()?.to_owned(), file.to_owned()),
            None => (path, name),
        };
        let given = self.arguments.iter().filter_map(|word| word.split_once('='));
        let mut choices = IndexMap::from_iter(
            given.map(|(key, value)| (key.to_owned(), spellings(value, self.inquiry))),
        );
        choices
            .extend(self.inquiry.texts.iter().map(|(key, texts)| (key.to_string(), texts.clone())));
        Some(Composition::of(self.files, folder, &name, choices))
    }

    /// The modules that it loads by name or by path, and that have not been read.
    fn further_modules(&mut self) -> BTreeMap<PathBuf, Role> {
        let mut dotted = Vec::new();
        let mut paths = Vec::new();
        for call in self.index.calls_of(IMPORTING) {
            let names =
                call.values().next().map(|own| self.texts(call.inner(own), 0)).unwrap_or_default();
            let package = call.values().nth(1).and_then(text).unwrap_or("*");
            dotted.extend(
                names
                    .into_iter()
                    .map(|own| if own.starts_with('.') { format!("{package}{own}") } else { own }),
            );
        }
        self.has_unknown_modules =
            dotted.extract_if(.., |own| own.trim_matches(['*', '.']).is_empty()).count() > 0;
        let entries = self.all_configs().flat_map(|config| &config.entries);
        let targets = entries.filter(|own| {
            own.path.last().is_some_and(|key| is_among(key, "_target_ target class_path"))
        });
        dotted.extend(
            targets
                .flat_map(|own| &own.texts)
                .filter_map(|own| Some(own.rsplit_once('.')?.0.to_owned())),
        );
        for call in self.index.calls_of(LOADING) {
            let within = |node: &&Node| node.scope == call.scope && contains(call, node.expr);
            let texts =
                self.index.texts.iter().filter(within).flat_map(|&node| self.texts(node, 0));
            paths.extend(texts.filter(|own| own.ends_with(".py")));
        }
        let as_paths =
            |name: &String| [".py", "/__init__.py"].map(|end| name.replace('.', "/") + end);
        paths.extend(dotted.iter().flat_map(as_paths));

        let in_roots = |pattern: &String| {
            let mut found = self
                .modules
                .roots
                .iter()
                .map(|root| matches(self.files, root, pattern.trim_start_matches("*/")));
            found.find(|own| !own.is_empty()).unwrap_or_default()
        };
        let role = |found: &Found| {
            if found.standing == Standing::Possible { Role::Dynamic } else { Role::Config }
        };
        let named =
            self.found.iter().filter(|(path, _)| path.extension().is_some_and(|own| own == "py"));
        let all = paths.iter().flat_map(in_roots).map(|path| (path, Role::Dynamic));
        let all = all.chain(named.map(|(path, found)| (path.clone(), role(found))));
        all.filter(|(path, _)| !self.modules.has_tried(path)).collect()
    }

    /// Hydra's come first.
    pub fn all_configs(&self) -> impl Iterator<Item = &Config> {
        let composed = self.hydra.iter().flat_map(|hydra| &hydra.configs);
        let others = composed.clone();
        composed.chain(
            self.configs.iter().filter(move |own| {
                others.clone().all(|other| other.source.path != own.source.path)
            }),
        )
    }
}

fn entry_modules<'f>(
    inquiry: &Inquiry,
    start: Option<&Start>,
    cwd: &Path,
    files: &'f dyn Files,
) -> Modules<'f> {
    let target = start.map(|start| &start.target);
    let script = match target {
        Some(Target::Script(name)) => files.real(&cwd.join(name)),
        _ => None,
    };
    let mut modules =
        Modules::new(files, cwd, script.as_deref().and_then(Path::parent), &inquiry.python_path);
    let mut paths = Vec::from_iter(script);
    if let Some(Target::Module(name)) = target {
        paths = modules.files_of(&format!("{name}.__main__"));
    }
    let entry = paths.pop().filter(|path| !path.ends_with("__init__.py"));
    if modules.load(Vec::from_iter(entry), Role::Entry) {
        modules.load(paths, Role::Imported);
    }
    modules
}

/// Most texts are messages, and following those would take most of the time.
fn may_name_settings(expr: &Expr) -> bool {
    let is_path =
        |own: &str| own.matches(' ').count() < 2 && !own.ends_with(' ') && !own.contains('\n');
    match expr {
        Expr::StringLiteral(own) => {
            syntax_of(own.value.to_str()).is_some() || own.value.to_str().ends_with(".py")
        }
        _ => !any_over_expr(expr, |part| match part {
            Expr::FString(own) => {
                own.value.elements().filter_map(|own| own.as_literal()).any(|own| !is_path(own))
            }
            _ => text(part).is_some_and(|own| !is_path(own)),
        }),
    }
}

fn writes(call: &Call) -> bool {
    match call.name {
        "open" => call
            .node
            .arguments
            .find_argument_value("mode", 1)
            .and_then(text)
            .is_some_and(|mode| mode.contains(['w', 'a'])),
        name => ["save", "dump", "write", "copy"].iter().any(|word| name.contains(word)),
    }
}

fn contains(call: &Call, inner: &Expr) -> bool {
    use ruff_text_size::Ranged;
    call.node.range().contains_range(inner.range())
}
