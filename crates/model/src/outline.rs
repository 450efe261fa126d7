//! What tables need to know of an experiment as its file has it.

use serde::{Deserialize, Serialize};

use crate::metric_name::NAME_JOINERS;
use crate::text::is_among;
use crate::value::{Key, Params, Value};

const DATA_WORDS: &str = "dataset data task env environment game benchmark corpus fold";
/// As in `dataset_name`. With any other last word, as in `data_aug`, it is a setting.
const NAMING_WORDS: &str = "name id str path file dir root set";

/// Stored as JSON: new fields need a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Outline {
    /// Each case, with the values of `params` for the keys that only other cases have.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cases: Vec<Params>,
    /// The position of the case that changes nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub empty_case: Option<usize>,
    /// The values of its grid that are no numbers, and so have only the order of the file.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub listed: Vec<(Key, Vec<Value>)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    /// Its runs are the best points of the experiment before, with new seeds.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_repeat: bool,
    /// The parameters whose values its `top` has chosen.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub chosen: Vec<Key>,
}

impl Outline {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether a parameter that varies says which data a run is on. In an ablation, data is one more ingredient.
    pub fn is_data_key(&self, key: &str) -> bool {
        let is_ablated =
            || self.empty_case.is_some() && self.cases.iter().any(|case| case.contains_key(key));
        names_data(key) && !is_ablated()
    }
}

fn names_data(key: &str) -> bool {
    let key = key.to_lowercase();
    let mut words = key
        .rsplit(|c| c == ':' || NAME_JOINERS.contains(&c))
        .skip_while(|word| is_among(word, NAMING_WORDS));
    // `num_env` is a count, and `extra_data` an ingredient.
    let stands_first = |word| key.split(['.', ':', '/']).any(|part| part.starts_with(word));
    words.next().is_some_and(|word| is_among(word, DATA_WORDS) && stands_first(word))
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
