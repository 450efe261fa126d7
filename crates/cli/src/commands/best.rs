use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::process::ExitCode;

use serde::Serialize;
use stoker_model::{Goal, Number, Params, Problem, Run, RunId, RunKey, StoredRun, count};
use stoker_results::{Caveat, Figure, Finding, Measure, Results, Row, Scale, Verdict};
use stoker_store::Layout;

use crate::args::{SelectArgs, open_store};
use crate::failure::Result;
use crate::record::Recorder;
use crate::ui::{self, clean, overview, results};

const EXAMPLES: &str = "\
Examples:
  stoker best
  stoker best lr-search --goal 'min loss' --top 3
  stoker best lr-search --json | jq -r '.[0].members[0].dir'";

/// Print the best point of each experiment: its parameters, command and folders
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    select: SelectArgs,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// The public JSON of a run of the point that has finished.
#[derive(Serialize)]
struct Member {
    id: RunId,
    seed: Option<u64>,
    value: Number,
    argv: Vec<String>,
    cwd: PathBuf,
    dir: PathBuf,
    /// The other folders that hold what it wrote.
    outputs: Vec<PathBuf>,
}

impl Args {
    pub fn run(mut self) -> Result<ExitCode> {
        // The other points stay in the table, which tells what varies and how near the next is.
        let top = self.select.top.take().map_or(1, Into::into);
        let store = open_store()?;
        let runs = self.select.whole_points(&store)?;
        let mut all = self.select.tables(&store, &runs, &[])?;
        stoker_query::keep_rankable(&mut all)?;
        let by_key = runs.iter().map(|stored| (stored.key, stored)).collect();
        overview::of_tables(&store, &mut all)?;
        let (mut records, mut pages, mut refusals) = (Vec::new(), Vec::new(), Vec::new());
        for results in &mut all {
            let runs = results.rows.iter().map(Row::not_done).sum();
            results.caveats.extend((runs > 0).then_some(Caveat::NotDone { runs }));
            let unclear = results
                .verdict
                .iter()
                .filter(|own| own.finding != Finding::Better && own.rival.is_some());
            results.caveats.extend(unclear.map(|own| Caveat::UnclearLead { reason: own.reason() }));
            let rows = match results.best(top) {
                Ok(rows) => rows,
                Err(problem) => {
                    refusals.push(problem);
                    results::warn([&*results]);
                    continue;
                }
            };
            results::warn([&*results].into_iter().filter(|_| self.json));
            for row in rows {
                let members = members(results, row, &by_key, store.layout())?;
                pages.push(page(results, row, &members, &by_key[&row.members[0]].run));
                let mut record = results::record(results, row);
                record["goal"] = results.goal.as_ref().map(Goal::to_string).into();
                record["members"] = serde_json::json!(members);
                results::add_verdict(&mut record, verdict_of(results, row));
                records.push(record);
            }
        }
        let refusal = records.is_empty().then(|| refusals.pop());
        refusals.iter().for_each(ui::warn);
        if let Some(problem) = refusal {
            return Err(problem
                .unwrap_or_else(|| Problem::new("no run matches", "`stoker ls` lists the runs"))
                .into());
        }
        if self.json {
            ui::print_json(records)?
        } else {
            ui::print(pages.join("\n"))?
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The runs that a ranked row's value is the mean of, best first.
fn members(
    results: &Results,
    row: &Row,
    runs: &HashMap<RunKey, &StoredRun>,
    layout: &Layout,
) -> Result<Vec<Member>> {
    let (goal, measure) = goal_of(results, row);
    let mut members = Vec::new();
    for (key, value) in measure.values() {
        let stored @ StoredRun { run, status, .. } = runs[&key];
        let outputs =
            status.metrics().into_iter().flat_map(|summary| &summary.places).flat_map(|places| {
                let checkpoints = places.checkpoints.iter().filter_map(|file| file.parent());
                places.logs.iter().map(PathBuf::as_path).chain(checkpoints)
            });
        let sources = stoker_backend::metric_sources(layout, run, status);
        let (files, end) = (sources.layer.files(), sources.layer.end());
        if let Some(file) =
            files.iter().find(|file| end.is_some() && file.metadata.modified().ok() > end)
        {
            let message = format!(
                "{} has been written over since run {} made it",
                file.kept.display(),
                run.id
            );
            ui::warn_that(message, format!("`stoker rerun {}` makes it again", run.id));
        }
        let kept = files.into_iter().filter_map(|file| Some(file.kept.parent()?.to_owned()));
        let located = outputs.filter_map(|path| sources.locate(path).canonicalize().ok());
        let mut outputs = Vec::from_iter(BTreeSet::from_iter(located.chain(kept)));
        let all = outputs.clone();
        outputs.retain(|own| !all.iter().any(|other| other != own && own.starts_with(other)));
        members.push(Member {
            id: run.id,
            seed: run.seed,
            value: Number(value),
            argv: ui::masked_invocation(run, &Recorder::setting(layout, stored))?.argv,
            cwd: layout.cwd(run),
            dir: layout.result_dir(run.id, status),
            outputs,
        });
    }
    members.sort_by(|a, b| goal.orient(a.value.0).total_cmp(&goal.orient(b.value.0)));
    Ok(members)
}

/// Each line is a word and then its value, so that `awk` can pick lines.
fn page(results: &Results, row: &Row, members: &[Member], run: &Run) -> String {
    let (goal, Measure { statistic, .. }) = goal_of(results, row);
    let figure = Figure::of(statistic, Scale::of([statistic.mean.0].into_iter(), None), 0);
    let verdict = verdict_of(results, row);
    let mut lines = vec![
        ("experiment", results.experiment.to_string()),
        ("goal", goal.to_string()),
        ("value", format!("{figure} over {} of {}", statistic.n, count(row.members.len(), "run"))),
        (
            "expect",
            verdict
                .and_then(Verdict::fair_figure)
                .map(|own| format!("{own} on new seeds, without the luck that chose it"))
                .unwrap_or_default(),
        ),
        ("verdict", verdict.filter(|own| own.rival.is_some()).map_or("", Verdict::word).to_owned()),
        ("params", as_arguments(&row.values_of(&results.keys_of_rivals()))),
        ("fixed", as_arguments(&results.fixed)),
        ("code", row.code.join(" + ")),
    ];
    lines.extend(members.first().map(|best| ("command", ui::command_line(&best.argv))));
    lines.extend(
        members.first().and_then(|best| ui::edits_note(run, best.id)).map(|text| ("note", text)),
    );
    for Member { dir, outputs, .. } in members {
        lines.push(("folder", dir.display().to_string()));
        lines.extend(outputs.iter().map(|folder| ("output", folder.display().to_string())));
    }
    lines.extend(
        verdict.filter(|own| own.finding == Finding::Better).map(|own| ("note", own.reason())),
    );
    lines.extend(verdict.and_then(Verdict::against_own_setting).map(|text| ("note", text)));
    for caveat in results.caveats.iter().filter(|_| row.rank == Some(1)) {
        let message = caveat.message(&results.experiment);
        match caveat.hint() {
            Some(hint) => lines.extend([("warning", message), ("hint", hint.to_owned())]),
            None => lines.push(("note", message)),
        }
    }
    lines.retain(|(_, value)| !value.is_empty());
    lines.iter().map(|(word, value)| format!("{word:11}{}\n", clean(value))).collect()
}

fn verdict_of<'a>(results: &'a Results, row: &Row) -> Option<&'a Verdict> {
    results.verdict.as_ref().filter(|_| row.rank == Some(1))
}

/// Quoted for a shell.
fn as_arguments(params: &Params) -> String {
    ui::command_line(&Vec::from_iter(params.iter().map(|(key, value)| format!("{key}={value}"))))
}

fn goal_of<'a>(results: &'a Results, row: &'a Row) -> (&'a Goal, &'a Measure) {
    let known = results.goal.as_ref().zip(results.goal_column.as_ref());
    let (goal, column) = known.expect("a table with a rank has a goal");
    (goal, &row.metrics[column])
}
