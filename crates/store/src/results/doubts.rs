//! Reasons to doubt a row of results, and failures that no longer matter.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use stoker_model::{
    Goal, Key, MetricSpec, MetricValues, Problem, Reason, Run, RunId, State, StopCause, StoredRun,
    Value, count, is_counter,
};

use super::table::Row;

/// A note, if runs of one row took a metric from files that differ by more than their digits.
pub fn mixed_files(runs: &[&StoredRun]) -> Option<String> {
    let mut firsts: BTreeMap<&String, &String> = BTreeMap::new();
    let words = |file: &str| file.replace(|c: char| c.is_ascii_digit(), "");
    let mut origins =
        runs.iter().filter_map(|stored| stored.status.metrics()).flat_map(|summary| &summary.files);
    origins.find_map(|(name, file)| {
        let first = *firsts.entry(name).or_insert(file);
        (words(first) != words(file))
            .then(|| format!("one row's `{name}` comes from both {first} and {file}"))
    })
}

fn is_timing(name: &str) -> bool {
    const WORDS: &str = "duration elapsed fps runtime sec second seconds secs speed sps throughput \
                         time timestamp walltime";
    let is_word = |word: &str| WORDS.split(' ').any(|own| own.eq_ignore_ascii_case(word));
    name.split(|c: char| !c.is_alphabetic()).any(is_word)
}

/// How many of the rows have seeds that all gave exactly the same numbers. Where seeds matter in
/// other rows, one number is not enough: accuracies often tie.
pub fn rows_of_equal_seeds<'a>(rows: impl Iterator<Item = &'a [&'a StoredRun]>) -> usize {
    let equal = Vec::from_iter(rows.filter_map(equal_numbers));
    let least = if equal.contains(&0) { 2 } else { 1 };
    equal.into_iter().filter(|numbers| *numbers >= least).count()
}

/// Of a row with several seeds: how many numbers it has if they all agree, and else 0.
fn equal_numbers(runs: &[&StoredRun]) -> Option<usize> {
    let succeeded = || runs.iter().filter(|stored| stored.status.state() == State::Succeeded);
    let results = |values: &MetricValues| -> BTreeMap<String, u64> {
        let kept = values.iter().filter(|(name, value)| value.0.is_finite() && !is_timing(name));
        kept.map(|(name, value)| (name.to_string(), value.0.to_bits())).collect()
    };
    if runs.len() < 2 || succeeded().map(|stored| stored.run.seed).collect::<HashSet<_>>().len() < 2
    {
        return None;
    }
    let mut all = succeeded()
        .map(|stored| stored.status.metrics().map(|own| results(&own.values)).unwrap_or_default());
    all.next().map(|first| if all.all(|other| other == first) { first.len() } else { 0 })
}

/// A warning, if rows that differ only in one parameter always have exactly the same numbers.
pub fn ignored_parameter(experiment: &str, keys: &[Key], rows: &[Row]) -> Option<Problem> {
    let numbers = |row: &Row| {
        let results = row.metrics.iter().filter(|(name, _)| !is_timing(name) && !is_counter(name));
        let results = results.filter(|(_, own)| own.statistic.mean.0.is_finite());
        let mut hasher = DefaultHasher::new();
        let hashed =
            results.inspect(|(name, own)| (name, own.statistic.mean.0.to_bits()).hash(&mut hasher));
        (hashed.count() > 0).then(|| hasher.finish())
    };
    let measured = Vec::from_iter(rows.iter().filter_map(|row| Some((row, numbers(row)?))));
    if HashSet::<_>::from_iter(measured.iter().map(|(_, own)| own)).len() == measured.len() {
        return None;
    }
    let is_ignored = |key: &&Key| {
        let mut firsts = HashMap::new();
        let all_agree = measured.iter().all(|(row, numbers)| {
            let mut others = row.params.clone();
            others.shift_remove(*key);
            *firsts.entry(Value::canonical_map(&others)).or_insert(numbers) == numbers
        });
        all_agree && firsts.len() < measured.len()
    };
    let key = keys.iter().filter(|key| !key.starts_with('(')).find(is_ignored)?;
    let hint = if rows.iter().any(|row| row.params.get(key) == Some(&Value::Bool(false))) {
        "in the usual style `false` adds no flag, which leaves a default of true; `stoker plan` shows the commands"
    } else {
        "the trainer may ignore it, or a configuration file may override it"
    };
    let message =
        format!("in `{experiment}`, every value of `{key}` gave exactly the same numbers");
    Some(Problem::new(message, hint))
}

/// `equal_rows` of the experiment's `rows` have [equal seeds](rows_of_equal_seeds).
pub fn warnings(
    experiment: &str,
    runs: &[&StoredRun],
    equal_rows: usize,
    rows: usize,
) -> Vec<Problem> {
    let mut warnings = Vec::new();
    if equal_rows > 0 {
        let part = if equal_rows == rows {
            String::new()
        } else {
            format!("{equal_rows} of the {rows} rows of ")
        };
        warnings.push(Problem::new(
            format!("in {part}`{experiment}`, all seeds gave exactly the same numbers"),
            "the trainer probably ignores its seed: `seed_as` names the parameter that it reads, if it has one",
        ));
    }
    warnings.extend(shared_place(experiment, runs));
    warnings.extend(mixed_reductions(experiment, runs));
    let changed = runs
        .iter()
        .filter(|own| own.status.outcome().is_some_and(|outcome| outcome.has_changed_input));
    if let Some(first) = changed.clone().next() {
        warnings.push(Problem::new(
            format!(
                "an input changed under {} of `{experiment}`, such as {}",
                count(changed.count(), "run"),
                first.run.id
            ),
            "those numbers may come from either content; `stoker rerun` does the runs again",
        ));
    }
    for StoredRun { run, status, .. } in runs
        .iter()
        .filter(|own| own.status.outcome().is_some_and(|outcome| outcome.has_overwritten))
    {
        warnings.push(Problem::new(
            format!("run {} was frozen, and wrote over a file that had changed since", run.id),
            format!(
                "the newer version is in the store, in attempts/{}.{}/overwritten",
                run.id,
                status.latest()
            ),
        ));
    }
    warnings
}

