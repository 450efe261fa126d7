use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde::Serialize;
use stoker_model::{Goal, Number, Params, RunId, RunKey, State, StoredRun, count};
use stoker_store::{Layout, Results, Row};

use crate::args::{SelectArgs, open_store};
use crate::failure::{Result, refuse};
use crate::record::Recorder;
use crate::ui::results::{self, Figure, Scale};
use crate::ui::{self, clean, overview};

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

/// The public JSON of a run of the point that has succeeded.
#[derive(Serialize)]
struct Member {
    id: RunId,
    seed: Option<u64>,
    value: Number,
    argv: Vec<String>,
    cwd: PathBuf,
    dir: PathBuf,
    /// The other folders that it wrote logs or checkpoints to.
    outputs: Vec<PathBuf>,
}

impl Args {
    pub fn run(mut self) -> Result<ExitCode> {
        // The other points stay in the table, which tells what varies and how near the next is.
        let top = self.select.top.take().map_or(1, Into::into);
        let store = open_store()?;
        let runs = self.select.measured(&store)?;
        let mut all = self.select.tables(&store, &runs, &[])?;
        stoker_engine::keep_rankable(&mut all)?;
        results::warn(&all);
        let by_key = runs.iter().map(|stored| (stored.key, stored)).collect();
        let (mut records, mut pages) = (Vec::new(), Vec::new());
        for (results, goal) in all.iter().filter_map(|own| Some((own, own.goal.as_ref()?))) {
            for row in results.ranked_rows().take(top) {
                let members = members(row, goal, &by_key, store.layout())?;
                pages.push(page(results, row, goal, &members));
                let mut record = results::record(results, row);
                record["goal"] = goal.to_string().into();
                record["members"] = serde_json::json!(members);
                records.push(record);
            }
            doubts(results, goal).iter().for_each(|doubt| ui::tell(&ui::note(doubt)));
        }
        for own in overview::of_tables(&store, &all)? {
            let title = overview::title(&own);
            overview::edges(&own)
                .for_each(|edge| ui::tell(&ui::note(&format!("in {title}, {edge}"))));
        }
        if records.is_empty() {
            return refuse(
                "no run has succeeded with a value for its goal",
                "`stoker ls` lists the runs",
            );
        }
        if self.json {
            ui::print_json(records)?
        } else {
            ui::print(pages.join("\n"))?
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Best first.
fn members(
    row: &Row,
    goal: &Goal,
    runs: &HashMap<RunKey, &StoredRun>,
    layout: &Layout,
) -> Result<Vec<Member>> {
    let mut members = Vec::new();
    for stored @ StoredRun { run, status, .. } in row.members.iter().map(|key| runs[key]) {
        let summary = status.metrics().filter(|_| status.state() == State::Succeeded);
        let Some((summary, value)) =
            summary.and_then(|own| Some((own, *own.values.get(&*goal.metric)?)))
        else {
            continue;
        };
        let outputs = summary.places.iter().flat_map(|places| {
            let checkpoints = places.checkpoints.iter().filter_map(|file| file.parent());
            places.logs.iter().map(PathBuf::as_path).chain(checkpoints)
        });
        let mut outputs = Vec::from_iter(BTreeSet::<&Path>::from_iter(outputs));
        let all = outputs.clone();
        outputs.retain(|own| !all.iter().any(|other| other != own && own.starts_with(other)));
        members.push(Member {
            id: run.id,
            seed: run.seed,
            value,
            argv: run.render(&Recorder::setting(layout, stored))?.argv,
            cwd: layout.cwd(run),
            dir: layout.run_dir(run.id),
            outputs: outputs.into_iter().map(Path::to_owned).collect(),
        });
    }
    members.sort_by(|a, b| goal.orient(a.value.0).total_cmp(&goal.orient(b.value.0)));
    Ok(members)
}

/// Each line is a word and then its value, so that `awk` can pick lines.
fn page(results: &Results, row: &Row, goal: &Goal, members: &[Member]) -> String {
    let statistic = row.metrics[&goal.metric].statistic;
    let figure = Figure::of(&statistic, Scale::of([statistic.mean.0].into_iter(), None), 0);
    let mut lines = vec![
        ("experiment", results.experiment.to_string()),
        ("goal", goal.to_string()),
        ("value", format!("{figure} over {} of {}", statistic.n, count(row.runs, "run"))),
        ("params", assignments(&row.params)),
        ("fixed", assignments(&results.fixed)),
        ("code", row.code.join(" + ")),
    ];
    lines.extend(members.first().map(|best| ("command", ui::command_line(&best.argv))));
    for Member { dir, outputs, .. } in members {
        lines.push(("folder", dir.display().to_string()));
        lines.extend(outputs.iter().map(|folder| ("output", folder.display().to_string())));
    }
    lines.retain(|(_, value)| !value.is_empty());
    lines.iter().map(|(word, value)| format!("{word:11}{}\n", clean(value))).collect()
}

fn assignments(params: &Params) -> String {
    ui::command_line(&Vec::from_iter(params.iter().map(|(key, value)| format!("{key}={value}"))))
}

/// Why the first may not be the best.
fn doubts(results: &Results, goal: &Goal) -> Vec<String> {
    let mut doubts = Vec::from_iter(results.code_notes.iter().cloned());
    let open: usize = results.rows.iter().map(Row::not_done).sum();
    doubts.extend(
        (open > 0).then(|| format!("`{}` has {} not done", results.experiment, count(open, "run"))),
    );
    if let [first, second] = Vec::from_iter(results.ranked_rows().take(2))[..]
        && let Some(lead) = first.less(second, &goal.metric).filter(|lead| !lead.is_clear())
    {
        let scale = Scale::of([first.metrics[&goal.metric].statistic.mean.0].into_iter(), None);
        let doubt = match (lead.pairs, lead.interval) {
            (Some(pairs), None) => format!("for all {pairs} seeds alike, so it has no interval"),
            _ => "which these runs cannot tell from chance".to_owned(),
        };
        let lead = Figure::of_difference(&lead, scale, 0);
        let second = assignments(&second.params);
        doubts.push(format!(
            "in `{}`, its difference from the next ({second}) is {lead}, {doubt}",
            results.experiment
        ));
    }
    doubts
}
