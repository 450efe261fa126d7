//! Numbers in a run's output.

mod context;
mod line;
mod names;
mod patterns;
mod trainer;

use std::borrow::Cow;
use std::cell::RefCell;

pub use names::offered_names;
use regex::bytes::Regex;
use stoker_model::MetricSpec;
pub use trainer::TrainerLines;

use self::line::{Sighting, line_around};
use self::names::Name;
use self::patterns::Pattern;
use crate::clock::Clock;
use crate::found::{Found, View};
use crate::output;
use crate::tail::Parser;

/// Reads the patterns, the plain names, Hugging Face's lines and `outputs` in one pass.
#[derive(Clone)]
pub struct Printed {
    patterns: Vec<Pattern>,
    names: Vec<Name>,
    outputs: Option<Regex>,
    /// Of both patterns and names, so that values of one line share their count.
    found: Found,
    clock: Clock,
    pub trainer: TrainerLines,
    /// The last that `outputs` has named.
    pub folder: Option<String>,
}

impl Printed {
    /// Compiling the patterns takes longer than reading most logs, and a sweep's runs share them.
    pub fn of(spec: &MetricSpec) -> Self {
        thread_local!(static LAST: RefCell<Option<(MetricSpec, Printed)>> = const { RefCell::new(None) });
        LAST.with_borrow_mut(|last| {
            last.take_if(|(known, _)| known != spec);
            last.get_or_insert_with(|| (spec.clone(), Self::new(spec))).1.clone()
        })
    }

    fn new(spec: &MetricSpec) -> Self {
        let has_pattern =
            |name: &str| spec.metrics.iter().any(|own| own.name == name && own.pattern.is_some());
        Self {
            patterns: spec.metrics.iter().filter_map(Pattern::of).collect(),
            names: spec.names().filter(|name| !has_pattern(name)).filter_map(Name::new).collect(),
            outputs: spec.outputs.as_ref().and_then(|outputs| crate::pattern::regex(outputs).ok()),
            found: Found::default(),
            clock: Clock::default(),
            trainer: TrainerLines::default(),
            folder: None,
        }
    }

    pub fn by_patterns(&self) -> View<'_> {
        let own = self.found.series.iter().filter(|(key, _)| !names::is_key(key));
        let series = own.map(|(name, series)| (name.clone(), Cow::Borrowed(series))).collect();
        View { series, notes: self.found.notes.clone() }
    }

    /// Only for the names that are `wanted`.
    pub fn by_names(&self, wanted: impl Fn(&str) -> bool) -> View<'_> {
        let mut view = View::default();
        for name in self.names.iter().filter(|name| wanted(&name.text)) {
            name.choose(&self.found, &mut view);
        }
        view
    }

    fn read(&mut self, raw: &[u8]) {
        if raw.is_empty() {
            return;
        }
        let text = &*output::plain(raw);
        let mut sightings = Vec::new();
        self.patterns.iter().for_each(|own| own.find(text, &mut sightings, &mut self.found));
        self.names.iter_mut().for_each(|own| own.find(text, &mut sightings));
        sightings.sort_by_key(|sighting| sighting.at);
        let mut rest = &sightings[..];
        while let Some(first) = rest.first() {
            let line = line_around(text, first.at);
            let (own, later) = rest.split_at(rest.partition_point(|own| own.at <= line.end));
            self.add_line(&text[line], own);
            rest = later;
        }
        self.trainer.read(text);
        let named = self.outputs.iter().flat_map(|outputs| outputs.captures_iter(text));
        if let Some(last) = named.filter_map(|captures| captures.get(1)).last() {
            self.folder = Some(String::from_utf8_lossy(last.as_bytes()).trim().to_owned());
        }
    }

    fn add_line(&mut self, line: &[u8], sightings: &[Sighting]) {
        let bar = line::Bar::of(line);
        let given = sightings.iter().find_map(|own| own.step);
        let step = given.or_else(|| self.clock.step(line::when(line, bar)));
        let mut values = Vec::new();
        for Sighting { key, value, step: own, .. } in sightings {
            let last = self.found.series.get(key).and_then(|series| series.last());
            // A bar shows its old values again with every redraw.
            let is_redrawn = bar.is_some() && last.map(|last| last.1.0) == *value;
            match (*value, own) {
                (None, _) => self.found.push_null(key, step),
                (Some(value), Some(_)) => self.found.push(key, *own, value),
                _ if is_redrawn => {}
                (Some(value), None) => values.push((key, value)),
            }
        }
        self.found.add(step, &values);
    }
}

impl Parser for Printed {
    fn take(&mut self, bytes: &[u8]) -> usize {
        let end = output::whole_lines(bytes);
        self.read(&bytes[..end]);
        end
    }

    fn finish(&mut self, rest: &[u8]) {
        self.read(rest);
        self.found.finish();
        self.trainer.finish();
    }
}
