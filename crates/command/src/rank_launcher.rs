//! Programs such as `torchrun` that start ranks inside a run, and the ports that they meet on.

use std::fmt::Display;

use stoker_model::is_among;

use crate::shell;

/// A launcher of ranks, as one command starts it.
#[derive(Debug, PartialEq)]
pub struct RankLauncher<'a, Word> {
    /// The program or the module, without its folder.
    pub name: &'a str,
    /// The words between it and its script.
    pub options: &'a [Word],
    /// The position of the last word that names it.
    last_word: usize,
    /// It is surely what the command runs, and not an argument of some other program.
    is_program: bool,
}

const PROGRAMS: [&str; 8] = [
    "deepspeed",
    "horovodrun",
    "mpiexec",
    "mpirun",
    "paddle.distributed.launch",
    "torch.distributed.launch",
    "torch.distributed.run",
    "torchrun",
];

/// Words that go before a program without being it.
const PREFIXES: &str = "do else env exec nice nohup then time { \\\n";
/// Programs that start another one, as in `uv run torchrun`.
const RUNNERS: &str = "conda hatch mamba micromamba pdm pipenv pixi poetry uv";
const RUNNER_OPTIONS_WITH_VALUES: &str = "--cwd --directory --environment --extra --group --name --package --prefix --project --python --with -e -n -p";

fn file_name(word: &str) -> &str {
    word.trim_start_matches('(').rsplit('/').next().unwrap_or_default()
}

/// Where the program or Python module is that a command runs in the end.
fn program_position<'a>(word: impl Fn(usize) -> &'a str) -> usize {
    let mut at = 0;
    loop {
        at += match file_name(word(at)) {
            _ if shell::is_assignment(word(at)) => 1,
            name if is_among(name, RUNNERS) && word(at + 1) == "run" => 2,
            name if is_among(name, PREFIXES) || name.starts_with("python") => 1,
            _ if is_among(word(at), RUNNER_OPTIONS_WITH_VALUES) => 2,
            _ if word(at).starts_with('-') => 1,
            _ => return at,
        };
    }
}

impl<'a, Word: AsRef<str>> RankLauncher<'a, Word> {
    /// It may also stand behind a program that is not known, such as a container's. One that is
    /// named after the script, or after an option, is only an argument.
    pub fn find(words: &'a [Word]) -> Option<Self> {
        let word = |position: usize| words.get(position).map_or("", AsRef::as_ref);
        let is_script = |at: &usize| word(*at).trim_end_matches(['"', '\'', ')']).ends_with(".py");
        let script = (0..words.len()).find(is_script).unwrap_or(words.len());
        let program = program_position(word);
        let may_be_run = |&at: &usize| {
            at == program || at > program && !word(at - 1).starts_with('-') && script < words.len()
        };
        (0..script).filter(may_be_run).find_map(|at| {
            let (name, last_word) = match file_name(word(at)) {
                "accelerate" if word(at + 1) == "launch" => ("accelerate", at + 1),
                "accelerate-launch" | "accelerate.commands.launch" => ("accelerate", at),
                name => (PROGRAMS.into_iter().find(|&known| known == name)?, at),
            };
            let names_module =
                |at: &usize| is_among(word(*at), "-m --module --no_python --no-python");
            let end = (last_word + 1..script).find(names_module).unwrap_or(script);
            let options = &words[last_word + 1..end];
            Some(Self { name, options, last_word, is_program: at == program })
        })
    }

    /// Whether stoker itself adds the [option for its port](Self::port_option).
    pub fn is_given_port(&self) -> bool {
        self.is_program
    }

    /// Its ranks meet those of other machines, on a port that all of them must know.
    fn spans_machines(&self) -> bool {
        let count = self.option(&["--nnodes", "--num_machines", "--num_nodes"]);
        count.is_some_and(|(_, count)| !matches!(count, "1" | "1:1"))
    }

    /// The first of `flags` that it is given, with the value. `-` and `_` are the same to most.
    pub fn option(&self, flags: &[&'static str]) -> Option<(&'a str, &'a str)> {
        self.options.iter().enumerate().find_map(|(at, word)| {
            let next = self.options.get(at + 1).map_or("", AsRef::as_ref);
            let (flag, value) = word.as_ref().split_once('=').unwrap_or((word.as_ref(), next));
            let is_same = |known: &&str| known.replace('-', "_") == flag.replace('-', "_");
            flags.iter().any(is_same).then_some((flag, value))
        })
    }

    /// The option that it needs to learn its port, if no variable tells it and it has none yet.
    fn missing_port_flag(&self) -> Option<&'static str> {
        // These would meet on 29400, where two runs can even join each other.
        let is_elastic = self.option(&["--rdzv_backend"]).is_some_and(|(_, own)| own == "c10d")
            && self.option(&["--standalone"]).is_none();
        let flag = match self.name {
            "accelerate" => "--main_process_port",
            "deepspeed" => "--master_port",
            "torchrun" | "torch.distributed.run" if is_elastic => "--rdzv_endpoint",
            _ => return None,
        };
        (self.option(&[flag]).is_none() && !self.spans_machines()).then_some(flag)
    }

