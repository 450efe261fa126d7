//! What one source holds, and how the contents of several are put together.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::series::Series;

/// More names than this are ids or samples, not metrics.
pub const MAX_NAMES: usize = 1000;

/// Series by name, with what there is to say about reading them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Found {
    pub series: BTreeMap<String, Series>,
    pub notes: Vec<String>,
    /// Another run used the file at the same time, so nothing is taken from it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_disowned: bool,
    #[serde(skip)]
    pub is_too_large: bool,
    /// How often values without a step have been added.
    #[serde(skip)]
    pub(crate) writes: u64,
    #[serde(skip)]
    pub(crate) nulls: BTreeMap<String, Nulls>,
}

/// The `null`s of one name. Some writers put one where nothing was measured, and some for NaN.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Nulls {
    /// How many have come since the last number, and the step of the newest.
    in_a_row: usize,
    step: Option<f64>,
    /// The most in a row that a number has followed.
    longest_gap: usize,
}

impl Found {
    pub fn noting(note: &str) -> Self {
        Self { notes: vec![note.to_owned()], ..Self::default() }
    }

    /// Adds values that were written together. Without a step they share a count.
    pub fn add(&mut self, step: Option<f64>, values: &[(impl AsRef<str>, f64)]) {
        if step.is_some() {
            return values.iter().for_each(|(name, value)| self.push(name.as_ref(), step, *value));
        }
        let known = values.iter().filter_map(|(name, _)| self.series.get(name.as_ref()));
        let count = known.filter_map(Series::next_count).fold(0.0, f64::max);
        let writes = self.writes;
        self.writes += u64::from(!values.is_empty());
        for (name, value) in values {
            self.change(name.as_ref(), |series| {
                series.note_write(writes);
                series.push_counted(count, *value);
            });
        }
    }

    pub fn push(&mut self, name: &str, step: Option<f64>, value: f64) {
        self.change(name, |series| series.push(step, value));
    }

    pub fn push_null(&mut self, name: &str, step: Option<f64>) {
        if self.nulls.len() < MAX_NAMES || self.nulls.contains_key(name) {
            let nulls = self.nulls.entry(name.to_owned()).or_default();
            (nulls.in_a_row, nulls.step) = (nulls.in_a_row + 1, step);
        }
    }

    /// A series that ends in more nulls than it has ever come back from has diverged.
    pub fn finish(&mut self) {
        for (name, Nulls { in_a_row, step, longest_gap }) in std::mem::take(&mut self.nulls) {
            if in_a_row > longest_gap && self.series.contains_key(&name) {
                self.push(&name, step, f64::NAN);
            }
        }
    }

    fn change(&mut self, name: &str, change: impl FnOnce(&mut Series)) {
        if let Some(Nulls { in_a_row, longest_gap, .. }) = self.nulls.get_mut(name) {
            *longest_gap = std::mem::take(in_a_row).max(*longest_gap);
        }
        if let Some(series) = self.series.get_mut(name) {
            change(series);
        } else if self.series.len() < MAX_NAMES {
            change(self.series.entry(name.to_owned()).or_default());
        } else {
            self.note(format!("only the first {MAX_NAMES} names are kept"));
        }
    }

    /// Keeps the first few notes only: a file can be wrong in every line.
    pub fn note(&mut self, note: String) {
        if self.notes.len() < 3 && !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// Each note is said to be about `source`.
    pub fn view(&self, source: &str) -> View<'_> {
        let series = self.series.iter().map(|(name, own)| (name.clone(), Cow::Borrowed(own)));
        let notes = self.notes.iter().map(|note| format!("{source}: {note}"));
        View { series: series.collect(), notes: notes.collect() }
    }
}

/// Series of several sources. They are borrowed, since a running run's are gathered every second.
#[derive(Default)]
pub struct View<'a> {
    pub series: BTreeMap<String, Cow<'a, Series>>,
    pub notes: Vec<String>,
}

impl<'a> View<'a> {
    /// Takes what this has no series of its own for.
    pub fn fill(&mut self, other: Self) {
        for (name, series) in other.series {
            self.series.entry(name).or_insert(series);
        }
        self.notes.extend(other.notes);
    }

    /// The series of a run's attempts, oldest first, with the notes of the last.
    ///
    /// Values without steps can be continued only if the run `resumes`.
    pub fn of_attempts(attempts: impl Iterator<Item = Self>, resumes: bool) -> Self {
        attempts.reduce(|earlier, later| later.after(earlier, resumes)).unwrap_or_default()
    }

    fn after(mut self, earlier: Self, resumes: bool) -> Self {
        let stepped = self.series.values().filter(|series| series.has_steps);
        let start = stepped.filter_map(|series| Some(series.points.first()?.0)).reduce(f64::min);
        for (name, mut earlier) in earlier.series {
            match start {
                _ if !earlier.has_steps && !resumes => continue,
                // What came after the step that this attempt starts from is of a model that is gone.
                Some(start) if earlier.has_steps => {
                    earlier.to_mut().points.retain(|point| point.0 < start)
                }
                _ => {}
            }
            match self.series.get_mut(&name) {
                Some(series) => series.to_mut().follow(&earlier),
                None if earlier.points.is_empty() => {}
                None => _ = self.series.insert(name, earlier),
            }
        }
        self
    }
}
