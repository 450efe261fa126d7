//! The runs that a launcher was asked for, and which of them may start.

use std::collections::{BTreeSet, HashMap};
use std::mem;

use derive_more::{Index, IndexMut};
use stoker_model::{Hold, LaunchKey, RunKey, State, Status, StoredRun};

#[derive(Default, Index, IndexMut)]
pub struct Runs {
    /// A run's position here is its place in the queue.
    #[index]
    #[index_mut]
    entries: Vec<Entry>,
    positions: HashMap<RunKey, usize>,
    /// How many the launcher has yet to see to their end.
    open: usize,
    /// The positions of the runs that are running, or that Slurm has.
    active: BTreeSet<usize>,
    /// The positions of the runs that are queued and held.
    held: BTreeSet<usize>,
    /// The children of each parent. A parent need not be one of this launcher's runs.
    families: HashMap<RunKey, Family>,
}

pub struct Entry {
    pub stored: StoredRun,
    pub launch: LaunchKey,
    /// False once it has ended or been set aside. Whoever queues it again sees to it then.
    pub is_open: bool,
    /// Its back end has it in its queue.
    pub is_offered: bool,
    parent: Option<RunKey>,
}

struct Family {
    /// The parent has finished, or has been removed.
    may_start: bool,
    children: Vec<usize>,
}

impl Runs {
    /// Returns the run's position, unless the launcher has it already.
    pub fn add(
        &mut self,
        launch: LaunchKey,
        stored: StoredRun,
        parent: Option<&(RunKey, Status)>,
    ) -> Option<usize> {
        if self.positions.contains_key(&stored.key) {
            return None;
        }
        let position = self.entries.len();
        self.positions.insert(stored.key, position);
        if let Some((key, status)) = parent {
            let family = Family { may_start: status.has_finished(), children: Vec::new() };
            self.families.entry(*key).or_insert(family).children.push(position);
        }
        let parent = parent.map(|(key, _)| *key);
        self.entries.push(Entry { stored, launch, is_open: true, is_offered: false, parent });
        self.open += 1;
        self.file(position);
        Some(position)
    }

    /// Returns the position of a run that had ended here, and is asked for again.
    pub fn reopen(&mut self, StoredRun { key, status, .. }: &StoredRun) -> Option<usize> {
        let position = self.position(*key).filter(|_| !status.state().has_ended())?;
        let entry = &mut self.entries[position];
        if entry.is_open || !entry.stored.status.state().has_ended() {
            return None;
        }
        entry.is_open = true;
        self.open += 1;
        Some(position)
    }

    /// Takes a run's new status. Returns its position, if it was open and that is news.
    pub fn update(&mut self, key: RunKey, status: Option<Status>) -> Option<usize> {
        let position = self.position(key).filter(|&position| self.entries[position].is_open)?;
        let own = &mut self.entries[position].stored.status;
        let status = status.unwrap_or_else(|| own.as_removed());
        if status == *own {
            return None;
        }
        *own = status;
        self.file(position);
        Some(position)
    }

    /// Takes a parent's new status, and returns the children that this frees or holds back.
    pub fn update_parent(&mut self, key: RunKey, status: Option<&Status>) -> Vec<usize> {
        let may_start = status.is_none_or(Status::has_finished);
        let Some(family) = self.families.get_mut(&key).filter(|own| own.may_start != may_start)
        else {
            return Vec::new();
        };
        family.may_start = may_start;
        family.children.clone()
    }

    fn file(&mut self, position: usize) {
        let status = &self.entries[position].stored.status;
        self.held.remove(&position);
        self.held.extend(status.hold().map(|_| position));
        if status.state().has_ended() {
            self.close(position);
        } else if status.state() == State::Queued && status.task().is_none() {
            self.active.remove(&position);
        } else {
            self.active.insert(position);
        }
    }

    fn close(&mut self, position: usize) {
        self.open -= usize::from(mem::take(&mut self.entries[position].is_open));
        self.active.remove(&position);
    }

    /// Gives up on these queued runs and on all that come after them. They stay queued in the store.
    /// Returns the positions of the former, and those of all.
    pub fn set_aside(&mut self, is_meant: impl Fn(&Entry) -> bool) -> (Vec<usize>, Vec<usize>) {
        let is_waiting =
            |entry: &Entry| entry.is_open && entry.stored.status.state() == State::Queued;
        let positions = 0..self.entries.len();
        let meant: Vec<usize> = positions
            .filter(|&at| is_waiting(&self.entries[at]) && is_meant(&self.entries[at]))
            .collect();
        let mut all = Vec::new();
        let mut next = meant.clone();
        while let Some(position) = next.pop() {
            if is_waiting(&self.entries[position]) {
                self.close(position);
                all.push(position);
                let family = self.families.get(&self.entries[position].stored.key);
                next.extend(family.into_iter().flat_map(|family| &family.children));
            }
        }
        (meant, all)
    }

    pub fn position(&self, key: RunKey) -> Option<usize> {
        self.positions.get(&key).copied()
    }

    pub fn is_held_by_parent(&self, position: usize) -> bool {
        self.entries[position].parent.is_some_and(|parent| !self.families[&parent].may_start)
    }

    pub fn has_children(&self, key: RunKey) -> bool {
        self.families.contains_key(&key)
    }

    /// A launcher waits for runs that the user has paused, and not for those that keep failing.
    pub fn is_done(&self) -> bool {
        let is_left = |entry: &Entry| !entry.is_open || self.is_behind_breaker(entry);
        // From the back, where a long queue has its open runs.
        self.open == 0 || !self.held.is_empty() && self.entries.iter().rev().all(is_left)
    }

    fn is_behind_breaker(&self, entry: &Entry) -> bool {
        let parent = entry.parent.and_then(|parent| self.position(parent));
        matches!(entry.stored.status.hold(), Some(Hold::Breaker(_)))
            || parent.is_some_and(|parent| self.is_behind_breaker(&self.entries[parent]))
    }

    pub fn has_paused(&self) -> bool {
        self.held.iter().any(|&position| self.entries[position].stored.status.is_paused())
    }

    pub fn active(&self) -> impl Iterator<Item = &StoredRun> {
        self.active.iter().map(|&position| &self.entries[position].stored)
    }

    /// The runs whose changes matter: its own, and their parents.
    pub fn watched(&self) -> impl Iterator<Item = RunKey> {
        self.entries.iter().map(|entry| entry.stored.key).chain(self.families.keys().copied())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter()
    }

    pub fn into_stored(self) -> Vec<StoredRun> {
        let mut runs = Vec::from_iter(self.entries.into_iter().map(|entry| entry.stored));
        // It would keep the larger memory of the entries while the results are worked out.
        runs.shrink_to_fit();
        runs
    }
}
