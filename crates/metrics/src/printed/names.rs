//! A plain name followed by a number, as in `val loss 0.3`, `val_loss=0.3` or `'val/loss': 0.3`.
//!
//! `loss` also stands in `val loss` and `best loss`. So values are kept apart by the words before
//! the name, and the choice among them is made at the end.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::bytes::Regex;
use stoker_model::{NAME_JOINERS, Number, is_counter, is_held_out, listed};

use super::context::{self, PHASES, SAME_PHASE, phase_of};
use super::line::Sighting;
use crate::clock::is_step_name;
use crate::found::{Found, View};
use crate::number::in_output;

const BETWEEN: &str =
    r#"["']?(?:[ \t]*[:=|│┃][ \t]*|[ \t]+(?:is )?)["']?(?:tensor\(|np\.float[0-9]+\()?"#;
const NUMBER: &str = r"((?:[-+]|−)?(?:(?:[0-9]+(?:[.,][0-9]+)*|\.[0-9]+)(?:e[-+]?[0-9]+)?|(?:nan|inf|infinity)(?-u:\b)))";
const NULL: &str = r"(null|none)(?-u:\b)";
const MAX_CONTEXTS: usize = 16;
const TWICE: &str = "has different values in one line, which was not read";
/// Between the name and the context in a key. No name of a pattern holds it.
const SEPARATOR: char = '\0';

pub fn is_key(key: &str) -> bool {
    key.contains(SEPARATOR)
}

#[derive(Clone)]
pub struct Name {
    pub text: String,
    /// Of a name such as `val loss`, whose `regex` is then only for `loss`.
    phase: Option<usize>,
    regex: Regex,
    contexts: BTreeMap<String, Seen>,
    /// How many values it has had in all of them.
    count: u64,
    /// The first thing about it which could be read two ways.
    unclear: Option<String>,
}

/// The values of one context. `first` and `last` are places among those of all contexts.
#[derive(Clone, Copy)]
struct Seen {
    first: u64,
    last: u64,
    count: u64,
}

impl Name {
    pub fn new(text: &str) -> Option<Self> {
        let mut words = Vec::from_iter(text.split(NAME_JOINERS).filter(|word| !word.is_empty()));
        let phase = phase_of(words.first()?.as_bytes()).filter(|_| words.len() > 1);
        words.drain(..usize::from(phase.is_some()));
        let name = Vec::from_iter(words.into_iter().map(regex::escape)).join("[ _/.-]");
        let regex = Regex::new(&format!("(?i){name}{BETWEEN}(?:{NUMBER}|{NULL})")).ok()?;
        let text = text.to_owned();
        Some(Self { text, phase, regex, contexts: BTreeMap::new(), count: 0, unclear: None })
    }

    pub(super) fn find(&mut self, text: &[u8], sightings: &mut Vec<Sighting>) {
        let mut all = Vec::new();
        for captures in self.regex.captures_iter(text) {
            let (whole, null) = (captures.get_match(), captures.get(2));
            let Some(number) = captures.get(1).or(null) else { continue };
            let after = &text[number.end()..];
            let context = context::of(&text[..whole.start()], after, self.phase);
            // `%|` follows the title of a bar.
            let Some(context) = context.filter(|_| !after.starts_with(b"%|")) else { continue };
            match in_output(number.as_bytes()).filter(|_| !goes_on(after)) {
                Some(value) => all.push((number.start(), context, Number(value))),
                None if null.is_some() => {
                    let key = self.key(&context);
                    sightings.push(Sighting { at: number.start(), key, step: None, value: None });
                }
                None if self.unclear.is_some() => {}
                None => {
                    let word = text[number.start()..].split(u8::is_ascii_whitespace).next();
                    let word = word.map(|word| &word[..word.len().min(40)]).unwrap_or_default();
                    let word = String::from_utf8_lossy(word);
                    self.unclear = Some(format!("is followed by `{word}`, which was not read"));
                }
            }
        }
        for line in all.chunk_by(|one, next| !text[one.0..next.0].contains(&b'\n')) {
            let mut values = BTreeMap::new();
            for (_, context, value) in line {
                let known = values.entry(context).or_insert(Some(value));
                known.take_if(|known| *known != value);
            }
            for (at, context, Number(value)) in line {
                if values[context].is_none() {
                    self.unclear.get_or_insert_with(|| TWICE.to_owned());
                } else if self.admit(context) {
                    let key = self.key(context);
                    sightings.push(Sighting { at: *at, key, step: None, value: Some(*value) });
                }
            }
        }
    }

