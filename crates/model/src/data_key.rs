//! The parameters that say which data a run is on. No result may choose among their values.

use crate::metric_name::NAME_JOINERS;
use crate::text::is_among;
use crate::value::Value;

/// The key by which a user asks for the seeds of a point apart.
pub const SEED: &str = "seed";

const SETS: &str = "dataset data task env environment game benchmark corpus";
const FOLDS: &str = "fold kfold split";
/// As in `dataset_name`. With any other last word, as in `data_aug`, it is a setting.
const NAMING_WORDS: &str = "name id idx index str path file dir root set";
/// As in `test_data`. After any other word, as in `extra_data` or `min_samples_split`, it is a setting.
const USES: &str = "eval test val valid dev target downstream cv data";
/// The well-known collections of tasks, as in `glue_task`.
const SUITES: &str =
    "glue superglue gym gymnasium atari mujoco dmc d4rl procgen minigrid metaworld";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DataKey {
    /// Each of its values has its own best setting.
    Set,
    /// Its values are repeats of one task, and share the setting with the best mean.
    Fold,
}

impl DataKey {
    pub fn of(key: &str) -> Option<Self> {
        if key == SEED {
            return None;
        }
        let key = key.to_lowercase();
        let is_naming = |word: &&str| is_among(word, NAMING_WORDS);
        let part = key.rsplit(['.', ':', '/']).find(|part| !is_naming(part))?;
        let mut words = part.rsplit(NAME_JOINERS).skip_while(is_naming);
        let (last, before) = (words.next()?, words.next());
        match last {
            SEED => Some(Self::Fold),
            _ if before.is_some_and(|word| !is_among(word, USES) && !is_among(word, SUITES)) => {
                None
            }
            _ if is_among(last, FOLDS) => Some(Self::Fold),
            _ => is_among(last, SETS).then_some(Self::Set),
        }
    }

    /// Splits such as `val` and `test`, or 0.1 and 0.2, are no repeats of each other.
    pub fn is_fold(key: &str, value: &Value) -> bool {
        value.as_i64().is_some() && Self::of(key) == Some(Self::Fold)
    }
}

#[test]
fn data_is_told_by_its_name() {
    for (keys, kind) in [
        (
            "dataset env-id data.name task_name args.Dataset eval_dataset glue_task",
            Some(DataKey::Set),
        ),
        ("train.py:fold fold_idx cv_fold data.split data_seed", Some(DataKey::Fold)),
        ("data_aug num_env extra_data data.batch_size name task_weight", None),
        ("n_fold split_ratio min_samples_split seed", None),
    ] {
        keys.split(' ').for_each(|key| assert_eq!(DataKey::of(key), kind, "{key}"));
    }
}
