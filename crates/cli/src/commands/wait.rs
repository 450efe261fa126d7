use std::process::ExitCode;
use std::time::{Duration, Instant};

use stoker_operations::wait::Watch;
use stoker_plan::units::parse_duration;

use crate::args::{SelectArgs, open_store};
use crate::failure::Result;
use crate::ui::{self, Progress};

const EXAMPLES: &str = "\
Ctrl-C stops only the watching.

Examples:
  stoker wait
  stoker wait lr-search && python plot.py
  stoker wait --timeout 10m --json";

/// Show progress until runs have ended, and exit as `run` would
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    select: SelectArgs,
    /// Give up after this time, such as 10m, with exit code 124. The runs go on
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Print the results, the verdict and all warnings as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let store = open_store()?;
        let watch = Watch::new(&store, self.select.selector(&store)?)?;
        if watch.is_empty() && !self.json {
            note!("no runs to wait for");
            return Ok(ExitCode::SUCCESS);
        }
        ui::tell_of_unmade(&watch.unmade());
        let deadline = self.timeout.map(|time| Instant::now() + time);
        let mut ending =
            Progress::new(store.layout()).show(|report| watch.run(deadline, report))?;
        let query = self.select.query(&store)?;
        Ok(ui::conclude(&store, &mut ending, &|name| query.named.wants(name), self.json, |_, _| {}))
    }
}
