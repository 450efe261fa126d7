//! Which program a command starts, and with which arguments.

use stoker_command::shell;
use stoker_model::placeholder::{self, Piece};
use stoker_model::{Command, Inquiry, is_among, rough_words};

/// These start the rest of their command on this system, and in the same folder.
const WRAPPERS: &str = "env nice nohup time timeout stdbuf taskset numactl xvfb-run exec uv poetry \
    pipenv pixi conda mamba micromamba srun mpirun mpiexec torchrun accelerate deepspeed horovodrun";
/// These modules start a script that follows them.
const LAUNCHING_MODULES: &str = "torch.distributed.run torch.distributed.launch \
    accelerate.commands.launch paddle.distributed.launch pdb cProfile";
const MOST_SPELLINGS: usize = 64;

pub enum Target {
    Script(String),
    Module(String),
    ShellScript(String),
}

pub struct Start {
    pub target: Target,
    pub arguments: Vec<String>,
    /// Where the arguments begin among the command's words. `None` inside a shell command.
    pub offset: Option<usize>,
}

impl Start {
    /// `None` for a program whose sources cannot be known.
    pub fn of(command: &Command) -> Option<Self> {
        let words = command.words();
        let script = (0..words.len()).find(|&at| shell::wants_script(&words[..at]));
        match (command, script) {
            (Command::Shell(script), _) => Self::in_shell(script),
            (_, Some(2)) => Self::in_shell(&words[2]).filter(|_| words.len() == 3),
            _ => Self::in_words(&words),
        }
    }

    /// The program that a shell script only hands its arguments to, as by `python train.py "$@"`.
    pub fn behind(script: &str, arguments: &[String]) -> Option<Self> {
        const ALL: &str = "{arguments}";
        let script = ["\"$@\"", "\"${@}\"", "$@", "$*"]
            .iter()
            .fold(script.to_owned(), |script, all| script.replace(all, ALL));
        let is_taken_apart = shell::commands(&script)
            .iter()
            .any(|(_, words)| words.iter().any(|word| is_among(word, "shift getopts --")));
        let mut start = Self::in_shell(&script)?;
        let is_handed_on = start.arguments.pop().is_some_and(|last| last == ALL)
            && script.matches(ALL).count() == 1;
        start.arguments.extend_from_slice(arguments);
        (is_handed_on && !is_taken_apart).then_some(start)
    }

    /// The last program, since that is the one that appended parameters could reach.
    fn in_shell(script: &str) -> Option<Self> {
        let commands = shell::commands(script);
        if commands.iter().any(|(_, words)| is_among(words[0], "cd pushd")) {
            return None;
        }
        let start = commands.iter().rev().find_map(|(_, words)| {
            let own = words.iter().take_while(|word| !word.contains(['>', '<']));
            Self::in_words(&rough_words(&Vec::from_iter(own.copied()).join(" ")))
        })?;
        let is_plain = !start.arguments.iter().any(|word| word.contains(['$', '`']));
        is_plain.then_some(Self { offset: None, ..start })
    }

    fn in_words(words: &[String]) -> Option<Self> {
        let first = words.iter().position(|word| !shell::is_assignment(word))?;
        let program = base_name(&words[first]);
        let is_python = |name: &str| name.starts_with("python") || name == "ipython";
        let starts_at = |at: usize, target| {
            Some(Self { target, arguments: words[at + 1..].to_vec(), offset: Some(at + 1) })
        };
        if program.ends_with(".sh") {
            return starts_at(first, Target::ShellScript(words[first].clone()));
        }
        if is_among(program, "sh bash zsh dash") {
            let script = words.get(first + 1).filter(|word| !word.starts_with('-'))?;
            return starts_at(first + 1, Target::ShellScript(script.clone()));
        }
        let has_options = words.get(first + 1).is_some_and(|word| word.starts_with('-'));
        // With options, `env` may change the folder or take the view away.
        if !(is_python(program) || program.ends_with(".py") || is_among(program, WRAPPERS))
            || program == "env" && has_options
        {
            return None;
        }
        for (at, word) in words.iter().enumerate().skip(first) {
            let before = words[..at].last().map_or("", String::as_str);
            let is_elsewhere = is_among(base_name(word), "docker podman apptainer singularity ssh")
                || word.starts_with("--container")
                || word.starts_with("--chdir");
            if is_elsewhere || word == "-c" && is_python(base_name(before)) {
                return None;
            } else if is_among(before, "-m --module") && !is_among(word, LAUNCHING_MODULES) {
                return starts_at(at, Target::Module(word.clone()));
            } else if word.ends_with(".py") && !word.starts_with('-') {
                return starts_at(at, Target::Script(word.clone()));
            }
        }
        None
    }
}

fn base_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

/// What a word can become once its placeholders are filled. `*` stands for a value that is not known.
pub fn spellings(word: &str, inquiry: &Inquiry) -> Vec<String> {
    placeholder::pieces(word).into_iter().fold(vec![String::new()], |starts, piece| {
        let ends = match piece {
            Piece::Text(text) => vec![text],
            Piece::Name(name) => match inquiry.texts.get(name).filter(|texts| !texts.is_empty()) {
                Some(texts) => texts.iter().map(String::as_str).collect(),
                None => vec!["*"],
            },
        };
        concatenations(&starts, &ends)
    })
}

/// Each start with each end, up to a limit.
pub fn concatenations(starts: &[String], ends: &[impl AsRef<str>]) -> Vec<String> {
    let all = starts
        .iter()
        .flat_map(|start| ends.iter().map(move |end| format!("{start}{}", end.as_ref())));
    all.take(MOST_SPELLINGS).collect()
}
