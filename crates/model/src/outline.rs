//! What tables need to know of an experiment as its file has it.

use serde::{Deserialize, Serialize};

use crate::value::{Key, Params, Value};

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
}
