use std::ffi::OsString;
use std::process::ExitCode;

use stoker_launcher::Report;
use stoker_model::Recipe;

use crate::args::GpuArgs;
use crate::failure::Result;
use crate::ui::{self, WaitLog};

const EXAMPLES: &str = "\
Without --memory the command gets its GPUs to itself. Nothing is recorded, and stoker exits as the
command does.

Examples:
  stoker exec -- python train.py
  stoker exec --memory 4G -- jupyter lab
  stoker exec --gpus 2 -- torchrun --standalone --nproc_per_node 2 train.py";

/// Wait for GPUs, book them, and run one command on this terminal
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The command to run
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    gpus: GpuArgs,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let recipe =
            Recipe { gpus: self.gpus.gpus, memory_mib: self.gpus.memory, ..Recipe::default() };
        let mut wait_log = WaitLog::default();
        let mut report = |event| match event {
            Report::Waiting(reasons) => {
                wait_log.lines(&reasons).iter().for_each(|line| ui::tell(line))
            }
            Report::Note(text) => note!("{text}"),
            Report::Warning(problem) | Report::Tripped(_, problem) => ui::warn(&problem),
            Report::Added(_) | Report::Changed(..) | Report::PointsLeft(..) => {}
        };
        match stoker_local::exec(&self.command, &recipe, &self.gpus.options(), &mut report)? {}
    }
}
