//! Points on different data sets are no rivals: the easiest set would always win.

use std::collections::HashMap;

use stoker_model::{CODE, Key, NAME_JOINERS, Value};

use crate::caveat::assignments;
use crate::point::PointKey;
use crate::row::Row;
use crate::table::Results;
use crate::verdict::{Finding, Verdict};

const DATA_WORDS: &str = "dataset data task env environment game benchmark corpus fold";
/// As in `dataset_name`. With any other last word, as in `data_aug`, it is a setting.
const NAMING_WORDS: &str = "name id str path file dir root set";

impl Results {
    /// The parameter that says which data a point is on, if the points also differ in something else.
    pub fn data_key(&self) -> Option<&Key> {
        // A parameter that a search chooses is a setting, whatever its name.
        let is_searched = |key: &Key| {
            let mut values = HashMap::new();
            let mut searched =
                self.rows.iter().filter_map(|row| Some((row.searched?, row.params.get(key))));
            searched.any(|(own, value)| *values.entry(own.search).or_insert(value) != value)
        };
        let is_ablated =
            |key: &Key| self.recipe.outline.empty_case.is_some() && self.is_case_key(key);
        let mut keys = self.keys.iter().filter(|_| self.keys.len() > 1);
        keys.find(|key| names_data(key) && !is_searched(key) && !is_ablated(key))
    }

    /// A table for each data set. Without data sets it is one table like this one.
    pub fn by_data_set(&self) -> Vec<(String, Self)> {
        let key = Vec::from_iter(self.data_key().cloned());
        let part = |(params, mut rows): (_, Vec<&Row>)| {
            rows.sort_by_key(|row| row.rank);
            let mut table = self.without_rows();
            table.keys.extend(self.keys.iter().filter(|own| !key.contains(own)).cloned());
            table.rows.extend(rows.into_iter().map(|row| Row { rank: None, ..row.clone() }));
            table.rows.iter_mut().for_each(|row| row.params.retain(|own, _| !key.contains(own)));
            table.put_in_order();
            (assignments(&params), table)
        };
        self.groups(&key).into_iter().map(part).collect()
    }

    /// `None` if no row has a rank. With data sets, it is `better` only if one point wins on each.
    pub fn judge(&self) -> Option<Verdict> {
        if self.data_key().is_none() {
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

    /// Gives each row the field in which it can be the best: its search, or else its data set.
    pub(crate) fn assign_fields(&mut self) {
        let key = self.data_key().cloned();
        for row in &mut self.rows {
            let data =
                key.iter().filter_map(|key| Some((key.clone(), row.params.get(key)?.clone())));
            let of_data = key.is_some().then(|| PointKey::of(&[&data.collect()]));
            row.field = row.searched.map(|own| own.search).or(of_data);
        }
    }
}

/// Whether a parameter of this name says which data a run is on.
pub fn names_data(key: &str) -> bool {
    let is_in = |list: &str, word: &&str| list.split(' ').any(|own| own.eq_ignore_ascii_case(word));
    let mut words = key
        .rsplit(|c| c == ':' || NAME_JOINERS.contains(&c))
        .skip_while(|word| is_in(NAMING_WORDS, word));
    // `num_env` is a count, and `extra_data` an ingredient.
    let stands_first = |word: &str| {
        key.rsplit(['.', ':', '/'])
            .any(|part| part.to_lowercase().starts_with(&word.to_lowercase()))
    };
    words.next().is_some_and(|word| is_in(DATA_WORDS, &word) && stands_first(word))
}

#[test]
fn a_data_set_is_told_by_its_name() {
    for key in ["dataset", "env-id", "data.name", "task_name", "args.Dataset", "train.py:fold"] {
        assert!(names_data(key), "{key}");
    }
    for key in ["data_aug", "num_env", "extra_data", "data.batch_size", "name", "task_weight"] {
        assert!(!names_data(key), "{key}");
    }
}
