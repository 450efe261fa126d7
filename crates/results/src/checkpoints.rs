//! Telling the checkpoints of one training from the trainings of several seeds.
//!
//! A checkpoint's path differs between seeds, so it is no part of a point at first. But where one
//! seed has several checkpoints, each of them is a point of its own.

use std::collections::{BTreeSet, HashMap};

use indexmap::{IndexMap, IndexSet};
use stoker_model::{Key, Run, StoredRun, Value};

use crate::point::{Point, Seed};

pub type Group<'a> = (Point, Vec<&'a StoredRun>);

/// Splits the runs of a point until no seed has two checkpoints in one group.
pub fn split_by_checkpoint((point, runs): Group) -> Vec<Group> {
    let has_paths = |run: &Run| {
        !run.recipe.incidental.is_empty() || run.parent.is_some() || run.inputs.is_some()
    };
    if runs.len() < 2 || !runs.iter().any(|stored| has_paths(&stored.run)) {
        return vec![(point, runs)];
    }
    let paths = Vec::from_iter(runs.iter().map(|stored| paths_of(&stored.run)));
    for key in IndexSet::<&Key>::from_iter(paths.iter().flat_map(IndexMap::keys)) {
        let path = |at: usize| paths[at].get(key).map_or("", String::as_str);
        let mut by_seed: HashMap<Option<Seed>, (Option<u64>, BTreeSet<&str>)> = HashMap::new();
        for (at, StoredRun { run, .. }) in runs.iter().enumerate() {
            by_seed.entry(Seed::of(run)).or_insert((run.seed, BTreeSet::new())).1.insert(path(at));
        }
        if by_seed.values().all(|(_, paths)| paths.len() == 1) {
            continue;
        }
        let depth = by_seed.values().map(|(_, paths)| telling_depth(paths)).max().unwrap_or(1);
        let names: HashMap<_, _> = by_seed
            .iter()
            .map(|(seed, (number, paths))| (seed, names(paths, depth, *number)))
            .collect();
        let mut groups: IndexMap<&str, Vec<&StoredRun>> = IndexMap::new();
        for (at, &stored) in runs.iter().enumerate() {
            groups.entry(&names[&Seed::of(&stored.run)][path(at)]).or_default().push(stored);
        }
        let named = groups.into_iter().map(|(name, runs)| {
            let mut point = point.clone();
            point.params.insert(key.clone(), Value::Text(name.into()));
            (point, runs)
        });
        return named.flat_map(split_by_checkpoint).collect();
    }
    vec![(point, runs)]
}

/// What a point leaves out of a run: its incidental parameters, and the names of its inputs.
fn paths_of(run: &Run) -> IndexMap<Key, String> {
    let all = run.all_params();
    let incidental = all.iter().filter(|(key, _)| run.is_incidental(key));
    let mut patterns =
        Vec::from_iter(run.inputs.iter().flat_map(|all| all.iter()).map(|input| &*input.pattern));
    patterns.sort_unstable();
    let inputs = ("(files)".into(), patterns.join(" "));
    incidental.map(|(key, value)| (key.clone(), value.to_string())).chain([inputs]).collect()
}

fn tail(path: &str, depth: usize) -> &str {
    path.rmatch_indices('/').nth(depth - 1).map_or(path, |(at, _)| &path[at + 1..])
}

/// How many parts, from the end, it takes to tell these paths apart.
fn telling_depth(paths: &BTreeSet<&str>) -> usize {
    let tails = |depth| BTreeSet::from_iter(paths.iter().map(|path| tail(path, depth)));
    (1..).find(|&depth| tails(depth).len() == paths.len()).expect("the whole paths differ")
}

/// A name for each path of one seed, which the same checkpoint of another seed has too.
fn names<'a>(
    paths: &BTreeSet<&'a str>,
    depth: usize,
    seed: Option<u64>,
) -> HashMap<&'a str, String> {
    let pieces = |path: &&'a str| {
        let bytes = tail(path, depth).as_bytes();
        let runs = bytes.chunk_by(|one, next| one.is_ascii_digit() == next.is_ascii_digit());
        Vec::from_iter(runs.map(String::from_utf8_lossy))
    };
    let all = Vec::from_iter(paths.iter().map(pieces));
    // In `seed1-epoch1.pt`, only the number that all the seed's checkpoints have is the seed.
    let seed = seed.filter(|_| paths.len() > 1).map(|seed| seed.to_string());
    let is_seed =
        |at: usize| all.iter().all(|own| own.get(at).map(|own| &**own) == seed.as_deref());
    let at = (0..all[0].len()).find(|&at| is_seed(at));
    let name = |mut pieces: Vec<_>| {
        at.into_iter().for_each(|at| pieces[at] = "{seed}".into());
        pieces.concat()
    };
    paths.iter().copied().zip(all.into_iter().map(name)).collect()
}
