use std::num::NonZeroUsize;
use std::time::Duration;

use stoker_model::Amendment;
use stoker_operations::set::Changes;
use stoker_plan::units::{parse_duration, parse_mib, parse_timeout};

use super::gpus::limit;

/// What `set`, `resume` and `rerun` take.
#[derive(clap::Args)]
#[command(next_help_heading = "Changes")]
pub struct ChangeArgs {
    /// Runs with a higher one start first [default: 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i32>,
    /// Memory that a run needs on each GPU, such as 6G; a bare number is MiB
    #[arg(long, value_name = "SIZE", value_parser = parse_mib)]
    memory: Option<u64>,
    /// The longest that an attempt may take, also one that is running
    #[arg(long, value_name = "TIME", value_parser = parse_timeout)]
    timeout: Option<Duration>,
    /// How often to try a failed run again
    #[arg(long, value_name = "N")]
    retries: Option<u32>,
    /// The most runs of a sweep at once
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Use only these GPUs, or `all`
    #[arg(long, value_name = "0,1", value_delimiter = ',')]
    devices: Option<Vec<String>>,
    /// Keep off these GPUs, or `none`
    #[arg(long, value_name = "2,3", value_delimiter = ',')]
    exclude: Option<Vec<String>>,
    /// Be on at most this many GPUs
    #[arg(long, value_name = "N")]
    max_gpus: Option<NonZeroUsize>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Changes")]
pub struct LoanArgs {
    /// Lend the GPUs of `--exclude` for this long: no run of this store starts there
    #[arg(long = "for", value_name = "TIME", value_parser = parse_duration, requires = "exclude")]
    pub time: Option<Duration>,
}

impl ChangeArgs {
    pub fn changes(&self) -> Changes {
        let Self { priority, memory: memory_mib, timeout, retries, .. } = *self;
        Changes {
            of_runs: Amendment { priority, memory_mib, timeout, retries },
            jobs: self.jobs.map(Into::into),
            devices: self.devices.as_deref().map(|given| limit(given, "all")),
            exclude: self.exclude.as_deref().map(|given| limit(given, "none")),
            max_gpus: self.max_gpus.map(Into::into),
        }
    }
}
