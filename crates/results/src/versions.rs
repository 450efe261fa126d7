//! Keeping apart the results that were made from different sources or data.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use indexmap::IndexMap;
use stoker_model::{Key, Run, RunKey, State, StoredRun, Version};

use crate::caveat::Caveat;
use crate::checkpoints::Group;

/// What each run has read, with all that its ancestors have.
pub type VersionsOfRuns = HashMap<RunKey, Arc<Version>>;

/// The versions of one table. Runs have the same one unless they differ in something that both have read.
pub struct Generations {
    /// Newest first. A revision that is compared with the working tree has a line of its own.
    lines: IndexMap<Option<Key>, Vec<Version>>,
    ages: HashMap<RunKey, usize>,
}

fn line_of(run: &Run) -> Option<Key> {
    run.recipe.revision.clone().filter(|_| run.recipe.is_of_other_version())
}

impl Generations {
    pub fn of(runs: &[&StoredRun], versions: &VersionsOfRuns) -> Self {
        let has_result =
            |own: &&StoredRun| matches!(own.status.state(), State::Succeeded | State::Stopped);
        let mut runs = Vec::from_iter(runs.iter().copied().filter(has_result));
        runs.sort_by_key(|own| std::cmp::Reverse((own.status.queued_by(), own.status.began_ms())));
        let (mut lines, mut places) = (IndexMap::<_, Vec<Version>>::new(), HashMap::new());
        let mut place = |run: &Run, version: &Arc<Version>| {
            *places.entry((line_of(run), Arc::as_ptr(version))).or_insert_with(|| {
                let all = lines.entry(line_of(run)).or_default();
                let same = all.iter().position(|other| version.differences(other).next().is_none());
                let place = same.unwrap_or(all.len());
                all.extend(same.is_none().then(Version::default));
                all[place].0.extend(version.0.clone());
                place
            })
        };
        let age = |own: &&StoredRun| Some((own.key, place(&own.run, versions.get(&own.key)?)));
        Self { ages: runs.iter().filter_map(age).collect(), lines }
    }

    /// Each part comes with its age, which is 0 for the newest version. The runs without a result
    /// are in the newest part.
    pub fn split<'a>(&self, (point, runs): Group<'a>) -> Vec<(usize, Group<'a>)> {
        let age = |own: &StoredRun| self.ages.get(&own.key).copied();
        let newest = runs.iter().filter_map(|own| age(own)).min().unwrap_or(0);
        let mut parts: BTreeMap<usize, Vec<&StoredRun>> = BTreeMap::new();
        runs.into_iter()
            .for_each(|own| parts.entry(age(own).unwrap_or(newest)).or_default().push(own));
        let points = std::iter::repeat_n(point, parts.len());
        parts.into_iter().zip(points).map(|((age, runs), point)| (age, (point, runs))).collect()
    }

    /// Under `seeds: auto`, an earlier version may have needed more seeds than the newest. This takes
    /// those out of a point, and tells whether there were any.
    pub fn drop_spare_seeds(&self, runs: &mut Vec<&StoredRun>) -> bool {
        let age = |own: &&StoredRun| self.ages.get(&own.key).copied();
        let (newest, count) = (runs.iter().filter_map(age).min(), runs.len());
        runs.retain(|own| {
            age(own) <= newest || !own.run.recipe.adds_seeds || own.status.is_being_redone()
        });
        runs.len() < count
    }

    /// All that the newest runs of the working tree have read.
    pub fn newest(&self) -> Version {
        self.lines.get(&None).and_then(|all| all.first()).cloned().unwrap_or_default()
    }

    pub fn label(&self, run: &Run, age: usize) -> Option<String> {
        label(self.lines.get(&line_of(run))?, age)
    }

    /// Each against the one before it, which is how the edits were made.
    pub fn caveats(&self) -> impl Iterator<Item = Caveat> {
        self.lines.values().flat_map(|all| {
            (1..all.len()).rev().filter_map(|age| {
                let files = BTreeSet::from_iter(all[age].differences(&all[age - 1]).cloned());
                let [version, earlier] = [label(all, age - 1)?, label(all, age)?];
                Some(Caveat::CodeDiffers { version, earlier, files })
            })
        })
    }
}

/// From A, the oldest, to Z, and then A2. A line with one version has none.
fn label(all: &[Version], age: usize) -> Option<String> {
    let number = all.len().checked_sub(age + 1).filter(|_| all.len() > 1)?;
    let letter = char::from(b'A' + (number % 26) as u8);
    Some(if number < 26 { letter.into() } else { format!("{letter}{}", number / 26 + 1) })
}
