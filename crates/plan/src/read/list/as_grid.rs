//! The `stoker run --grid` that makes the same runs as a list, where there is one.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use stoker_model::{Value, shell};

use super::lines::Line;

/// A parameter as one line gives it.
struct Argument<'a> {
    style: &'static str,
    key: &'a str,
    /// How many words it takes.
    length: usize,
}

/// None unless the lines differ only in the values of options, and hold each combination once.
pub fn command(lines: &[Line]) -> Option<String> {
    let rows: Vec<&[String]> = lines.iter().map(simple_words).collect::<Option<_>>()?;
    let first = *rows.first()?;
    let is_regular = rows.iter().all(|row| row.len() == first.len())
        && HashSet::<_>::from_iter(&rows).len() == rows.len();
    if !is_regular || shell::is_assignment(&first[0]) {
        return None;
    }
    let mut fixed: Vec<&str> = Vec::new();
    let mut axes: IndexMap<&str, IndexSet<&str>> = IndexMap::new();
    let mut styles = IndexSet::new();
    for (at, word) in first.iter().enumerate() {
        if rows.iter().all(|row| row[at] == *word) {
            fixed.push(word);
            continue;
        }
        let Argument { style, key, length } = argument(first, at)?;
        let start = word.find('=').filter(|_| length == 1).map_or("", |end| &word[..=end]);
        let values = rows.iter().map(|row| row[at].strip_prefix(start).filter(|own| is_kept(own)));
        if axes.insert(key, values.collect::<Option<_>>()?).is_some() {
            return None;
        }
        fixed.truncate(fixed.len() + 1 - length);
        styles.insert(style);
    }
    let size = axes.values().try_fold(1, |size: usize, values| size.checked_mul(values.len()))?;
    let style = styles.pop().filter(|_| styles.is_empty() && size == rows.len())?;

    let mut words = vec!["stoker run".to_owned()];
    words.extend((style != "flags").then(|| format!("--style {style}")));
    for (key, values) in axes {
        let are_seeds = key == "seed" && values.iter().all(|own| own.parse::<u32>().is_ok());
        let values = Vec::from_iter(values).join(",");
        words.push(if are_seeds {
            format!("--seeds {values}")
        } else {
            format!("--grid {key}={values}")
        });
    }
    Some(format!("{} -- {}", words.join(" "), fixed.join(" ")))
}

/// Of a line that needs no shell, and in which nothing could be taken for a placeholder.
fn simple_words(line: &Line) -> Option<&[String]> {
    let [words] = &line.steps[..] else { return None };
    line.command.split_whitespace().all(shell::is_plain).then_some(words)
}

/// The parameter whose value is in the word `at`.
fn argument(words: &[String], at: usize) -> Option<Argument<'_>> {
    let is_last = words.get(at + 1).is_none_or(|next| next.starts_with("--"));
    // Parameters are appended, so those of a launcher or of the interpreter cannot move.
    let is_before_script = words[at..].iter().any(|word| word.ends_with(".py") || word == "-m");
    let (style, key, length) = match (words[at].split_once('='), &words[at.checked_sub(1)?]) {
        (Some((flag, _)), _) if flag.starts_with("--") => ("equals", &flag[2..], 1),
        (None, before) if is_last && !before.contains('=') => {
            ("flags", before.strip_prefix("--")?, 2)
        }
        (Some((key, _)), before) if !before.starts_with('-') => ("hydra", key, 1),
        _ => return None,
    };
    (!is_before_script && !key.is_empty() && !key.starts_with('-')).then_some(Argument {
        style,
        key,
        length,
    })
}

/// Whether the value reaches the trainer as it stands here, in any style.
fn is_kept(value: &str) -> bool {
    matches!(Value::unquoted(value), Value::Number(_) | Value::Text(_))
        && !value.is_empty()
        && !value.contains([',', '='])
        && !value.starts_with("--")
}
