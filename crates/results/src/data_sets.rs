//! Points on different data sets are no rivals: the easiest set would always win.

use std::collections::HashMap;
use std::hash::Hash;

use indexmap::IndexMap;
use stoker_model::{CODE, DataKey, Key, Params, Value};

use crate::caveat::{Caveat, assignments};
use crate::row::Row;
use crate::table::Results;
use crate::verdict::{Finding, Verdict};

impl Results {
    /// The parameters that say which data a point is on.
    pub fn data_keys(&self) -> Vec<Key> {
        // `seeds: auto` asks which point is better, and here that can only mean which data.
        if self.adds_seeds && self.keys.len() == 1 && self.chosen.is_empty() {
            return Vec::new();
        }
        // A parameter that a search chooses is a setting, whatever its name.
        let is_searched = |key: &Key| self.varies_within(key, |row| Some(row.searched?.search));
        self.keys
            .iter()
            .filter(|key| DataKey::of(key).is_some() && !is_searched(key))
            .cloned()
            .collect()
    }

    /// Whether two rows of one group differ in a parameter.
    pub(crate) fn varies_within<G: Eq + Hash>(
        &self,
        key: &Key,
        group: impl Fn(&Row) -> Option<G>,
    ) -> bool {
        let mut firsts = HashMap::new();
        let mut values =
            self.rows.iter().filter_map(|row| Some((group(row)?, row.params.get(key))));
        values.any(|(group, value)| *firsts.entry(group).or_insert(value) != value)
    }

    /// A table for each data set, with one row for the folds of a setting. Without data sets it is one
    /// table like this one.
    pub fn by_data_set(&self) -> Vec<(String, Self)> {
        if let Some(settings) = self.over_folds() {
            return settings.by_data_set();
        }
        let data = self.data_keys();
        let part = |(params, mut rows): (_, Vec<&Row>)| {
            rows.sort_by_key(|row| row.rank);
            let mut table = self.without_rows();
            table.keys.extend(self.keys.iter().filter(|own| !data.contains(own)).cloned());
            table.rows.extend(rows.into_iter().map(|row| Row { rank: None, ..row.clone() }));
            table.rows.iter_mut().for_each(|row| row.params.retain(|own, _| !data.contains(own)));
            table.put_in_order();
            (assignments(&params), table)
        };
        self.groups(&data).into_iter().map(part).collect()
    }

    /// `None` if no row has a rank. With data sets, it is `better` only if one point wins on each.
    pub fn judge(&self) -> Option<Verdict> {
        if let Some(settings) = self.over_folds() {
            return settings.judge();
        }
        if self.data_keys().is_empty() {
            return self.judge_as_one();
        }
        let tables = self.by_data_set();
        let parts =
            tables.iter().filter_map(|(name, own)| Some((name.clone(), own.judge_as_one()?)));
        let parts = Vec::from_iter(parts);
        let first = parts.first()?.1.clone();
        let winner = |own: &Verdict| match self.revisions.is_empty() {
            true => Value::canonical_map(&own.best),
            false => own.best.get(CODE).map(Value::canonical).unwrap_or_default(),
        };
        let agrees = |(_, own): &(_, Verdict)| {
            own.finding == Finding::Better && winner(own) == winner(&first)
        };
        let is_clear = parts.len() == tables.len() && parts.iter().all(agrees);
        let finding = if is_clear { Finding::Better } else { Finding::NotOnAllData };
        Some(Verdict { finding, parts, fair_value: None, own_setting: None, ..first })
    }

    pub(crate) fn assign_data_sets(&mut self) {
        let keys = self.data_keys();
        for row in self.rows.iter_mut().filter(|_| !keys.is_empty()) {
            row.data_set = Some(row.point(&keys));
        }
    }

    /// The rows of each data set on which no point has a rank.
    pub fn data_sets_without_best(&self) -> impl Iterator<Item = Vec<&Row>> {
        let mut sets = IndexMap::<_, Vec<&Row>>::new();
        for row in self.rows.iter().filter(|row| row.data_set.is_some()) {
            sets.entry(row.data_set).or_default().push(row);
        }
        sets.into_values().filter(|rows| rows.iter().all(|row| row.rank.is_none()))
    }

    /// Where no point at all has a rank, that is plain to see.
    pub(crate) fn caveat_of_data_sets(&self) -> Option<Caveat> {
        self.ranked_rows().next()?;
        let keys = self.data_keys();
        let ended =
            self.data_sets_without_best().filter(|rows| rows.iter().all(|row| row.open == 0));
        let data_sets = Vec::<Params>::from_iter(ended.map(|rows| rows[0].values_of(&keys)));
        (!data_sets.is_empty()).then_some(Caveat::NoBest { data_sets })
    }
}
