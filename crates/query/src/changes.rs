//! What two compared versions differ in, and what they share although they might not.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use similar::TextDiff;
use stoker_backend::Result;
use stoker_host::modified_ms;
use stoker_model::{RunKey, StoredRun, WORKING, count, listed};
use stoker_results::Caveat;
use stoker_snapshot::{Archive, Entry, Snapshot, is_code};
use stoker_store::Store;
use stoker_version::Versions;

/// `model.py, 2 lines`. Only the files that one of the runs has read count.
pub fn changes_between(store: &Store, runs: [RunKey; 2]) -> Result<Option<String>> {
    let (layout, mut versions) = (store.layout(), Versions::new(store));
    let archive = Archive::at(layout.code_dir());
    let home = layout.root().parent().unwrap_or(layout.root());
    let mut sides = Vec::new();
    for stored in store.runs_with_keys(&runs)? {
        let stored = stored.standing();
        let version = versions.of(stored.key, &stored.run, &stored.status)?;
        let Some((version, code)) = version.zip(store.code(stored.key, &stored.status)?) else {
            return Ok(None);
        };
        let Some(Ok(snapshot)) = code.snapshot.as_ref().map(|name| archive.read::<Snapshot>(name))
        else {
            return Ok(None);
        };
        // A version names files from the store's home, and a snapshot from the project's top.
        let root = code.root(&layout.cwd(&stored.run)).to_owned();
        let entries = version.0.keys().filter_map(|name| {
            let path = home.join(name);
            let entry =
                snapshot.files.get(path.strip_prefix(&root).ok().and_then(Path::to_str)?)?;
            Some((name.clone(), entry.clone()))
        });
        sides.push((HashMap::<String, Entry>::from_iter(entries), version, snapshot));
    }
    let [(one, first, _), (other, second, _)] = &sides[..] else { return Ok(None) };
    let mut names = BTreeSet::from_iter(first.differences(second));
    // A source that only one has read counts if the other does not even have it.
    for (own, theirs) in [(one, &sides[1].2), (other, &sides[0].2)] {
        let is_new =
            |entry: &Entry| theirs.files.values().all(|other| other.digest != entry.digest);
        let is_unshared = |name: &String| !(one.contains_key(name) && other.contains_key(name));
        names.extend(
            own.iter().filter(|(name, entry)| is_unshared(name) && is_new(entry)).map(|own| own.0),
        );
    }
    if names.is_empty() {
        let [mine, theirs] = [&sides[0].2, &sides[1].2];
        let only_one_has =
            mine.differences(theirs).into_iter().filter(|(_, own)| own.contains(&None));
        return Ok(Some(match listed(only_one_has.map(|(name, _)| name)) {
            none if none.is_empty() => "no file that the runs read differs".into(),
            files => format!("{files} added or deleted"),
        }));
    }
    let text = |entry: Option<&Entry>| {
        let content = entry.and_then(|entry| archive.content(entry).ok());
        content.and_then(|own| String::from_utf8(own).ok()).unwrap_or_default()
    };
    let lines = |name: &&String| {
        let [old, new] = [other, one].map(|side| text(side.get(*name)));
        // Git may keep other line ends than the working tree has.
        let [old, new] = [&old, &new].map(|text| Vec::from_iter(text.lines()));
        let diff = TextDiff::configure()
            .timeout(std::time::Duration::from_secs(1))
            .diff_slices(&old, &new);
        let changed = diff.ops().iter().filter(|step| step.tag() != similar::DiffTag::Equal);
        changed.map(|step| step.old_range().len().max(step.new_range().len())).sum::<usize>()
    };
    Ok(Some(match names.iter().map(lines).sum() {
        0 => listed(&names),
        lines => format!("{}, {}", listed(&names), count(lines, "line")),
    }))
}

/// A file that one version has read, and that a run of another has made for all. Had it made the file
/// itself, its number might be another.
pub fn borrowed_data(
    store: &Store,
    runs: &[&StoredRun],
    readers: [RunKey; 2],
) -> Result<Option<Caveat>> {
    let (layout, mut versions) = (store.layout(), Versions::new(store));
    let home = layout.root().parent().unwrap_or(layout.root());
    for reader in runs.iter().filter(|own| readers.contains(&own.key)) {
        let Some(read) = versions.of(reader.key, &reader.run, &reader.status)? else { continue };
        for name in read.0.keys().filter(|name| !is_code(name) && !name.ends_with(".pyc")) {
            let Ok(made) = home.join(name).metadata().map(|file| modified_ms(&file)) else {
                continue;
            };
            let was_running = |own: &StoredRun| {
                let span =
                    own.status.began_ms().zip(own.status.outcome().map(|outcome| outcome.ended_ms));
                span.is_some_and(|(began, ended)| (began..=ended).contains(&made))
            };
            let others =
                runs.iter().filter(|own| own.run.recipe.revision != reader.run.recipe.revision);
            for maker in others.filter(|own| was_running(own)) {
                // What a run has written is no part of its own version.
                let own = versions.of(maker.key, &maker.run, &maker.status)?;
                if own.is_some_and(|own| !own.0.contains_key(name)) {
                    let maker = maker.run.recipe.revision.as_deref().unwrap_or(WORKING).to_owned();
                    return Ok(Some(Caveat::BorrowedData { file: name.clone(), maker }));
                }
            }
        }
    }
    Ok(None)
}
