//! The order in which an experiment's file has its points.

use std::collections::HashMap;

use stoker_model::{Key, Outline, Params, Value};

use crate::row::Row;

/// Gives each row its place, and marks those of the base case. `params` are each row's, in full.
pub(crate) fn place_rows(rows: &mut [Row], params: &[&Params], keys: &[Key], outline: &Outline) {
    let case_keys = case_keys(outline);
    let spelling = |params: &Params| {
        Vec::from_iter(case_keys.iter().map(|key| params.get(key).map(Value::canonical)))
    };
    let cases = HashMap::<_, _>::from_iter(outline.cases.iter().map(spelling).zip(0..));
    let position = |key: &Key, value: &Value| {
        let (_, listed) = outline.listed.iter().find(|(own, _)| own == key)?;
        Some(listed.iter().position(|own| own == value).unwrap_or(listed.len()) as f64)
    };
    let places = Vec::from_iter(params.iter().map(|params| {
        let place = |key: &Key| {
            params.get(key).and_then(|own| position(key, own).or(own.as_f64())).unwrap_or(0.0)
        };
        let case = cases.get(&spelling(params)).copied().unwrap_or(cases.len());
        (case, Vec::from_iter(keys.iter().map(place)))
    }));
    let mut order = Vec::from_iter(0..rows.len());
    order.sort_by(|&a, &b| {
        let ((case, own), (other_case, others)) = (&places[a], &places[b]);
        let values = own.iter().zip(others).map(|(own, other)| own.total_cmp(other));
        values.fold(case.cmp(other_case), std::cmp::Ordering::then)
    });
    for (place, at) in order.into_iter().enumerate() {
        rows[at].place = place;
        rows[at].is_base_case = places[at].0 == outline.empty_case.unwrap_or(0);
    }
}

fn case_keys(outline: &Outline) -> Vec<Key> {
    let keys = outline.cases.iter().flat_map(Params::keys).cloned();
    indexmap::IndexSet::<Key>::from_iter(keys).into_iter().collect()
}