    /// The missing option for the port, with its value, as one word.
    pub fn port_option(&self, port: impl Display) -> Option<String> {
        self.missing_port_flag().map(|flag| match flag {
            "--rdzv_endpoint" => format!("{flag}=127.0.0.1:{port}"),
            _ => format!("{flag}={port}"),
        })
    }
}

/// Gives `port` to each launcher that reads it from no variable, also in the script of `sh -c`.
pub(crate) fn pass_port(argv: &mut Vec<String>, port: &dyn Display) {
    if let Some(at) = script_position(argv) {
        let script = &argv[at];
        let mut insertions = Vec::new();
        for (ends, words) in shell::commands(script) {
            let launcher = RankLauncher::find(&words).filter(RankLauncher::is_given_port);
            insertions.extend(
                launcher.and_then(|own| Some((ends[own.last_word], own.port_option(port)?))),
            );
        }
        for (end, option) in insertions.into_iter().rev() {
            argv[at].insert_str(end, &format!(" {option}"));
        }
    } else if let Some(launcher) = RankLauncher::find(argv).filter(RankLauncher::is_given_port)
        && let Some(option) = launcher.port_option(port)
    {
        argv.insert(launcher.last_word + 1, option);
    }
}

/// Whether a command starts a launcher of ranks, itself or in the script of `sh -c`.
pub(crate) fn is_in(argv: &[String]) -> bool {
    any_in(argv, |_| true)
}

/// Whether it starts one for several machines, whose port is the user's affair.
pub fn spans_machines(argv: &[String]) -> bool {
    any_in(argv, |launcher| launcher.spans_machines())
}

fn any_in(argv: &[String], test: impl Fn(RankLauncher<&str>) -> bool) -> bool {
    let commands = match script_position(argv) {
        Some(at) => shell::commands(&argv[at]).into_iter().map(|(_, words)| words).collect(),
        None => vec![argv.iter().map(String::as_str).collect::<Vec<_>>()],
    };
    commands.iter().any(|words| RankLauncher::find(words).is_some_and(&test))
}

fn script_position(argv: &[String]) -> Option<usize> {
    (2..argv.len()).find(|&at| shell::wants_script(&argv[..at]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_port(argv: &[&str]) -> String {
        let mut argv = Vec::from_iter(argv.iter().map(|&word| word.to_owned()));
        pass_port(&mut argv, &7);
        argv.join(" ")
    }

    #[test]
    fn only_a_launcher_that_has_no_port_gets_one() {
        for (command, expected) in [
            ("uv run deepspeed t.py", "uv run deepspeed --master_port=7 t.py"),
            ("bin/accelerate launch -m pkg", "bin/accelerate launch --main_process_port=7 -m pkg"),
            (
                "torchrun --rdzv-backend c10d t.py",
                "torchrun --rdzv_endpoint=127.0.0.1:7 --rdzv-backend c10d t.py",
            ),
            (
                "conda run -n a --no-capture-output deepspeed x",
                "conda run -n a --no-capture-output deepspeed --master_port=7 x",
            ),
            ("torchrun t.py", ""),
            ("accelerate launch --num_machines 2 t.py", ""),
            ("conda run -n deepspeed python t.py", ""),
            ("docker run deepspeed/deepspeed python t.py", ""),
            ("bash train.sh deepspeed config.py", ""),
            ("python -m pkg -s deepspeed -m gpt", ""),
            ("accelerate launch --main-process-port=0 t.py", ""),
            ("python t.py deepspeed a.py", ""),
            ("trainer fit deepspeed", ""),
            ("pip install deepspeed setup.py", ""),
        ] {
            let expected = if expected.is_empty() { command } else { expected };
            assert_eq!(with_port(&Vec::from_iter(command.split(' '))), expected);
            assert_eq!(with_port(&["sh", "-c", command]), format!("sh -c {expected}"));
        }
    }

    #[test]
    fn each_command_of_a_script_counts_and_no_quoted_text() {
        assert_eq!(
            with_port(&[
                "sh",
                "-c",
                "python a.py&&A=1 deepspeed \\\n b.py; echo 'deepspeed c.py' # deepspeed d.py\ndeepspeed \"e.py\""
            ]),
            "sh -c python a.py&&A=1 deepspeed --master_port=7 \\\n b.py; echo 'deepspeed c.py' # deepspeed d.py\ndeepspeed --master_port=7 \"e.py\""
        );
    }
}
