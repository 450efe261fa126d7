use std::process::ExitCode;

use clap::builder::{PossibleValue, PossibleValuesParser};
use clap::{CommandFactory, ValueEnum};
use clap_complete::Shell;

use crate::failure::Result;
use crate::{Cli, ui};

const SCHEMA: &str = "json-schema";
const EXAMPLES: &str = "\
Examples:
  stoker completions bash > ~/.local/share/bash-completion/completions/stoker
  stoker completions zsh > ~/.zfunc/_stoker
  stoker completions fish > ~/.config/fish/completions/stoker.fish
  stoker completions json-schema > stoker.schema.json";

/// Print a completion script for a shell, or a schema for your editor
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A shell, or `json-schema` for experiment files
    #[arg(value_name = "FOR", value_parser = readers())]
    reader: String,
}

fn readers() -> PossibleValuesParser {
    let shells = Shell::value_variants().iter().filter_map(Shell::to_possible_value);
    PossibleValuesParser::new(shells.chain([PossibleValue::new(SCHEMA)]))
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let mut text = Vec::new();
        match self.reader.parse::<Shell>() {
            Ok(shell) => clap_complete::generate(shell, &mut Cli::command(), "stoker", &mut text),
            Err(_) => text.extend(format!("{:#}\n", stoker_plan::json_schema()).bytes()),
        }
        ui::print(text).map(|()| ExitCode::SUCCESS)
    }
}