/// A warning, if the table lacks its best runs since those were stopped. `best` is the goal, with the
/// best row's value so that lower is better.
pub fn of_stopped(
    experiment: &str,
    runs: &[&StoredRun],
    best: Option<(&Goal, f64)>,
) -> Option<Problem> {
    let stopped =
        Vec::from_iter(runs.iter().filter_map(|own| Some((own, own.status.early_stop()?))));
    let may_give_result = |own: &&StoredRun| {
        matches!(own.status.state(), State::Queued | State::Running | State::Succeeded)
    };
    if !stopped.is_empty() && !runs.iter().any(may_give_result) {
        let hint = format!(
            "`stoker ls {experiment}` says why; `stoker rerun {experiment} --state stopped` lets them finish"
        );
        return Some(Problem::new(format!("no run of `{experiment}` has reached its end"), hint));
    }
    let (goal, best) = best?;
    let levelled = stopped
        .into_iter()
        .filter(|(own, stop)| matches!(stop.cause, StopCause::Met(_)) && !own.has_diverged());
    let ranked = levelled.filter_map(|(own, _)| {
        let value = own.status.metrics()?.value(&goal.metric)?.0;
        Some((goal.orient(value), value, own.run.id))
    });
    let (_, value, id) =
        ranked.filter(|(rank, ..)| *rank < best).min_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(Problem::new(
        format!(
            "run {id} of `{experiment}` met `stop_if` with {} {}, which beats every full run",
            goal.metric, value as f32
        ),
        format!("stopped runs are in no table or ranking; `stoker rerun {id}` lets it finish"),
    ))
}

/// A warning, if several runs have written to one folder of logs, or one checkpoint.
fn shared_place(experiment: &str, runs: &[&StoredRun]) -> Option<Problem> {
    let mut writers: BTreeMap<&Path, Vec<RunId>> = BTreeMap::new();
    for StoredRun { run, status, .. } in runs {
        for places in status.metrics().and_then(|summary| summary.places.as_ref()).iter() {
            let logs = places.logs.iter().filter(|folder| !is_named_by_time(folder));
            logs.chain(&places.checkpoints)
                .for_each(|path| writers.entry(path).or_default().push(run.id));
        }
    }
    let (path, ids) = writers.into_iter().find(|(_, ids)| ids.len() > 1)?;
    Some(Problem::new(
        format!(
            "{} of `{experiment}`, such as {} and {}, wrote to {}",
            count(ids.len(), "run"),
            ids[0],
            ids[1],
            path.display()
        ),
        "one may have replaced or loaded another's files: give the trainer `{run_dir}` as its output folder",
    ))
}

/// TensorBoard's default, `runs/Dec28_07-49-19_HOST`, or a name that ends in the Unix time. Runs that start in the same second share it, and
/// keep nothing there but their own event files.
fn is_named_by_time(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let shape = name.chars().skip(3).map(|c| if c.is_ascii_digit() { '0' } else { c });
    shape.take(12).eq("00_00-00-00_".chars())
        || name.chars().rev().take_while(char::is_ascii_digit).count() == 10
}

fn mixed_reductions(experiment: &str, runs: &[&StoredRun]) -> Option<Problem> {
    let mut specs = runs.iter().map(|stored| &stored.run.recipe.metrics);
    let first = specs.next()?;
    let differs = |spec: &MetricSpec| {
        spec != first
            && spec
                .names()
                .chain(first.names())
                .any(|name| spec.reduction(name) != first.reduction(name))
    };
    specs.any(differs).then(|| {
        Problem::new(
            format!("the runs of `{experiment}` differ in `select` or `reduce`, so a metric may have two columns"),
            "run the sweep once with all its values: finished runs are read anew, not repeated",
        )
    })
}

/// Leaves out each run that ended badly, if a later launch has made one with the same parameters and
/// seed that succeeded. That is what mending a command or its `env` leaves behind.
/// The evaluations of checkpoints that no longer exist, or of runs that were stopped early, go too.
pub fn leave_out_mended(runs: &mut Vec<&StoredRun>) {
    let has_ended_badly =
        |stored: &StoredRun| stored.status.state().has_ended() && !stored.status.is_done();
    let never_to_run = [Reason::ParentReplaced, Reason::Parent(State::Stopped)];
    runs.retain(|own| own.status.reason().is_none_or(|reason| !never_to_run.contains(reason)));
    let task = |run: &Run| {
        let mut params = run.all_params().into_owned();
        params.retain(|key, _| !run.is_incidental(key));
        (blake3::hash(Value::canonical_map(&params).as_bytes()), run.seed)
    };
    let Some(first) =
        runs.iter().filter(|own| has_ended_badly(own)).map(|own| own.status.queued_by()).min()
    else {
        return;
    };
    let later = runs
        .iter()
        .filter(|own| own.status.state() == State::Succeeded && own.status.queued_by() > first);
    let successes: HashMap<_, _> =
        later.map(|own| (task(&own.run), (own.key, own.status.queued_by()))).collect();
    runs.retain(|own| {
        let is_later = |&(key, launch): &(_, _)| key > own.key && launch > own.status.queued_by();
        !(has_ended_badly(own) && successes.get(&task(&own.run)).is_some_and(is_later))
    });
}
