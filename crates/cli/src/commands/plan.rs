use std::collections::HashMap;
use std::process::ExitCode;
use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;
use stoker_booking::Machine;
use stoker_command::{Invocation, Render, Setting};
use stoker_local::survey_gpus;
use stoker_model::{Run, RunId, State, Unmade, Value, count, listed};
use stoker_plan::Design;
use stoker_provenance::Provenance;
use stoker_search::{Budget, Parameter, Search};
use stoker_slurm::Site;

use crate::args::{self, SweepArgs};
use crate::failure::Result;
use crate::past::Past;
use crate::ui;

const EXAMPLES: &str = "\
Examples:
  stoker plan sweep.yaml
  stoker plan train.conf --json -- python spert.py train
  stoker plan sweep.yaml --on slurm
  stoker plan --grid lr=1e-4,3e-4 --style hydra -- python train.py";

/// Print the runs and their exact command lines; start and write nothing
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    sweep: SweepArgs,
}

/// The public JSON of a planned run.
#[derive(Serialize)]
struct Planned<'a> {
    id: RunId,
    experiment: &'a str,
    params: serde_json::Value,
    seed: Option<u64>,
    argv: Vec<String>,
    gpus: u32,
    ranks: Option<u32>,
    parent: Option<RunId>,
    /// `None` for a run that is new to the store.
    state: Option<State>,
    /// An estimate, for a run that is yet to be done.
    seconds: Option<f64>,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let layout = args::layout()?;
        let (sweep, plan, options) = self.sweep.plan(&layout, &|_| Ok(Vec::new()))?;
        let past = Past::read(&layout, &plan.runs, &self.sweep.queue);
        let mut provenance = Provenance::new(&layout);
        for run in plan.runs.iter().unique_by(|own| (&own.experiment, &own.recipe.revision)) {
            provenance.check_revision(&run.recipe, past.ids())?;
        }
        let mut designs = HashMap::new();
        for study in &plan.studies {
            designs.insert(&study.experiment, sweep.design(study)?);
        }
        if designs.values().any(|own| own.search.is_some()) {
            note!("only the first run of a search is shown: it chooses the others as it goes");
        } else if designs.values().any(|own| own.auto_seeds.is_some()) {
            note!("only each point's first seed is shown: `seeds: auto` adds more as it goes");
        }
        if sweep.compares_versions() {
            note!("the commands of other versions are shown as the present program takes them");
        }
        if !plan.unmade.iter().all(Unmade::is_search) {
            note!(
                "runs for checkpoints that parents have yet to make are added once those have ended"
            );
        }
        // A plan can be for another machine, so this one's troubles only warn.
        let undecided =
            plan.runs.iter().map(|run| &*run.recipe).filter(|recipe| recipe.gpus.is_none());
        let has_gpus = match (!options.on_slurm)
            .then(|| survey_gpus(undecided, &options, &mut Machine::default()))
        {
            // A login node has none, and says nothing of the others.
            None => true,
            Some(Ok(admission)) => {
                admission.notes.iter().for_each(|note| note!("{note}"));
                admission.has_gpus
            }
            Some(Err(error)) => {
                ui::warn(&error.into());
                true
            }
        };
        let gpus = |run: &Run| if options.cpu { 0 } else { run.recipe.gpu_count(has_gpus) };
        // A plan is often pasted somewhere, so the values of inherited variables stay out of it.
        let setting = |run: &Run| Setting {
            for_record: true,
            ..Setting::preview(layout.runs_dir(), gpus(run))
        };
        let render = |run: &Run| run.render(&setting(run));
        let line = |run: &Run| -> Result<_> {
            Ok(format!("{}  {}{}\n", run.id, ui::command_line(&render(run)?.argv), past.mark(run)))
        };
        let mut text = String::new();
        if self.json {
            let planned =
                plan.runs.iter().map(|run| Ok(Planned::of(run, render(run)?, gpus(run), &past)));
            return ui::print(ui::try_json(planned)?).map(|()| ExitCode::SUCCESS);
        } else if options.on_slurm {
            let site = Site::read().unwrap_or_else(|words| {
                note!("the arrays' size is Slurm's default, for: {words}");
                Site::default()
            });
            for (script, runs) in stoker_slurm::preview(&plan.runs, &options, &layout, &site)? {
                text.extend([if text.is_empty() { "" } else { "\n" }, &script, "\n"]);
                for (index, run) in runs.into_iter().enumerate() {
                    text += &format!("# task {index}: {}", line(run)?);
                }
            }
        } else {
            for runs in plan.runs.chunk_by(|a, b| Arc::ptr_eq(&a.recipe, &b.recipe)) {
                text += &heading(runs, gpus(&runs[0]), designs.get(&runs[0].experiment));
                text += &runs.iter().map(line).collect::<Result<String>>()?;
            }
        }
        ui::print(text)?;
        past.summary(&plan.runs).iter().for_each(|summary| note!("{summary}"));
        Ok(ExitCode::SUCCESS)
    }
}

impl<'a> Planned<'a> {
    fn of(
        run: &'a Run,
        Invocation { argv, params, .. }: Invocation,
        gpus: u32,
        past: &Past,
    ) -> Self {
        let id = run.id;
        let seed = run.seed;
        let ranks = run.recipe.ranks;
        let parent = run.parent.as_ref().map(|parent| parent.id);
        Self {
            id,
            experiment: &run.experiment,
            params: Value::object(&params),
            seed,
            argv,
            gpus,
            ranks,
            parent,
            state: past.state(run),
            seconds: past.duration(run).map(|time| time.as_secs_f64()),
        }
    }
}

fn heading(runs: &[Run], gpus: u32, design: Option<&Design>) -> String {
    let gpus = if gpus == 0 { "the CPU".to_owned() } else { count(gpus as usize, "GPU") };
    let ranks =
        runs[0].recipe.ranks.map(|ranks| format!(" with {}", count(ranks as usize, "rank")));
    let search = design.and_then(|design| Some((design.search.as_ref()?, design.groups.len())));
    let size =
        search.map_or_else(|| count(runs.len(), "run"), |(search, groups)| limits(search, groups));
    let stopping = design
        .and_then(|design| design.stop_rule.as_ref())
        .map(|_| "; losing runs are stopped early");
    let (ranks, stopping) = (ranks.unwrap_or_default(), stopping.unwrap_or_default());
    let version =
        runs[0].recipe.revision.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    let mut lines =
        vec![format!("{}{version}: {size} on {gpus}{ranks}{stopping}", runs[0].experiment)];
    for (key, Parameter { distribution, when }) in
        search.iter().flat_map(|(search, _)| &search.space)
    {
        let when = when.iter().map(|(other, values)| format!(", if {other} is {}", listed(values)));
        lines.push(format!("  {key}: {distribution}{}", String::from_iter(when)));
    }
    lines.iter().map(|line| format!("# {}\n", ui::clean(line))).collect()
}

fn limits(search: &Search, groups: usize) -> String {
    let points = search.count.map(|most| count(most, "point"));
    let time = search.budget.map(|budget| match budget {
        Budget::Time(time) => format!("{} of GPU time", ui::duration(time)),
        Budget::Runs(runs) => count(runs, "run"),
    });
    let limits = Vec::from_iter(points.into_iter().chain(time)).join(" or ");
    if groups == 1 {
        format!("a search of {limits}")
    } else {
        format!("{groups} searches, each of {limits},")
    }
}
