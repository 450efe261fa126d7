//! Gathering the routes and edits that have been decided on.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use stoker_model::{
    Arguments, Dialect, Edit, EditedFile, Inquiry, Key, ListForm, Route, Shape, Truth, Wiring,
};

use crate::parser::{Arity, Opt, Others};
use crate::places::Place;
use crate::program::Program;
use crate::source::Source;

pub struct Wired {
    pub wiring: Wiring,
    pub sites: Vec<Site>,
    /// What each parameter is when the program runs by itself, where that is plain.
    pub own_values: BTreeMap<Key, String>,
}

/// Where something gets into the program, as it is told to the user.
#[derive(Debug, PartialEq)]
pub struct Site {
    /// A parameter, or the GPU.
    pub subject: String,
    /// A file and a line, if there is one.
    pub location: String,
    pub how: String,
}

pub struct Wirer<'a> {
    pub inquiry: &'a Inquiry,
    cwd: &'a Path,
    pub arguments: Arguments,
    files: BTreeMap<PathBuf, EditedFile>,
    sites: Vec<Site>,
    own_values: BTreeMap<Key, String>,
}

impl<'a> Wirer<'a> {
    pub fn new(inquiry: &'a Inquiry, cwd: &'a Path) -> Self {
        Self {
            inquiry,
            cwd,
            arguments: Arguments::default(),
            files: BTreeMap::new(),
            sites: Vec::new(),
            own_values: BTreeMap::new(),
        }
    }

    pub fn near(&self, path: &Path) -> PathBuf {
        pathdiff::diff_paths(path, self.cwd).unwrap_or_else(|| path.to_owned())
    }

    pub fn location(&self, source: &Source, offset: usize) -> String {
        format!("{}:{}", self.near(&source.path).display(), source.line_at(offset))
    }

    pub fn tell(&mut self, subject: &str, location: String, how: impl Into<String>) {
        let site = Site { subject: subject.to_owned(), location, how: how.into() };
        // An edit that only completes another has no subject.
        self.sites.extend((!subject.is_empty() && !self.sites.contains(&site)).then_some(site));
    }

