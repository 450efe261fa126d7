use std::collections::HashSet;
use std::io::IsTerminal;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use stoker_engine::backend_for;
use stoker_model::{Options, Run, RunId, count};
use stoker_operations::run::{Rerun, overlaps, submit};
use stoker_provenance::Provenance;
use stoker_secrets::Masker;
use stoker_store::{Launch, Layout, Store};
use stoker_version::Outdated;

use crate::args::{self, QueueArgs, SweepArgs};
use crate::failure::Result;
use crate::launch::{Runner, tell_all};
use crate::ui;

const EXAMPLES: &str = "\
Examples:
  stoker run sweep.yaml
  stoker run sweep.yaml --set epochs=1 --seeds 1 --debug
  stoker run train.conf -- python spert.py train
  stoker run --grid lr=1e-4,3e-4 --seeds 3 --memory 6G -- python train.py
  stoker run --compare main --goal 'min val_loss' -- python train.py
  stoker run --search lr=log_uniform:1e-5,1e-2 --count 40 --goal 'min val_loss' -- python train.py
  stoker run sweep.yaml --note 'does warm-up help?'
  stoker run commands.txt --max-gpus 2 --detach
  stoker run sweep.yaml --on slurm";

/// Run a sweep. Run again, it does only what is missing or out of date
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    sweep: SweepArgs,
    /// Print the results, the verdict and all warnings as JSON
    #[arg(long, conflicts_with_all = ["detach", "debug"])]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let layout = args::layout()?;

        let QueueArgs { rerun, keep, detach, .. } = self.sweep.queue;
        // Before the plan is made, so that the checkpoints which that finds for these runs are final.
        let earlier = args::open_store()?;
        layout.renew_claims();
        let done = earlier.done_ids()?;
        let mut unfollowed: HashSet<RunId> =
            earlier.unmade()?.iter().filter_map(|(_, own)| own.parent).collect();

        let known = |name: &str| Ok(earlier.runs_of(name, 0)?);
        let (mut sweep, mut plan, options) = self.sweep.plan(&layout, &known)?;
        let here = args::here()?;
        let files: Vec<_> = self.sweep.files.iter().map(|file| here.join(file)).collect();
        let mut provenance = Provenance::new(&layout);
        if sweep.compares_versions() {
            // What is out of date depends on the other versions, which are kept in the store.
            let store = Store::create(&layout)?;
            tell_all(provenance.freeze_sweep(&store, &mut sweep, &mut plan.runs, &files)?);
            plan = sweep.plan_from(layout.paths(), &known)?;
        }
        let outdated = match (rerun, keep) {
            (true, _) => Outdated::default(),
            (_, true) => Outdated::among(&earlier, &plan.runs)?,
            _ => Outdated::of_plan(&earlier, &mut plan)?,
        };
        if (keep || !are_all_compared(&outdated, &plan.runs))
            && !agree_to_changes(&outdated, keep, &here, &layout)?
        {
            return Ok(ExitCode::FAILURE);
        }
        plan.outdated = if keep { HashSet::new() } else { outdated.ids.clone() };
        let is_to_do = |id| rerun || !done.contains(&id) || !keep && outdated.ids.contains(&id);
        let cancelled = earlier.cancelled_ids()?;
        let cancelled =
            Vec::from_iter(plan.runs.iter().map(|run| run.id).filter(|id| cancelled.contains(id)));
        drop(earlier);
        // A finished parent has had its follow-ups, unless an earlier launch has left them. Those of a
        // cleaned parent are asked for too, so that the user hears why they find nothing.
        unfollowed.extend(layout.cleaned_runs());
        plan.unmade.retain(|own| {
            own.waits_for_siblings
                || own.parent.is_none_or(|id| is_to_do(id) || unfollowed.contains(&id))
        });

        // Before a store is made, so that a refusal leaves no trace. Runs that have succeeded need
        // neither their GPUs nor their program.
        let mut backend = backend_for(&options, &layout);
        let notes =
            backend.admit(&Vec::from_iter(plan.runs.iter().filter(|run| is_to_do(run.id))))?;
        notes.iter().for_each(|note| note!("{note}"));

        let store = Store::create(&layout)?;
        if has_secrets(&plan.runs) && layout.close_if_public()? {
            note!("this sweep holds a secret, so only you may now read the store");
        }
        if keep {
            store.write(|store| outdated.keep(store))?;
        }
        if !sweep.compares_versions() {
            tell_all(provenance.freeze_sweep(&store, &mut sweep, &mut plan.runs, &files)?);
        }

        let runner = Runner::start(&store, detach)?;
        let again = if rerun { Rerun::Yes } else { Rerun::No };
        let launch = submit(&store, &sweep, &plan, &options, again, &runner.identity)?;
        tell_of_cancelled(&cancelled);
        overlaps(&store, launch)?.iter().for_each(|other| warn_of_other_options(&options, other));
        let shared = plan.shared.iter().map(|(_, experiment)| experiment.clone()).collect();
        drop((sweep, plan, done, outdated));
        Ok(runner
            .finish(&store, &[launch], vec![backend], provenance)?
            .conclude(&store, &shared, self.json))
    }
}

