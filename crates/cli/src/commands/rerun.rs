use std::collections::HashSet;
use std::process::ExitCode;

use stoker_engine::backend_for;
use stoker_operations::rerun::{Repeat, repeats};
use stoker_operations::run::{Rerun, refuse_if_in_use, submit};
use stoker_provenance::Provenance;

use crate::args::{ChangeArgs, SelectArgs, open_store};
use crate::failure::{Failure, Result};
use crate::launch::{Runner, tell_all};

const EXAMPLES: &str = "\
Each run gets an empty folder, and its old folder goes to .stoker/replaced. \
It keeps its options, unless you give others, and goes to Slurm if it ran there. The runs that come after it are done again too.

Examples:
  stoker rerun --stale -j 2
  stoker rerun 4k7q --same-code";

/// Do stored runs again, with no file at hand
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    select: SelectArgs,
    /// Use the sources that each run had, and not the present ones
    #[arg(long)]
    same_code: bool,
    /// Return at once, and run the queue in the background
    #[arg(long)]
    detach: bool,
    /// Print the results as JSON
    #[arg(long, conflicts_with = "detach")]
    json: bool,
    #[command(flatten)]
    changes: ChangeArgs,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let store = open_store()?;
        store.layout().renew_claims();
        let selected = self.select.named(&store)?.runs(&store)?;
        if selected.is_empty() {
            note!("no run matches, so none is done again");
            return Ok(ExitCode::SUCCESS);
        }
        let mut repeats = repeats(&store, &selected, self.same_code, &self.changes.changes())?;

        // All are checked before the first result is given up.
        let mut provenance = Provenance::new(store.layout());
        let mut backends = Vec::new();
        for repeat in &mut repeats {
            let Repeat { sweep, plan, options, earlier } = repeat;
            refuse_if_in_use(&store, &plan.runs.iter().map(|run| run.id).collect())?;
            tell_all(provenance.begin(&store, plan.runs.iter(), None, &[])?);
            tell_all(provenance.freeze(&store, sweep, &mut plan.runs, earlier)?);
            if let Some(name) = plan.runs.iter().find_map(|run| sweep.follower_of_best(run)) {
                note!(
                    "`{name}` follows the best points, which may change: run the sweep's file again afterwards"
                );
            }
            options.debug &= !self.detach;
            repeat.rewire(store.layout())?;
            let mut backend = backend_for(&repeat.options, store.layout());
            backend
                .admit(&Vec::from_iter(&repeat.plan.runs))?
                .iter()
                .for_each(|note| note!("{note}"));
            backends.push(backend);
            repeat.check_inputs(store.layout())?;
        }

        let runner = Runner::start(&store, self.detach)?;
        let again = if self.same_code { Rerun::WithSameCode } else { Rerun::Yes };
        let mut launches = Vec::new();
        for Repeat { sweep, plan, options, .. } in repeats {
            launches.push(submit(&store, &sweep, &plan, &options, again, &runner.identity)?);
        }
        let finish = runner.finish(&store, &launches, backends, provenance)?;
        let whole = finish.with_earlier_successes(&store).map_err(Failure::after_starting)?;
        Ok(whole.conclude(&store, &HashSet::new(), self.json))
    }
}
