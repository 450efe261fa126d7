//! Measurements, sorted by the parameters that have turned out to matter.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use stoker_model::{Key, RunId, Usage};

use crate::profile::{Feature, Profile};

/// Older measurements of a shape are forgotten, as the code that gave them may have changed.
const KEPT: usize = 32;
const RECENT_SHAPES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Succeeded,
    OutOfMemory,
    /// It failed or was stopped, so it may not have reached its peak.
    CutShort,
}

#[derive(Clone, Debug)]
pub struct Measurement {
    pub id: RunId,
    pub profile: Arc<Profile>,
    pub usage: Usage,
    /// `None` while it runs.
    pub ending: Option<Ending>,
}

impl Measurement {
    /// Its peak, if that is known to be the run's true one rather than a lower bound.
    pub fn final_mib(&self) -> Option<u64> {
        self.usage
            .peak_mib
            .filter(|_| self.usage.complete && self.ending == Some(Ending::Succeeded))
    }

    /// An attempt is told of more than once. `cancel` may even record its end with the figures from
    /// before its last sample.
    fn replaces(&self, other: &Self) -> bool {
        let is_earlier_view = other.ending == self.ending
            && !other.usage.complete
            && other.usage.peak_mib <= self.usage.peak_mib;
        other.id == self.id
            && (other.ending.is_none() || other.usage == self.usage || is_earlier_view)
    }
}

/// Runs of one family that agree in every feature that matters have one shape.
pub type Shape = u64;

#[derive(Default)]
pub struct Family {
    /// Keys that measurements have shown to matter.
    proven: HashSet<Key>,
    pub shapes: HashMap<Shape, Vec<Measurement>>,
    /// The shapes that finished last, newest first. Only they stand in for unseen ones.
    recent: VecDeque<Shape>,
}

#[derive(Default)]
pub struct Measurements(HashMap<u64, Family>);

impl Measurements {
    pub fn family(&self, profile: &Profile) -> Option<&Family> {
        self.0.get(&profile.family)
    }

    pub fn shape(&self, profile: &Profile) -> Shape {
        match self.family(profile) {
            Some(family) => family.shape(profile),
            None => Family::default().shape(profile),
        }
    }

    /// Takes in a measurement, in place of the same attempt's last one. Tells whether it has
    /// shown a parameter to matter, which changes the shapes.
    pub fn observe(&mut self, measurement: Measurement) -> bool {
        let family = self.0.entry(measurement.profile.family).or_default();
        let culprits = family.add(measurement);
        let has_learned = !culprits.is_empty();
        if has_learned {
            family.proven.extend(culprits);
            family.recent.clear();
            let mut all: Vec<_> =
                std::mem::take(&mut family.shapes).into_values().flatten().collect();
            all.sort_by_key(|measurement| measurement.id);
            for measurement in all {
                family.file(measurement);
            }
        }
        has_learned
    }
}

impl Family {
    /// Returns the keys that the measurement shows to matter.
    fn add(&mut self, measurement: Measurement) -> Vec<Key> {
        let alike = self.shapes.entry(self.shape(&measurement.profile)).or_default();
        alike.retain(|other| !measurement.replaces(other));
        let culprits = culprits(&measurement, alike);
        if measurement.ending.is_some()
            && alike.iter().filter(|kept| kept.ending.is_some()).count() >= KEPT
        {
            alike.iter().position(|kept| kept.ending.is_some()).map(|oldest| alike.remove(oldest));
        }
        self.file(measurement);
        culprits
    }

    fn file(&mut self, measurement: Measurement) {
        let shape = self.shape(&measurement.profile);
        if measurement.final_mib().is_some() {
            self.recent.retain(|other| *other != shape);
            self.recent.truncate(RECENT_SHAPES - 1);
            self.recent.push_front(shape);
        }
        self.shapes.entry(shape).or_default().push(measurement);
    }

    /// The highest finished measurement of each recent shape.
    pub fn finished(&self) -> impl Iterator<Item = &Measurement> {
        self.recent.iter().filter_map(|shape| {
            let finished = self.shapes.get(shape)?.iter().filter(|own| own.final_mib().is_some());
            finished.max_by_key(|measured| measured.usage.peak_mib)
        })
    }

    pub fn matters(&self, candidate: &Feature) -> bool {
        candidate.suggests_size || self.proven.contains(&candidate.key)
    }

    pub fn shape(&self, profile: &Profile) -> Shape {
        let mut hasher = DefaultHasher::new();
        profile.family.hash(&mut hasher);
        for Feature { key, value, .. } in profile.features.iter().filter(|own| self.matters(own)) {
            (key, value).hash(&mut hasher);
        }
        hasher.finish()
    }
}

/// When a run's peak lies outside those of finished runs of its supposed shape, the keys to blame:
/// those in which the most similar of them differs. If that is none, memory just varies.
fn culprits(new: &Measurement, alike: &[Measurement]) -> Vec<Key> {
    let outgrows = |larger: &Measurement, finished: &Measurement| {
        let peaks = larger.usage.peak_mib.zip(finished.final_mib());
        peaks.is_some_and(|(larger, known)| larger > known + (known / 10).max(256))
    };
    let disagrees = |other: &&Measurement| {
        let twins = || {
            alike.iter().filter(|twin| {
                twin.profile.features == other.profile.features && twin.final_mib().is_some()
            })
        };
        outgrows(new, other) && twins().all(|twin| outgrows(new, twin))
            || outgrows(other, new) && twins().all(|twin| outgrows(twin, new))
    };
    let differences = alike
        .iter()
        .filter(disagrees)
        .map(|other| new.profile.differences(&other.profile).cloned().collect::<Vec<_>>());
    differences.min_by_key(Vec::len).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_attempt_is_learned_once_however_often_it_is_told_of() {
        let mut known = Measurements::default();
        let mut tell = |peak, complete, ending| {
            let usage = Usage { peak_mib: Some(peak), complete, ..Usage::default() };
            let (id, profile) = Default::default();
            known.observe(Measurement { id, profile, usage, ending: Some(ending) });
            known.0.values().flat_map(|family| family.shapes.values()).flatten().count()
        };
        assert_eq!(tell(900, false, Ending::CutShort), 1);
        assert_eq!(tell(1000, true, Ending::CutShort), 1);
        assert_eq!(tell(1000, true, Ending::CutShort), 1);
        assert_eq!(tell(1000, true, Ending::Succeeded), 1);
        assert_eq!(tell(1100, true, Ending::Succeeded), 2);
    }
}
