//! Cross-validation: all folds share the setting that has the best mean over them. The best setting
//! of each fold by itself would have that fold's luck.

use indexmap::IndexMap;
use stoker_model::{DataKey, Key};

use crate::point::PointKey;
use crate::ranking::{Standing, rank};
use crate::row::{NoRank, Row};
use crate::table::Results;

impl Results {
    /// Empty for a search, which tries other settings on each fold.
    pub(crate) fn fold_keys(&self) -> Vec<Key> {
        let is_fold = |key: &&Key| {
            let mut values = self.rows.iter().filter_map(|row| row.params.get(*key));
            values.all(|value| DataKey::is_fold(key, value))
        };
        let has_search = self.rows.iter().any(|row| row.searched.is_some());
        self.keys.iter().filter(|_| !has_search).filter(is_fold).cloned().collect()
    }

    /// Like [`rank`], for the `standings` of its rows. To a setting, each fold is further seeds.
    pub(crate) fn rank_over_folds(&self, standings: &[Standing], folds: &[Key]) -> Vec<usize> {
        let part = |row: &Row, keys: &[Key]| PointKey::of(&[&row.values_of(keys)]);
        let data = self.data_keys();
        // Such as the file that each fold validates on.
        let follows_data = |key: &Key| !self.varies_within(key, |row| Some(part(row, &data)));
        let set_keys = Vec::from_iter(data.iter().filter(|key| !folds.contains(key)).cloned());
        let own_keys = self.keys.iter().filter(|key| !follows_data(key));
        let setting_keys = Vec::from_iter(own_keys.chain(&set_keys).cloned());

        let mut settings = IndexMap::<_, Vec<usize>>::new();
        for (at, row) in self.rows.iter().enumerate() {
            if matches!(row.no_rank, None | Some(NoRank::LostSeeds)) {
                settings.entry(part(row, &setting_keys)).or_default().push(at);
            }
        }
        let pooled = settings.values().map(|rows| {
            let parts = rows.iter().map(|&at| (part(&self.rows[at], folds), &standings[at]));
            Standing::over_folds(parts).on(Some(part(&self.rows[rows[0]], &set_keys)))
        });
        let order = rank(&Vec::from_iter(pooled)).into_iter();
        order
            .flat_map(|at| &settings[at])
            .copied()
            .filter(|&at| standings[at].mean().is_some())
            .collect()
    }
}
