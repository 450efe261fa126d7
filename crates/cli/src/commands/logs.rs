use std::fs::File;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use stoker_engine::Recovery;
use stoker_model::{State, StoredRun};
use stoker_store::Store;

use crate::args::{SelectArgs, open_store};
use crate::failure::{Result, refuse};

const EXAMPLES: &str = "\
Examples:
  stoker logs 4k7q
  stoker logs 4k7q -f
  stoker logs 4k7q --rank 1 --attempt 2";

const POLL: Duration = Duration::from_millis(100);

/// Print a run's output
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    select: SelectArgs,
    /// Go on printing, through later attempts, until the run has ended
    #[arg(short, long, conflicts_with = "attempt")]
    follow: bool,
    /// The rank to show [default: the one that failed, else 0]
    #[arg(long, value_name = "N")]
    rank: Option<u32>,
    /// The attempt to show [default: the newest]
    #[arg(long, value_name = "N")]
    attempt: Option<u32>,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let store = open_store()?;
        let stored @ StoredRun { run, status, .. } = &self.select.one(&store)?;
        let failed_rank = match self.attempt {
            Some(number) => {
                let attempt =
                    store.attempts(stored.key)?.into_iter().find(|own| own.number == number);
                attempt.and_then(|own| own.outcome?.rank).unwrap_or(0)
            }
            None => status.main_rank(),
        };
        let rank = self.rank.unwrap_or(failed_rank);
        let ranks = run.recipe.ranks.unwrap_or(1);
        if rank >= ranks {
            return refuse(
                format!("the run has no rank {rank}"),
                format!("its last is {}", ranks - 1),
            );
        }
        if let Some(number) = self.attempt.filter(|number| !(1..=status.latest()).contains(number))
        {
            return refuse(
                format!("the run has no attempt {number}"),
                format!("`stoker show {}` lists them", run.id),
            );
        }
        if self.rank.is_none() && rank > 0 {
            note!("this is rank {rank}, which failed first; `--rank 0` shows another");
        }
        let copied = match self.follow {
            true => follow(&store, stored, rank)?,
            false => match File::open(
                store.layout().attempt(run.id, self.attempt.unwrap_or(status.latest())).log(rank),
            ) {
                Ok(mut log) => copy(&mut log),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    note!("the run has no output yet; `-f` waits for it");
                    Ok(())
                }
                Err(error) => Err(error),
            },
        };
        match copied {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => refuse(
                format!("cannot copy the log: {error}"),
                format!("`stoker show {}` says where it is", run.id),
            ),
            _ => Ok(ExitCode::SUCCESS),
        }
    }
}

fn copy(log: &mut File) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    io::copy(log, &mut stdout).and_then(|_| stdout.flush())
}

/// The inner error is the copying's.
fn follow(store: &Store, stored: &StoredRun, rank: u32) -> Result<io::Result<()>> {
    let status = &stored.status;
    let first = if status.state() == State::Queued { status.next() } else { status.latest() };
    let mut number = first.max(1);
    let mut log = None;
    let mut recovery = Recovery::default();
    loop {
        recovery.keep_up(store)?;
        // The state first: all that was written before it changed is then in the log.
        let status = store.status(stored.key)?;
        log = log
            .or_else(|| File::open(store.layout().attempt(stored.run.id, number).log(rank)).ok());
        if let Some(Err(error)) = log.as_mut().map(copy) {
            return Ok(Err(error));
        }
        match status {
            Some(status) if status.latest() > number => {
                number += 1;
                log = None;
                note!("attempt {number} follows");
            }
            Some(status) if !status.state().has_ended() => std::thread::sleep(POLL),
            _ => return Ok(Ok(())),
        }
    }
}
