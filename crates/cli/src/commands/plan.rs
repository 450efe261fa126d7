use std::process::ExitCode;
use std::sync::Arc;

use serde::Serialize;
use stoker_claim::Machine;
use stoker_engine::has_cards;
use stoker_plan::{Invocation, Run, RunId, Setting, Value};

use crate::args::{self, SweepArgs};
use crate::failure::Result;
use crate::ui;

const EXAMPLES: &str = "\
Examples:
  stoker plan sweep.yaml
  stoker plan train.conf --json -- python spert.py train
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
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let layout = args::layout()?;
        let (plan, options) = self.sweep.plan(&layout)?;
        if plan.may_grow {
            ui::tell(&ui::note(
                "runs for checkpoints that parents have yet to make are added once those have ended",
            ));
        }
        // A plan can be for another machine, so this one's troubles only warn.
        let undecided =
            plan.runs.iter().map(|run| &*run.recipe).filter(|recipe| recipe.gpus.is_none());
        let has_cards = match has_cards(undecided, &options, &mut Machine::default()) {
            Ok(admission) => {
                admission.notes.iter().for_each(|note| ui::tell(&ui::note(note)));
                admission.has_cards
            }
            Err(error) => {
                ui::tell(&ui::warning(&error.into()));
                true
            }
        };
        let gpus = |run: &Run| if options.cpu { 0 } else { run.recipe.cards(has_cards) };
        let render = |run: &Run| run.render(&Setting::preview(layout.runs_dir(), gpus(run)));
        if self.json {
            let mut failure = None;
            let planned = |run| {
                render(run)
                    .map(|invocation| Planned::of(run, invocation, gpus(run)))
                    .map_err(|problem| failure = Some(problem))
                    .ok()
            };
            let text = ui::json(plan.runs.iter().map_while(planned))?;
            failure.map_or_else(|| ui::print(text), |problem| Err(problem.into()))?;
        } else {
            let mut text = String::new();
            for runs in plan.runs.chunk_by(|a, b| Arc::ptr_eq(&a.recipe, &b.recipe)) {
                text += &heading(runs, gpus(&runs[0]));
                for run in runs {
                    text.extend([
                        run.id.as_str(),
                        "  ",
                        &ui::command_line(&render(run)?.argv),
                        "\n",
                    ]);
                }
            }
            ui::print(text)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl<'a> Planned<'a> {
    fn of(run: &'a Run, Invocation { argv, params, .. }: Invocation, gpus: u32) -> Self {
        let (id, seed, ranks, parent) =
            (run.id, run.seed, run.recipe.ranks, run.parent.as_ref().map(|parent| parent.id));
        Self {
            id,
            experiment: &run.experiment,
            params: Value::object(&params),
            seed,
            argv,
            gpus,
            ranks,
            parent,
        }
    }
}

fn heading(runs: &[Run], gpus: u32) -> String {
    let cards = if gpus == 0 { "the CPU".to_owned() } else { ui::count(gpus as usize, "card") };
    let ranks =
        runs[0].recipe.ranks.map(|ranks| format!(" with {}", ui::count(ranks as usize, "rank")));
    format!(
        "# {}: {} on {cards}{}\n",
        ui::clean(&runs[0].experiment),
        ui::count(runs.len(), "run"),
        ranks.unwrap_or_default()
    )
}
