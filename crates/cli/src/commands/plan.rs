use std::process::ExitCode;

use serde::Serialize;
use stoker_claim::Machine;
use stoker_engine::has_cards;
use stoker_plan::{Problem, RunId, Setting, Value};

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
        let planned = plan.runs.iter().map(|run| -> std::result::Result<Planned, Problem> {
            let gpus = if options.cpu { 0 } else { run.recipe.cards(has_cards) };
            let invocation = run.render(&Setting::preview(layout.runs_dir(), gpus))?;
            let params =
                if self.json { Value::object(&invocation.params) } else { serde_json::Value::Null };
            let (id, seed, ranks) = (run.id, run.seed, run.recipe.ranks);
            Ok(Planned {
                id,
                experiment: &run.experiment,
                params,
                seed,
                argv: invocation.argv,
                gpus,
                ranks,
                parent: run.parent.as_ref().map(|parent| parent.id),
            })
        });
        let planned = planned.collect::<std::result::Result<Vec<_>, _>>()?;
        if self.json { ui::print_json(&planned) } else { ui::print(listing(&planned)) }?;
        Ok(ExitCode::SUCCESS)
    }
}

fn listing(planned: &[Planned]) -> String {
    let mut text = String::new();
    for runs in
        planned.chunk_by(|a, b| (a.experiment, a.gpus, a.ranks) == (b.experiment, b.gpus, b.ranks))
    {
        let Planned { experiment, gpus, ranks, .. } = runs[0];
        let cards = if gpus == 0 { "the CPU".to_owned() } else { ui::count(gpus as usize, "card") };
        let ranks = ranks
            .map(|ranks| format!(" with {}", ui::count(ranks as usize, "rank")))
            .unwrap_or_default();
        text += &format!(
            "# {}: {} on {cards}{ranks}\n",
            ui::clean(experiment),
            ui::count(runs.len(), "run")
        );
        for run in runs {
            text += &format!("{}  {}\n", run.id, ui::command_line(&run.argv));
        }
    }
    text
}
