use std::process::ExitCode;

use clap::CommandFactory;

use crate::failure::Result;
use crate::{Cli, ui};

const EXAMPLES: &str = "\
Examples:
  stoker completions bash > ~/.local/share/bash-completion/completions/stoker
  stoker completions zsh > ~/.zfunc/_stoker
  stoker completions fish > ~/.config/fish/completions/stoker.fish";

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    shell: clap_complete::Shell,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "stoker", &mut script);
        ui::print(script).map(|()| ExitCode::SUCCESS)
    }
}
