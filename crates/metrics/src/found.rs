//! What one source holds, and how the contents of several are put together.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stoker_model::{Goal, MetricSpec, is_same_name};

use crate::clock::Clock;
use crate::series::{Moment, Series};

/// More names than this are ids or samples, not metrics.
pub const MAX_NAMES: usize = 1000;

/// In a key, what follows this tells the uses of one name apart. No name holds it.
pub const KEY_SEPARATOR: char = '\0';

/// What a sweep asks for, which no limit may cost it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Wanted {
    names: Vec<String>,
    select: Option<Goal>,
}

impl Wanted {
    pub fn of(spec: &MetricSpec) -> Self {
        Self { names: spec.names().map(str::to_owned).collect(), select: spec.select.clone() }
    }

    /// Also in a group, and in any of its uses.
    fn may_mean(name: &str, key: &str) -> bool {
        let key = key.split(KEY_SEPARATOR).next().unwrap_or(key);
        let ends = key.match_indices('/').map(|(at, _)| &key[at + 1..]);
        [key].into_iter().chain(ends).any(|own| is_same_name(own, name))
    }
}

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
    #[serde(skip)]
    pub(crate) clock: Clock,
    #[serde(skip)]
    pub(crate) wanted: Wanted,
    /// Where each series that `select` may mean has been best so far.
    #[serde(skip)]
    pub(crate) bests: BTreeMap<String, Option<Moment>>,
    /// The source has started again, and what earlier files have from this step on is void.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub purged_from: Option<f64>,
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
    pub fn new(wanted: &Wanted) -> Self {
        Self { wanted: wanted.clone(), ..Self::default() }
    }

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
        if !self.series.contains_key(name) {
            if self.series.len() >= MAX_NAMES
                && !self.wanted.names.iter().any(|own| Wanted::may_mean(own, name))
            {
                return self.note(format!(
                    "only the first {MAX_NAMES} names, and those that are asked for, are kept"
                ));
            }
            self.series.insert(name.to_owned(), Series::default());
            if self.wanted.select.as_ref().is_some_and(|own| Wanted::may_mean(&own.metric, name)) {
                self.bests.insert(name.to_owned(), None);
            }
        }
        let Some(series) = self.series.get_mut(name) else { return };
        change(series);
        self.bests.iter().for_each(|(leader, best)| series.keep_if_at(leader, *best));
        if let Some((now, select)) = series.moment().zip(self.wanted.select.as_ref())
            && let Some(best) = self.bests.get_mut(name)
            && best.is_none_or(|best| {
                best.value.is_nan() || select.orient(now.value) < select.orient(best.value)
            })
        {
            *best = Some(now);
            self.series.values_mut().for_each(|series| series.keep_if_at(name, Some(now)));
        }
    }

    /// Forgets all from a step on.
    pub fn purge(&mut self, step: f64) {
        self.series.retain(|_, series| series.keep_before(step));
        self.bests.values_mut().for_each(|best| _ = best.take_if(|best| best.step >= step));
        self.purged_from = Some(self.purged_from.map_or(step, |earlier| earlier.min(step)));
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
        View { series: series.collect(), notes: notes.collect(), clock: self.clock.clone() }
    }
}

/// Series of several sources. They are borrowed, since a running run's are gathered every second.
#[derive(Default)]
pub struct View<'a> {
    pub series: BTreeMap<String, Cow<'a, Series>>,
    pub notes: Vec<String>,
    /// That of its one source.
    pub clock: Clock,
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
        let shift = self.clock.follow(&earlier.clock);
        for series in self.series.values_mut().filter(|series| series.has_steps && shift > 0.0) {
            series.to_mut().points.iter_mut().for_each(|point| point.0 += shift);
        }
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
