//! Cross-validation: all folds share the setting that has the best mean over them. The best setting
//! of each fold by itself would have that fold's luck.

use std::collections::{HashMap, HashSet};

use stoker_model::{DataKey, Key};

use crate::point::PointKey;
use crate::row::Row;
use crate::statistics::Statistic;
use crate::table::Results;

impl Results {
    /// Empty for a search, which tries other settings on each fold.
    pub(crate) fn fold_keys(&self) -> Vec<Key> {
        let has_search = self.rows.iter().any(|row| row.searched.is_some());
        // Splits with names, such as `val` and `test`, are no repeats.
        let is_numbered = |key: &Key| {
            self.rows.iter().filter_map(|row| row.params.get(key)).all(|own| own.as_f64().is_some())
        };
        let is_fold = |key: &&Key| DataKey::of(key) == Some(DataKey::Fold) && is_numbered(key);
        self.keys.iter().filter(is_fold).filter(|_| !has_search).cloned().collect()
    }

    /// Gives the `ranked` rows their setting's mean, if that setting has a rank on every fold.
    pub(crate) fn average_over_folds(&mut self, ranked: &[usize], mean: impl Fn(&Row) -> f64) {
        self.rows.iter_mut().for_each(|row| row.mean_over_folds = None);
        let folds = self.fold_keys();
        if folds.is_empty() {
            return;
        }
        let unless_fold =
            |keys: &[Key]| Vec::from_iter(keys.iter().filter(|key| !folds.contains(key)).cloned());
        let (setting_keys, set_keys) = (unless_fold(&self.keys), unless_fold(&self.data_keys()));
        let part = |at: usize, keys: &[Key]| PointKey::of(&[&self.rows[at].values_of(keys)]);
        let mut folds_of_set = HashMap::<_, HashSet<_>>::new();
        let mut settings = HashMap::<_, Vec<usize>>::new();
        for &at in ranked {
            folds_of_set.entry(part(at, &set_keys)).or_default().insert(part(at, &folds));
            settings.entry(part(at, &setting_keys)).or_default().push(at);
        }
        settings.retain(|_, rows| rows.len() == folds_of_set[&part(rows[0], &set_keys)].len());
        for rows in settings.into_values() {
            let over_folds = Statistic::of(rows.iter().map(|&at| mean(&self.rows[at]))).mean.0;
            rows.into_iter().for_each(|at| self.rows[at].mean_over_folds = Some(over_folds));
        }
    }
}

/// Puts first the rows whose setting has the best mean. Without folds it changes nothing.
pub(crate) fn sort_by_folds<'a>(order: &mut [usize], row: impl Fn(usize) -> &'a Row) {
    let score = |at: usize| row(at).mean_over_folds.unwrap_or(f64::INFINITY);
    order.sort_by(|&a, &b| score(a).total_cmp(&score(b)));
}