    /// Counts a value, unless its context is one too many.
    fn admit(&mut self, context: &str) -> bool {
        self.count += 1;
        let at = self.count;
        let has_room = self.contexts.len() < MAX_CONTEXTS || context.is_empty();
        match self.contexts.get_mut(context) {
            Some(seen) => *seen = Seen { last: at, count: seen.count + 1, ..*seen },
            None if has_room => {
                self.contexts.insert(context.to_owned(), Seen { first: at, last: at, count: 1 });
            }
            None => return false,
        }
        true
    }

    fn key(&self, context: &str) -> String {
        format!("{}{SEPARATOR}{context}", self.text)
    }

    /// Adds the series of the name on its own, or else of its only context.
    pub fn choose<'a>(&self, found: &'a Found, view: &mut View<'a>) {
        let name = &self.text;
        let only = self.contexts.keys().map(String::as_str).filter(|_| self.contexts.len() == 1);
        let mut choices =
            ["", SAME_PHASE].into_iter().filter(|own| !self.is_prelude(own)).chain(only);
        match choices.find_map(|context| found.series.get(&self.key(context))) {
            Some(series) => _ = view.series.insert(name.clone(), Cow::Borrowed(series)),
            None if self.contexts.is_empty() => {}
            None => {
                let spelt =
                    |context| format!("{context} {name}").trim_start_matches([':', ' ']).to_owned();
                view.notes.push(format!(
                    "`{name}` could be {} in the output, so none was read: name one of them, or give a pattern",
                    listed(self.contexts.keys().map(|context| format!("`{}`", spelt(context))))
                ));
            }
        }
        view.notes
            .extend(self.unclear.iter().map(|why| format!("`{name}` {why}: it needs a pattern")));
    }

    /// Whether a context had ended before a longer one began, as when a trainer prints its settings.
    fn is_prelude(&self, context: &str) -> bool {
        let outlasts = |own: &Seen, other: &Seen| own.last < other.first && own.count < other.count;
        let own = self.contexts.get(context);
        own.is_some_and(|own| self.contexts.values().any(|other| outlasts(own, other)))
    }
}

/// Whether a number is only the start of a fraction, a time, a date or an amount such as `1.2k`.
fn goes_on(after: &[u8]) -> bool {
    match after {
        [b'/' | b':' | b'-', b'0'..=b'9', ..] => true,
        [b'k' | b'K' | b'M' | b'G' | b'B', rest @ ..] => {
            !rest.first().is_some_and(u8::is_ascii_alphabetic)
        }
        _ => false,
    }
}

/// The names in some output that have a fraction after them, the likeliest goal first.
pub fn offered_names(text: &str) -> Vec<String> {
    static PAIR: LazyLock<Regex> = LazyLock::new(|| {
        let phases = PHASES.concat().join("|");
        let name = format!(r"(?-u:\b)((?:(?:{phases}) )?[a-z][a-z0-9_/@-]*)");
        Regex::new(&format!("(?i){name}{BETWEEN}{NUMBER}")).expect("a valid pattern")
    });
    let mut counts: IndexMap<String, usize> = IndexMap::new();
    for captures in PAIR.captures_iter(text.as_bytes()) {
        let (_, [name, number]) = captures.extract();
        let name = String::from_utf8_lossy(name);
        let is_fraction = !number.iter().all(u8::is_ascii_digit) && in_output(number).is_some();
        if is_fraction && !is_step_name(&name) {
            *counts.entry(name.into_owned()).or_default() += 1;
        }
    }
    counts
        .sort_by_cached_key(|name, count| (is_counter(name), !is_held_out(name), Reverse(*count)));
    counts.into_keys().collect()
}
