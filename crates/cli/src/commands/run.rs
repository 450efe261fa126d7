use std::process::ExitCode;

use stoker_engine::{Machine, admit, submit};
use stoker_store::Store;

use crate::args::{self, SweepArgs};
use crate::failure::Result;
use crate::launch::Runner;

const EXAMPLES: &str = "\
Examples:
  stoker run sweep.yaml
  stoker run sweep.yaml --set epochs=1 --seeds 1 --debug
  stoker run train.conf -- python spert.py train
  stoker run --grid lr=1e-4,3e-4 --seeds 3 --memory 6G -- python train.py
  stoker run commands.txt --max-gpus 2 --detach";

/// Run a sweep. Run again, it does only what is missing
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    sweep: SweepArgs,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let layout = args::layout()?;
        let (plan, options) = self.sweep.plan(&layout)?;
        let mut machine = Machine::default();
        // Before the store is touched, so that a refusal leaves no trace.
        admit(plan.runs.iter(), &options, &mut machine, &layout)?;
        let store = Store::create(&layout)?;
        let runner = Runner::start(&store, self.sweep.queue.detach)?;
        let launch = submit(&store, &plan, &options, self.sweep.queue.rerun, &runner.identity)?;
        drop(plan);
        runner.finish(&store, &[launch], machine)
    }
}
