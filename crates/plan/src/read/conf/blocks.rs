//! The syntax of block `.conf` files.

use stoker_model::{Key, Params, Problem, Value, inside_quotes};

use crate::source::{Position, Source, starts_comment};

pub struct Block {
    pub start: Position,
    pub repeat: usize,
    pub params: Params,
}

pub fn parse(source: &Source) -> Result<Vec<Block>, Problem> {
    let mut blocks: Vec<Block> = Vec::new();
    // A `[N]` opens a block that blank lines do not close until it has a key.
    let mut is_open = false;
    for (line, whole) in source.lines() {
        let comment =
            whole.match_indices('#').map(|(at, _)| at).find(|&at| starts_comment(whole, at));
        let text = whole[..comment.unwrap_or(whole.len())].trim_end();
        let start = Position::within(line, text, text.len() - text.trim_start().len());
        let is_waiting = blocks.last().is_some_and(|block| block.params.is_empty());
        if text.is_empty() {
            is_open &= is_waiting || comment.is_some();
        } else if text.trim_start().starts_with('[') {
            let repeat = repeat(text.trim()).map_err(|problem| problem.at(source.place(start)))?;
            blocks.push(Block { start, repeat, params: Params::new() });
            is_open = true;
        } else {
            let (key, value) = assignment(text).map_err(|(offset, problem)| {
                problem.at(source.place(Position::within(line, text, offset)))
            })?;
            match blocks.last_mut().filter(|_| is_open) {
                Some(block) => _ = block.params.insert(key, value),
                None => blocks.push(Block { start, repeat: 1, params: [(key, value)].into() }),
            }
            is_open = true;
        }
    }
    if let Some(empty) = blocks.iter().find(|block| block.params.is_empty()) {
        let problem =
            Problem::new("no block follows this repeat count", "remove it, or add its keys");
        return Err(problem.at(source.place(empty.start)));
    }
    blocks.retain(|block| block.repeat > 0);
    Ok(blocks)
}

fn repeat(text: &str) -> Result<usize, Problem> {
    let count = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')?.trim().parse().ok());
    let hint = "`[3]` runs the next block three times; there are no named sections";
    count.ok_or_else(|| Problem::new(format!("`{text}` is not a repeat count"), hint))
}

/// Reads `key = value`, or gives the offset of what is wrong.
fn assignment(text: &str) -> Result<(Key, Value), (usize, Problem)> {
    let is_key = |key: &str| !key.is_empty() && !key.contains(char::is_whitespace);
    let Some((key, value)) = text.split_once('=').filter(|(key, _)| is_key(key.trim())) else {
        let hint = "each line is `key = value`, a repeat count such as `[3]`, or a `#` comment";
        return Err((0, Problem::new("this line is not a key with a value", hint)));
    };
    let is_spaced = |&at: &usize| {
        value[..at].ends_with(char::is_whitespace)
            && value[at + 1..].starts_with(char::is_whitespace)
    };
    if let Some(second) = value.match_indices('=').map(|(at, _)| at).find(is_spaced) {
        let hint = "two lines seem to be joined: put each key on its own line";
        return Err((key.len() + 1 + second, Problem::new("a second ` = ` on one line", hint)));
    }
    Ok((key.trim().into(), typed(value.trim())))
}

fn typed(text: &str) -> Value {
    if let Some(items) = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        // Lists are often Python's own print of one: `['a', 'b']`.
        let items = items.split(',').map(str::trim).filter(|item| !item.is_empty());
        return Value::List(
            items.map(|item| Value::foreign(inside_quotes(item).unwrap_or(item))).collect(),
        );
    }
    match text {
        "None" => Value::Null,
        _ if text.eq_ignore_ascii_case("true") => Value::Bool(true),
        _ if text.eq_ignore_ascii_case("false") => Value::Bool(false),
        _ => Value::foreign(text),
    }
}
