//! The `stoker run --grid` that makes the same command lines as a list, where there is one.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use stoker_command::shell;
use stoker_model::{Value, placeholder};

use super::lines::Line;

/// None unless the lines differ only in the values of options, and hold each combination once.
pub fn command(lines: &[Line]) -> Option<String> {
    let rows: Vec<&[String]> = lines.iter().map(simple_words).collect::<Option<_>>()?;
    let first = *rows.first()?;
    let is_regular = rows.iter().all(|row| row.len() == first.len())
        && HashSet::<_>::from_iter(&rows).len() == rows.len();
    if rows.len() < 2 || !is_regular || shell::is_assignment(&first[0]) {
        return None;
    }
    // Each value gets a placeholder, since its place in the line may matter.
    let mut command = first.to_vec();
    let mut axes: IndexMap<&str, IndexSet<&str>> = IndexMap::new();
    let mut would_be_appended = false;
    for at in (0..first.len()).filter(|&at| rows.iter().any(|row| row[at] != first[at])) {
        let (name, start) = match first[at].find('=') {
            Some(end) => (&first[at][..end], &first[at][..=end]),
            None => (first[..at].last().filter(|own| own.starts_with('-'))?.as_str(), ""),
        };
        let key = name.trim_start_matches('-');
        let values = rows.iter().map(|row| row[at].strip_prefix(start).filter(|own| is_kept(own)));
        command[at] = format!("{start}{{{key}}}");
        would_be_appended |= !name.starts_with("--");
        let is_new = axes.insert(key, values.collect::<Option<_>>()?).is_none();
        (is_new && placeholder::is_template(&command[at])).then_some(())?;
    }
    let size = axes.values().try_fold(1, |size: usize, values| size.checked_mul(values.len()))?;

    let flag = |(key, values): (&str, IndexSet<&str>)| {
        let are_seeds = key == "seed" && values.iter().all(|own| own.parse::<u32>().is_ok());
        let values = Vec::from_iter(values).join(",");
        if are_seeds { format!("--seeds {values}") } else { format!("--grid {key}={values}") }
    };
    let style = would_be_appended.then(|| "--style none".to_owned());
    let flags = Vec::from_iter(style.into_iter().chain(axes.into_iter().map(flag)));
    (size == rows.len()).then(|| format!("stoker run {} -- {}", flags.join(" "), command.join(" ")))
}

/// Of a line that needs no shell, and in which nothing could be taken for a placeholder.
fn simple_words(line: &Line) -> Option<&[String]> {
    let [words] = &line.steps[..] else { return None };
    line.command.split_whitespace().all(shell::is_plain).then_some(words)
}

/// Whether the value reaches the trainer as it stands here.
fn is_kept(value: &str) -> bool {
    matches!(Value::unquoted(value), Value::Number(_) | Value::Text(_))
        && !value.is_empty()
        && !value.contains([',', '='])
        && !value.starts_with("--")
}
