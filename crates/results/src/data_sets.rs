//! Points on different data sets are no rivals: the easiest set would always win.

use std::collections::HashMap;

use stoker_model::{CODE, Key, Value};

use crate::caveat::assignments;
use crate::point::PointKey;
use crate::row::Row;
use crate::table::Results;
use crate::verdict::{Finding, Verdict};

impl Results {
    /// The parameters that say which data a point is on. If nothing else varies, the data is what is compared.
    pub fn data_keys(&self) -> Vec<Key> {
        // A parameter that a search chooses is a setting, whatever its name.
        let is_searched = |key: &Key| {
            let mut values = HashMap::new();
            let mut searched =
                self.rows.iter().filter_map(|row| Some((row.searched?, row.params.get(key))));
            searched.any(|(own, value)| *values.entry(own.search).or_insert(value) != value)
        };
        let keys = self.keys.iter().filter(|_| self.keys.len() > 1);
        keys.filter(|key| self.recipe.outline.is_data_key(key) && !is_searched(key))
            .cloned()
            .collect()
    }

    /// A table for each data set. Without data sets it is one table like this one.
    pub fn by_data_set(&self) -> Vec<(String, Self)> {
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

    /// Gives each row the field in which it can be the best: its search, or else its data set.
    pub(crate) fn assign_fields(&mut self) {
        let keys = self.data_keys();
        for row in &mut self.rows {
            let data =
                keys.iter().filter_map(|key| Some((key.clone(), row.params.get(key)?.clone())));
            let of_data = (!keys.is_empty()).then(|| PointKey::of(&[&data.collect()]));
            row.field = row.searched.map(|own| own.search).or(of_data);
        }
    }
}
