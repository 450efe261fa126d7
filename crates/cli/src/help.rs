//! `stoker --help`, with the commands grouped by task. clap has one heading for all of them.

use clap::Command;

const TASKS: [(&str, &[&str]); 7] = [
    ("Start", &["run", "plan", "rerun", "exec"]),
    ("Watch", &["ls", "top", "logs", "show", "wait"]),
    ("Compare", &["results", "best", "plot", "report", "diff", "checkout"]),
    ("Change the queue", &["pause", "resume", "set", "cancel"]),
    ("Free the disk", &["clean", "rm"]),
    ("Data", &["tokenize", "checkpoint"]),
    ("This machine", &["gpus", "doctor", "completions"]),
];

const AFTER_HELP: &str = "\
Examples:
  stoker run --grid lr=1e-4,3e-4 --seeds 3 --goal 'max val acc' -- python train.py
  stoker run sweep.yaml
  stoker run sweep.yaml --on slurm
  stoker best
  stoker help run

Exit codes:
  0        every run succeeded or was stopped early, now or earlier
  1        a run did not
  2        bad input, or a request this machine can never meet; nothing started
  128 + N  interrupted by signal N";

pub fn by_task(cli: Command) -> Command {
    let (header, literal) = (cli.get_styles().get_header(), cli.get_styles().get_literal());
    let mut template = "{about}\n\n{usage-heading} {usage}\n".to_owned();
    for (task, names) in TASKS {
        template += &format!("\n{header}{task}:{header:#}\n");
        for command in names.iter().filter_map(|name| cli.find_subcommand(name)) {
            let (name, about) =
                (command.get_name(), command.get_about().cloned().unwrap_or_default());
            template += &format!("  {literal}{name:13}{literal:#}{about}\n");
        }
    }
    template += &format!("\n{header}Options:{header:#}\n{{options}}{{after-help}}");
    cli.help_template(template).after_help(AFTER_HELP)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::Cli;

    #[test]
    fn every_command_is_under_one_task() {
        let cli = Cli::command();
        let mut commands = Vec::from_iter(cli.get_subcommands().map(Command::get_name));
        let mut listed = TASKS.map(|(_, names)| names).concat();
        commands.sort_unstable();
        listed.sort_unstable();
        assert_eq!(listed, commands);
    }
}
