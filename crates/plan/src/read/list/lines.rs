//! The lines of a list, and the simple commands in each.

use stoker_command::shell::{self, Scanner};
use stoker_model::Problem;

use crate::source::{Position, Source};

pub struct Line {
    /// Where it starts.
    pub number: usize,
    pub command: String,
    /// The words of each of its simple commands.
    pub steps: Vec<Vec<String>>,
}

impl Line {
    pub fn locate(&self, problem: Problem, source: &Source) -> Problem {
        problem.at(source.place(Position { line: self.number, column: 1 }))
    }
}

/// With continuations joined and comments dropped.
pub fn of(source: &Source) -> Vec<Line> {
    let mut joined = Vec::new();
    let mut open: Option<(usize, String)> = None;
    for (line, text) in source.lines() {
        let (first, mut command) = open.take().unwrap_or((line, String::new()));
        let text = text.trim_end();
        let backslashes = text.len() - text.trim_end_matches('\\').len();
        if backslashes % 2 == 1 && !text.trim_start().starts_with('#') {
            command.push_str(&text[..text.len() - 1]);
            open = Some((first, command));
        } else if let Some(start) = unfinished(&(command.clone() + text)) {
            open = Some((first, format!("{start} ")));
        } else {
            joined.push((first, command + text));
        }
    }
    let line = |(number, text): (usize, String)| {
        let command = shell::without_trailing_comment(text.trim()).to_owned();
        (!command.is_empty()).then(|| Line { number, steps: steps(&command), command })
    };
    joined.into_iter().chain(open).filter_map(line).collect()
}

/// A line that ends in `&&`, `||` or `|`, without its comment. The next one belongs to it.
fn unfinished(line: &str) -> Option<&str> {
    let line = shell::without_trailing_comment(line);
    let is_bare = shell::bare_chars(line).last().is_some_and(|(at, _)| at + 1 == line.len());
    (is_bare && (line.ends_with("&&") || line.ends_with('|'))).then_some(line)
}

/// A step from its program on.
pub fn without_assignments(step: &[String]) -> &[String] {
    &step[step.iter().take_while(|word| shell::is_assignment(word)).count()..]
}

fn steps(command: &str) -> Vec<Vec<String>> {
    let mut steps = Vec::new();
    let mut step = String::new();
    let mut scanner = Scanner::default();
    let mut nesting = 0usize;
    for c in command.chars() {
        let bare = scanner.step(c);
        match c {
            '(' if bare && (nesting > 0 || step.ends_with(['$', '='])) => nesting += 1,
            ')' if bare && nesting > 0 => nesting -= 1,
            _ if nesting > 0 => {}
            ';' | '&' | '|' if bare => steps.push(std::mem::take(&mut step)),
            _ => step.push(c),
        }
    }
    steps.push(step);
    let words = steps.iter().map(|step| stoker_model::rough_words(step));
    words.filter(|words| !words.is_empty()).collect()
}
