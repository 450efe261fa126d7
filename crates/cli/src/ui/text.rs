//! Messages, and text made safe and short for a terminal.

use std::borrow::Cow;
use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use console::{Style, style};
use stoker_host::process;
use stoker_model::{Latest, Place, Problem, Run, RunId, State, listed};

/// Writes lines for a person. The terminal may be long gone, which must stop nothing.
pub fn tell(lines: &str) {
    _ = io::stderr().write_all(format!("{lines}\n").as_bytes());
}

pub fn warn(problem: &Problem) {
    tell(&warning(problem));
}

pub fn warn_that(message: impl Into<String>, hint: impl Into<String>) {
    warn(&Problem::new(message, hint));
}

/// Says who keeps this process from the store.
pub fn tell_of_lock_holder(pid: Option<u32>) {
    note!("waiting for the store, which is locked by {}", process::describe(pid));
}

/// Somebody's text, with whatever a terminal would act on spelt out.
pub fn clean(text: &str) -> Cow<'_, str> {
    let acts =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(acts) {
        return text.into();
    }
    text.chars().map(|c| if acts(c) { c.escape_default().to_string() } else { c.into() }).collect()
}

/// A command line that can be pasted into a shell.
pub fn command_line(argv: &[String]) -> String {
    fn quote(word: &str) -> Cow<'_, str> {
        if stoker_command::shell::is_plain(word) {
            return word.into();
        }
        match clean(word) {
            Cow::Borrowed(_) => stoker_command::shell::single_quoted(word).into(),
            Cow::Owned(_) => format!("$'{}'", word.as_bytes().escape_ascii()).into(),
        }
    }
    argv.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
}

/// Says that a command alone does not give a run's result, since stoker has edited its sources.
pub fn edits_note(run: &Run, id: RunId) -> Option<String> {
    let files = listed(run.recipe.edits()?.files.iter().map(|own| own.path.display()));
    Some(format!(
        "the command needs stoker's edits of {files}; `stoker checkout {id} FOLDER` writes them out"
    ))
}

pub fn error(problem: &Problem) -> String {
    diagnostic(style("error").red(), problem)
}

/// All that this process has warned of, for a program that reads its JSON.
pub static WARNINGS: Mutex<Vec<Problem>> = Mutex::new(Vec::new());

pub fn warning(problem: &Problem) -> String {
    WARNINGS.lock().unwrap_or_else(PoisonError::into_inner).push(problem.clone());
    diagnostic(style("warning").yellow(), problem)
}

pub fn note(text: &str) -> String {
    format!("{}: {}", style("note").cyan().bold().for_stderr(), clean(text))
}

fn diagnostic(level: console::StyledObject<&str>, problem: &Problem) -> String {
    let excerpt = problem.place.as_deref().map(excerpt).unwrap_or_default();
    let level = level.bold().for_stderr();
    let hint = style("hint").cyan().bold().for_stderr();
    let details =
        String::from_iter(problem.details.iter().map(|line| format!("  {}\n", clean(line))));
    format!(
        "{level}: {}\n{details}{excerpt}{hint}: {}",
        clean(&problem.message),
        clean(&problem.hint)
    )
}

/// The line with a mark under the column. Of a long line, only what is near the mark.
fn excerpt(Place { file, line, column, text }: &Place) -> String {
    const REACH: usize = 60;
    let text = text.replace('\t', " ");
    let offset = column.saturating_sub(1);
    let before: String = text.chars().take(offset).skip(offset.saturating_sub(REACH)).collect();
    let after: String = text.chars().skip(offset).take(REACH).collect();
    let before = clean(&before);
    let after = clean(&after);
    let indent = " ".repeat(console::measure_text_width(&before));
    format!("  --> {}:{line}:{column}\n   | {before}{after}\n   | {indent}^\n", clean(file))
}

pub fn state_style(state: State) -> Style {
    match state {
        State::Succeeded => Style::new().green(),
        State::Stopped => Style::new().blue(),
        State::Failed => Style::new().red(),
        State::Running => Style::new().cyan(),
        State::Queued => Style::new(),
        State::Cancelled | State::Skipped => Style::new().yellow(),
    }
}

/// Up to four digits, in at most eight columns.
pub fn figure(value: f64) -> String {
    match value.abs() {
        size if size == 0.0 || !size.is_finite() => value.to_string(),
        size @ 0.01..1e6 => {
            format!("{value:.*}", (3 - size.log10().floor() as i32).clamp(0, 4) as usize)
        }
        _ => format!("{value:.1e}"),
    }
}

/// `step 1200, val_loss=0.3141`.
pub fn latest(Latest { step, metric, value }: &Latest) -> String {
    let step = step.map(|step| format!("step {step}, ")).unwrap_or_default();
    format!("{step}{metric}={}", figure(value.0))
}

/// `0.4s`, `12s`, `3m05s`, `2h07m` or `3d04h`.
pub fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        ..10 => format!("{:.1}s", duration.as_secs_f64()),
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds @ ..86_400 => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
        seconds => format!("{}d{:02}h", seconds / 86_400, seconds % 86_400 / 3600),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_printed_command_line_gives_bash_the_same_words() {
        let words = ["plain=1", "", "it's $HOME", "学 习", "a\nb\x1b[31m'\\é"].map(String::from);
        let line = command_line(&words);
        assert!(!line.contains(char::is_control));
        let output = std::process::Command::new("bash")
            .args(["-c", &format!("printf '%s|' {line}")])
            .output();
        assert_eq!(String::from_utf8(output.unwrap().stdout).unwrap(), words.join("|") + "|");
    }
}