    /// Notes a parameter's own value, if all these places agree on it.
    pub fn note_own_value<'p>(
        &mut self,
        key: &Key,
        places: impl IntoIterator<Item = &'p Place<'p>>,
    ) {
        if let Ok([text]) = places.into_iter().map(|place| &place.texts[..]).all_equal_value() {
            self.note_own_text(key, text);
        }
    }

    pub fn note_own_text(&mut self, key: &Key, text: &str) {
        self.own_values.insert(key.clone(), text.to_owned());
    }

    /// Without any, a parameter is kept off the command line.
    pub fn routes(&mut self, key: &Key) -> &mut Vec<Route> {
        self.arguments.routes.entry(key.clone()).or_default()
    }

    pub fn add_route(&mut self, key: &Key, route: Route) {
        let routes = self.routes(key);
        routes.extend((!routes.contains(&route)).then_some(route));
    }

    pub fn add_option(&mut self, key: &Key, option: &Opt, route: Route) {
        self.add_route(key, route);
        self.tell(
            key,
            self.location(option.source, option.offset),
            format!("the option {}", option.flag()),
        );
    }

    /// For a program that takes more options than can be seen.
    pub fn add_undeclared(&mut self, key: &Key, name: &str, program: &Program) {
        let flag = format!("--{name}");
        let route = match program.parser.others {
            // The program looks for this very word.
            _ if program.index.mentions(&flag) => None,
            Others::Assignments { has_dashes: true } => Some(Route::Equals { flag: flag.clone() }),
            Others::Assignments { has_dashes: false } => {
                return self.add_override(key, name, Dialect::Python, None);
            }
            Others::HuggingFace => {
                let truth = Truth::Spelt { yes: "True".into(), no: "False".into() };
                Some(Route::Option { flag: flag.clone(), truth, list: ListForm::Spaced })
            }
            _ => None,
        };
        route.into_iter().for_each(|route| self.add_route(key, route));
        let entry = program
            .modules
            .all
            .first()
            .map(|own| self.near(&own.source.path).display().to_string());
        self.tell(key, entry.unwrap_or_default(), format!("the option {flag}, which it may have"));
    }

    pub fn add_override(&mut self, key: &Key, name: &str, dialect: Dialect, place: Option<&Place>) {
        self.note_own_value(key, place);
        let is_float =
            place.is_some_and(|own| matches!(own.slot.was, Shape::Float | Shape::BareExponent));
        self.add_route(key, Route::Override { key: name.to_owned(), dialect, is_float });
        let location =
            place.map(|own| self.location(own.source, own.range.start)).unwrap_or_default();
        self.tell(key, location, format!("the override {name}"));
    }

    /// Puts a parameter's value in a place. Returns false if another edit is there.
    pub fn add_value(&mut self, key: &Key, place: &Place, is_needed: bool) -> bool {
        let Place { source, range, lead, slot, .. } = place;
        let value = Some((key.clone(), *slot));
        let edit = Edit {
            range: range.clone(),
            before: lead.clone(),
            value,
            is_needed,
            ..Edit::default()
        };
        let how = match (&source.text[range.clone()], place.name()) {
            ("", name) => format!("added as {name}"),
            (old, _)
                if place.slot.was != Shape::Text
                    && !old.contains(['\n', '"', '\''])
                    && lead.is_empty() =>
            {
                format!("in place of {old}")
            }
            (_, "") => "in place of the value there".to_owned(),
            (_, name) => format!("in place of the value of {name}"),
        };
        self.add_edit(key, source, edit, how)
    }

    /// Returns false if another edit is there.
    pub fn add_edit(
        &mut self,
        subject: &str,
        source: &Source,
        edit: Edit,
        how: impl Into<String>,
    ) -> bool {
        let (path, start) = (self.near(&source.path), edit.range.start);
        let file = self.files.entry(path.clone());
        if !file.or_insert_with(|| EditedFile::new(&path, &source.digest)).add(edit) {
            return false;
        }
        self.tell(subject, self.location(source, start), how);
        true
    }

    /// Puts a text on each side of an expression, which other edits may change.
    pub fn add_around(
        &mut self,
        subject: &str,
        source: &Source,
        Range { start, end }: Range<usize>,
        sides: [&str; 2],
        how: &str,
    ) {
        let [opening, closing] = [(start, sides[0]), (end, sides[1])].map(|(at, text)| Edit {
            range: at..at,
            before: text.to_owned(),
            ..Edit::default()
        });
        if self.add_edit(subject, source, opening, how) {
            self.add_edit("", source, closing, "");
        }
    }

    /// An evaluation that imports the training's settings must find them as the training did.
    pub fn inherit(&mut self, parent: Wiring) {
        let is_inherited = |edit: &Edit| {
            edit.value.as_ref().is_some_and(|(key, _)| {
                Some(key) != parent.inquiry.seed.as_ref() && !self.inquiry.wanted.contains(key)
            })
        };
        for EditedFile { path, digest, edits } in parent.files {
            for edit in edits.into_iter().filter(is_inherited) {
                let file = self.files.entry(path.clone());
                let file = file.or_insert_with(|| EditedFile::new(&path, &digest));
                file.add(Edit { is_needed: false, ..edit });
            }
        }
    }

    /// Says where among the command's words the added ones go.
    pub fn arrange(&mut self, program: &Program) {
        let at = |position| program.offset.map(|offset| offset + position);
        let takes_the_rest = |own: &Opt| own.flags.is_empty() && own.arity == Arity::Rest;
        if program.parser.options.iter().any(takes_the_rest) {
            self.arguments.options_at = program.given.first_word.and_then(at);
        }
        let Some(overrides) = &program.parser.overrides else { return };
        let Some(given) = &program.given.overrides else {
            return self.arguments.overrides_flag.clone_from(&overrides.flag);
        };
        // A list of overrides may take all the words after it, and a second list would replace it.
        self.arguments.options_at = self.arguments.options_at.or(at(given.start));
        self.arguments.overrides_at = at(given.end).filter(|_| given.end < program.arguments.len());
    }

    pub fn finish(self) -> Wired {
        let files = Vec::from_iter(self.files.into_values());
        Wired {
            wiring: Wiring { inquiry: self.inquiry.clone(), arguments: self.arguments, files },
            sites: self.sites,
            own_values: self.own_values,
        }
    }
}
