use std::process::ExitCode;

use stoker_model::count;
use stoker_operations::rm::{check_removable, remove};

use crate::args::{SelectArgs, open_store};
use crate::failure::{Result, refuse};
use crate::ui;

const EXAMPLES: &str = "\
Examples:
  stoker rm 4k7q
  stoker rm lr-search --state failed,cancelled --yes";

/// Delete ended runs and their folders, after asking
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    select: SelectArgs,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let store = open_store()?;
        let runs = self.select.named(&store)?.runs(&store)?;
        if let Some(live) = runs.iter().find(|stored| !stored.status.state().has_ended()) {
            return refuse(
                format!("{} is {}, so nothing was deleted", live.run.id, live.status.state()),
                "`stoker cancel` it first, or add `--state succeeded,stopped,failed,cancelled,skipped`",
            );
        }
        check_removable(&store, &runs)?;
        let what = format!("{}, with all their files and logs", count(runs.len(), "run"));
        if !runs.is_empty() && !self.yes && !ui::confirm_deletion(&what)? {
            return Ok(ExitCode::FAILURE);
        }
        let removed = remove(&store, &runs)?;
        ui::print(format!("deleted {}\n", count(removed.runs, "run")))?;
        if removed.runs > 0 && !removed.has_freed_code {
            note!("a sweep is running, so unused snapshots of the code stay until a later `rm`");
        }
        Ok(ExitCode::SUCCESS)
    }
}