/// Whoever compares versions knows of the changes, and has asked for those runs.
fn are_all_compared(outdated: &Outdated, planned: &[Run]) -> bool {
    let compared = planned.iter().filter(|run| run.recipe.revision.is_some());
    let compared = HashSet::<_>::from_iter(compared.map(|run| &run.experiment));
    let mut again = planned.iter().filter(|run| outdated.ids.contains(&run.id));
    !compared.is_empty() && again.all(|run| compared.contains(&run.experiment))
}

/// Says what has changed, and on a terminal asks before much work is done again.
fn agree_to_changes(outdated: &Outdated, keep: bool, here: &Path, layout: &Layout) -> Result<bool> {
    const WORTH_ASKING: Duration = Duration::from_secs(10 * 60);
    if outdated.ids.is_empty() && outdated.dropped == 0 {
        return Ok(true);
    }
    let (changed, runs) =
        (ui::changed_names(outdated, here, layout), count(outdated.ids.len(), "run"));
    if keep {
        note!("{changed} changed; keeping the results of {runs}");
        return Ok(true);
    }
    let outcome = match outdated.ids.len() {
        0 => format!(
            "the search starts anew, guided by its {}",
            count(outdated.dropped, "earlier run")
        ),
        _ => format!("{runs} will be done again"),
    };
    note!("{changed} changed, so {outcome}; `--keep` keeps the results instead");
    if outdated.work <= WORTH_ASKING || !std::io::stdin().is_terminal() {
        return Ok(true);
    }
    let is_agreed =
        ui::confirm(&format!("repeat {} of work?", ui::duration(outdated.work)))? == Some(true);
    if !is_agreed {
        note!("nothing was started");
    }
    Ok(is_agreed)
}

/// The runs of a recipe have the same keys, so one of each is enough to look at.
fn has_secrets(runs: &[Run]) -> bool {
    let mut masker = Masker::default();
    runs.iter().unique_by(|run| Arc::as_ptr(&run.recipe)).for_each(|run| run.teach(&mut masker));
    masker.knows_any()
}

fn tell_of_cancelled(ids: &[RunId]) {
    const NAMED: usize = 5;
    if !ids.is_empty() {
        let named = Vec::from_iter(ids.iter().take(NAMED).map(RunId::as_str)).join(" ");
        let more = if ids.len() > NAMED { " ..." } else { "" };
        note!(
            "trying {} again; `stoker cancel --for-good {named}{more}` leaves out what you do not want",
            count(ids.len(), "cancelled run")
        );
    }
}

/// Two launchers on different GPUs may well be meant, so the other's options stay as they are.
fn warn_of_other_options(own: &Options, Launch { launcher, options: other, .. }: &Launch) {
    let list =
        |own: &[String], other: &[String]| (!own.is_empty() && own != other).then(|| own.join(","));
    let number =
        |own: Option<usize>, other| own.filter(|_| own != other).map(|own| own.to_string());
    let flags = [
        ("jobs", number(own.jobs, other.jobs)),
        ("max-gpus", number(own.max_gpus, other.max_gpus)),
        ("devices", list(&own.selection.devices, &other.selection.devices)),
        ("exclude", list(&own.selection.exclude, &other.selection.exclude)),
    ];
    let flags = flags.into_iter().filter_map(|(name, value)| Some(format!("--{name} {}", value?)));
    let settable = Vec::from_iter(flags).join(" ");
    let is_fixed = own.cpu && !other.cpu
        || own.exclusive && !other.exclusive
        || own.mask.as_ref().is_some_and(|mask| !mask.is_empty()) && own.mask != other.mask;
    let pid = launcher.as_ref().map_or(0, |launcher| launcher.process.pid);
    let hint = match settable.as_str() {
        _ if is_fixed => format!("to leave the runs to this one, stop the other with `kill {pid}`"),
        "" => return,
        flags => format!("`stoker set {flags}` changes that one too"),
    };
    let message = format!(
        "another launcher (pid {pid}) has these runs too, and starts them by its own options"
    );
    ui::warn_that(message, hint);
}
