//! Changing the keys of tensors in a pickle, and no other byte of its meaning.

use std::collections::{HashMap, HashSet};

use super::opcodes;
use super::pickle::{Object, Pickle, Value};
use super::tensors::rebuilder;
use crate::checkpoint::names;
use crate::checkpoint::names::Prefixes;
use crate::error::Fault;

/// Spelling out shared strings can make a pickle grow, and a crafted one without bound.
const MOST_GROWTH: usize = 256 << 20;

/// New texts, by the number of their mention.
type Renamed = HashMap<usize, String>;

/// The new pickle, and how many keys it changes.
pub fn rename(pickle: &Pickle, prefixes: &Prefixes) -> Result<(Vec<u8>, usize), Fault> {
    let spelt_out: usize = pickle.mentions.iter().map(|mention| mention.text.len()).sum();
    if spelt_out > pickle.bytes.len() + MOST_GROWTH {
        return Err(Fault::new(
            "its strings repeat past the limit of 256 MiB",
            "save less with it",
        ));
    }
    let mut renamed = Renamed::new();
    let mut changed = 0;
    let mut states = HashSet::new();
    for object in &pickle.objects {
        let before = renamed.len();
        rename_keys(pickle, object, prefixes, &mut renamed)?;
        changed += renamed.len() - before;
        if let Value::Object(state) = object.state
            && renamed.len() > before
            && states.insert(state)
        {
            rename_modules(pickle, object, prefixes, &mut renamed);
        }
    }
    Ok((splice(pickle, &renamed), changed))
}

fn rename_keys(
    pickle: &Pickle,
    object: &Object,
    prefixes: &Prefixes,
    renamed: &mut Renamed,
) -> Result<(), Fault> {
    let mut names = Vec::new();
    for &[key, value] in &object.entries {
        let (Value::Text(mention), Some(old)) = (key, pickle.text(key)) else { continue };
        let is_state = rebuilder(pickle, value).is_some() || names_other_state(old);
        let new = if is_state { prefixes.strip(old) } else { old.to_owned() };
        if new != old {
            renamed.insert(mention, new.clone());
        }
        names.push((old, new));
    }
    names::check_distinct(names)
}

/// The two ways in which a module puts more than tensors among its state.
fn names_other_state(key: &str) -> bool {
    key.ends_with("._extra_state") || key.contains("._packed_params")
}

/// A state dictionary keeps each module's version in `_metadata`, by the module's name. A wrapper's
/// comes before that of the module inside, which so takes its place.
fn rename_modules(pickle: &Pickle, object: &Object, prefixes: &Prefixes, renamed: &mut Renamed) {
    let mut attributes = pickle.entries(object.state).iter();
    let Some(&[_, versions]) = attributes.find(|[name, _]| pickle.text(*name) == Some("_metadata"))
    else {
        return;
    };
    for &[key, _] in pickle.entries(versions) {
        if let (Value::Text(mention), Some(old)) = (key, pickle.text(key)) {
            renamed.insert(mention, prefixes.strip_module(old));
        }
    }
}

/// A key may be the very string that is a value elsewhere. So every mention of a string that changes
/// anywhere is spelt out, and the memo's numbering stays as it was.
fn splice(pickle: &Pickle, renamed: &Renamed) -> Vec<u8> {
    let touched: HashSet<_> =
        renamed.keys().map(|&number| pickle.mentions[number].original).collect();
    let mentions = pickle.mentions.iter().enumerate();
    let mentions = mentions.filter(|(_, mention)| touched.contains(&mention.original));
    let spelt = mentions.map(|(number, mention)| {
        let text = renamed.get(&number).map_or(mention.text, String::as_bytes);
        (&mention.span, opcodes::text(text))
    });
    // Frames are optional, and their lengths would be wrong.
    let mut edits: Vec<_> =
        pickle.frames.iter().map(|span| (span, Vec::new())).chain(spelt).collect();
    edits.sort_by_key(|(span, _)| span.start);

    let mut bytes = Vec::with_capacity(pickle.bytes.len());
    let mut done = 0;
    for (span, replacement) in edits {
        bytes.extend_from_slice(&pickle.bytes[done..span.start]);
        bytes.extend(replacement);
        done = span.end;
    }
    bytes.extend_from_slice(&pickle.bytes[done..]);
    bytes
}
