//! What libraries, and Python itself, print after the cause of a failure.

use std::sync::LazyLock;

use regex::Regex;

/// Begins a traceback that Python has survived, as it does while it shuts down.
const IGNORED: [&str; 2] = ["Exception ignored ", "Error in atexit._run_exitfuncs"];
const HYDRAS_LAST: &str = "Set the environment variable HYDRA_FULL_ERROR=1";
const HYDRAS_JOB: &str = "Error executing job with overrides";

fn pattern(alternatives: &[&str]) -> Regex {
    Regex::new(&format!("^({})", alternatives.join("|"))).expect("a valid pattern")
}

/// Python's, which the line of source follows.
static WARNING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\S+:[0-9]+: [A-Za-z]*Warning: ").expect("a valid pattern"));
static EXIT_CHATTER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        HYDRAS_LAST,
        "wandb:",
        r"COMET (INFO|WARNING):",
        r"\[neptune\] ",
        // torch's C++ warnings.
        r"\[W[0-9 \]]",
        "ResourceWarning: ",
        "srun: (error: [^ ]+: tasks? [0-9]|Terminating |Job step aborted)",
        r"make(\[[0-9]+\])?: \*\*\* \[",
        r"ERROR conda\.cli\.main_run",
    ])
});
static BAR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[0-9]%\|.*\]$").expect("a valid pattern"));
/// How Hydra's messages about a configuration begin. They come with no traceback.
static HYDRAS_OWN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        "(In '[^']*': )?Could not ",
        "In '[^']*': ",
        "Cannot find ",
        "Error (merging|parsing|resolving) ",
        "Ambiguous value ",
        "You must specify ",
        "Multiple values ",
        "Primary config ",
        "(mismatched|extraneous) input ",
        "no viable alternative ",
        "missing EQUAL ",
        "LexerNoViableAltException",
    ])
});

/// The lines that could say why a run failed.
pub(crate) fn strip<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let mut kept = Vec::new();
    let mut rest = lines.iter().copied().peekable();
    while let Some(line) = rest.next() {
        if IGNORED.iter().any(|start| line.starts_with(start)) {
            rest.next_if(|line| line.starts_with("Traceback "));
            while rest.next_if(|line| line.starts_with(' ')).is_some() {}
            rest.next();
        } else if WARNING.is_match(line) {
            rest.next_if(|line| line.starts_with("  "));
        } else if !EXIT_CHATTER.is_match(line) || line.starts_with("wandb: ERROR") {
            kept.push(line);
        }
    }
    // tqdm draws its bar once more as the program ends.
    if matches!(kept[..], [.., before, last] if BAR.is_match(last) && !BAR.is_match(before)) {
        kept.pop();
    }
    kept
}

/// The start of the message with which Hydra has ended the run, if it has.
pub(crate) fn hydras_message(lines: &[&str]) -> Option<String> {
    let lines = &lines[..lines.iter().rposition(|line| line.starts_with(HYDRAS_LAST))?];
    let start = match lines.iter().rposition(|line| line.starts_with(HYDRAS_JOB)) {
        Some(job) => job + 1,
        None => lines.iter().rposition(|line| HYDRAS_OWN.is_match(line))?,
    };
    match lines[start..] {
        [first, cause, ..] if first.ends_with(':') => Some(format!("{first} {}", cause.trim())),
        [first, ..] => Some(first.to_owned()),
        [] => None,
    }
}
