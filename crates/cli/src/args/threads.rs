//! How many threads a data command takes.

use std::num::NonZeroU16;

#[derive(clap::Args)]
pub struct Threads {
    /// Threads to work on [default: the usable cores]
    #[arg(short = 'j', long, visible_alias = "jobs", value_name = "N")]
    threads: Option<NonZeroU16>,
}

impl Threads {
    pub fn count(&self) -> usize {
        self.threads.map_or_else(stoker_host::machine::usable_cpus, |threads| threads.get().into())
    }
}
