//! The words around a name that tell one use of it from another, as in `val loss` and `best loss`.

use std::fmt;

use stoker_model::NAME_JOINERS;

use super::value::Printed;
use super::words::{Phase, has_decimal, is_among, last_word, words};
use crate::clock::is_step_name;

/// After these a number says which, as in `class 3 acc`. After other words it says when or how much.
const NUMBERED: [&str; 6] = ["class", "top", "fold", "task", "layer", "head"];
/// Before a colon these hold for the rest of the line, as in `Test (EMA): loss 0.3, acc 0.9`.
const HEADINGS: [&str; 2] = ["best", "ema"];
/// A value with one of these before it sums up those that have none.
const SUMMARIES: [&str; 5] = ["overall", "average", "avg", "mean", "final"];
/// What stands in brackets after one of these is what the program was told, and not what it found.
const SETTINGS: [&str; 10] = [
    "settings",
    "config",
    "configuration",
    "cfg",
    "args",
    "arguments",
    "namespace",
    "hparams",
    "options",
    "params",
];
/// How many lines above a value its heading may stand.
const HEADING_REACH: usize = 10;

/// A name as the user gives it.
#[derive(Clone)]
pub struct Wanted {
    pub phase: Option<Phase>,
    /// Its other words but for the last.
    leading: Vec<String>,
    /// The last word, which is what is looked for. Digits after it belong to it, as in `acc 1`.
    pub last: Vec<String>,
}

/// Where the words of a name stand. The surest is the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Distance {
    #[default]
    Together,
    /// Its phase is elsewhere in the line, as in `Val: loss 0.3`.
    PhaseInLine,
    InColumn,
    WordsInLine,
    InHeading,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Context {
    /// Only for a name that has no phase itself.
    pub phase: &'static str,
    /// A word that makes it another metric, as `best` does.
    pub qualifier: String,
    pub distance: Distance,
    /// The qualifier is the label of one row among several, such as a class.
    pub is_row: bool,
}

/// What stands around one value.
pub struct Around<'t> {
    /// Its line, up to the name's last word.
    pub before: &'t str,
    /// The lines since the name last had a value.
    pub above: &'t str,
    /// The label of its row, in a table.
    pub row: Option<&'t str>,
    /// The phase of the batches that it may sum up.
    pub inherited: Option<Phase>,
    /// Its line is like the one right above, which stands under the name's heading.
    pub goes_on: bool,
}

impl Wanted {
    pub fn new(text: &str) -> Option<Self> {
        let mut all = Vec::from_iter(
            text.split(NAME_JOINERS).filter(|word| !word.is_empty()).map(str::to_owned),
        );
        let ends = [0, all.len().checked_sub(1)?].into_iter().filter(|_| all.len() > 1);
        let found = ends.into_iter().find_map(|at| Some((at, Phase::of(&all[at])?)));
        let phase = found.map(|(at, phase)| (all.remove(at), phase).1);
        let last = all.split_off(
            all.iter().rposition(|word| word.starts_with(char::is_alphabetic)).unwrap_or(0),
        );
        Some(Self { phase, leading: all, last })
    }

    /// Takes as many of its leading words off the end of a text as stand there. Returns the rest
    /// of the text, and the words that were not found.
    fn strip<'t>(&self, before: &'t str) -> Option<(&'t str, &[String])> {
        let is_boundary = |text: &str| {
            !text.ends_with(|c: char| c.is_ascii_alphanumeric())
                || Phase::of(last_word(text).1).is_some()
        };
        let (mut text, mut best) =
            (before, Some((before, &self.leading[..])).filter(|_| is_boundary(before)));
        for (count, word) in self.leading.iter().enumerate().rev() {
            let joined = text.trim_end_matches(NAME_JOINERS);
            let joined = joined.strip_suffix("'s").unwrap_or(joined);
            let start = joined
                .len()
                .checked_sub(word.len())
                .filter(|&at| joined.get(at..).is_some_and(|own| own.eq_ignore_ascii_case(word)));
            let Some(start) = start else { break };
            text = &joined[..start];
            best = Some((text, &self.leading[..count])).filter(|_| is_boundary(text)).or(best);
        }
        best
    }

    /// Whether a column's title, of which this is what stands before the last word, may be this name.
    pub fn may_be_title(&self, before: &str) -> bool {
        let Some((rest, _)) = self.strip(before) else { return false };
        match words(rest).next_back() {
            // `Box(P` is YOLO's title for `P`.
            Some(word) if !rest.ends_with('(') => {
                self.phase.is_some() && Phase::of(word) == self.phase
            }
            _ => true,
        }
    }

    /// `None` if the value is of another name, or of another phase.
    pub fn context(&self, around: &Around, value: &Printed) -> Option<Context> {
        let (before, missing) = self.strip(around.before)?;
        let (rest, word) = last_word(before.strip_suffix(NAME_JOINERS).unwrap_or(before));
        let adjacent = Phase::of(word).filter(|_| missing.is_empty());
        let before = if adjacent.is_some() { rest } else { before };
        let is_joined = before
            .strip_suffix(['_', '/', '.', '-'])
            .is_some_and(|own| own.ends_with(|c: char| c.is_ascii_alphanumeric()));
        if is_joined && !value.is_listed
            || before.ends_with(|c: char| c.is_ascii_alphanumeric())
            || is_in_settings(before)
        {
            return None;
        }
        let mut context = qualify(
            before,
            around.row.filter(|_| missing.is_empty()),
            value.remark,
            missing.is_empty(),
        );
        let near = value.phase.or(adjacent);
        // In `val_loss 0.6 acc 0.7` the `acc` may be of that phase: enough to keep it apart, not to name it.
        let in_line =
            Phase::all_in(before, self.phase.is_some()).next_back().map(|(_, phase)| phase);
        context.distance = match (self.phase, near.or(in_line)) {
            (None, phase) => {
                context.phase = phase.map_or("", Phase::name);
                Distance::Together
            }
            (wanted, phase @ Some(_)) if wanted != phase => return None,
            (_, Some(_)) if near.is_some() => Distance::Together,
            (_, Some(_)) => Distance::PhaseInLine,
            (wanted, None) if wanted == around.inherited => Distance::PhaseInLine,
            (Some(wanted), None) => {
                let phase = |line| Some(Phase::all_in(line, true).next_back()?.1 == wanted);
                (around.goes_on || is_in_heading(around.above, phase))
                    .then_some(Distance::InHeading)?
            }
        };
        if let Some(label) =
            around.row.filter(|own| !missing.is_empty() && !own.is_empty() && !is_overall(own))
        {
            // A report may have both `M.avg` and `m.avg`.
            let is_row = !words(label).eq(missing);
            let is_alike = words(label)
                .map(str::to_lowercase)
                .eq(missing.iter().map(|own| own.to_lowercase()));
            return is_alike.then(|| Context {
                qualifier: if is_row { label.to_owned() } else { String::new() },
                is_row,
                ..context
            });
        } else if !missing.is_empty() {
            context.distance =
                context.distance.max(self.distance_of(missing, before, around, value)?);
            let is_own = |word: &str| {
                missing.iter().any(|own| own.eq_ignore_ascii_case(word))
                    || is_among(word, &SUMMARIES)
            };
            return words(&context.qualifier)
                .all(is_own)
                .then(|| Context { distance: context.distance, ..Context::default() });
        }
        Some(context)
    }

    fn distance_of(
        &self,
        missing: &[String],
        before: &str,
        around: &Around,
        value: &Printed,
    ) -> Option<Distance> {
        let has_them = |text: &str| {
            let own = Vec::from_iter(words(text));
            own.windows(missing.len()).any(|own| {
                own.iter().zip(missing).all(|(own, word)| own.eq_ignore_ascii_case(word))
            })
        };
        // One letter, as in `D loss`, could be anything.
        if missing.concat().len() < 2 {
            None
        } else if has_them(before) || has_them(value.remark) {
            Some(Distance::WordsInLine)
        } else {
            is_in_heading(around.above, |line| has_them(line).then_some(true))
                .then_some(Distance::InHeading)
        }
    }
}

impl Context {
    /// The context whose values this one sums up.
    pub fn summed_up(&self) -> Option<Self> {
        is_among(&self.qualifier, &SUMMARIES)
            .then(|| Self { qualifier: String::new(), ..self.clone() })
    }
}

/// The words that a user would put before the name.
impl fmt::Display for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        [self.phase, &self.qualifier]
            .iter()
            .filter(|word| !word.is_empty())
            .try_for_each(|word| write!(f, "{word} "))
    }
}

/// `test` says whether a line is the wanted heading or another, or passes over it.
fn is_in_heading<'t>(above: &'t str, test: impl Fn(&'t str) -> Option<bool>) -> bool {
    let mut lines = above.lines().rev().filter(|line| !line.trim().is_empty()).take(HEADING_REACH);
    lines.find_map(|line| Some(test(line)? && !has_decimal(line))).unwrap_or(false)
}

fn qualify(before: &str, row: Option<&str>, remark: &str, may_be_row: bool) -> Context {
    let own = before.strip_suffix(' ').and_then(qualifier).or_else(|| heading(before));
    let remark = Vec::from_iter(
        words(remark).filter(|word| !word.starts_with(|c: char| c.is_ascii_digit())),
    )
    .join(" ");
    let label = row
        .or_else(|| row_label(before).or(numbered_label(before)).filter(|_| may_be_row))
        .filter(|own| !own.is_empty());

    let (qualifier, is_row) = match (own, label) {
        (Some(own), _) => (own, false),
        (_, Some(label)) if is_overall(label) => ("overall", false),
        (_, Some(label)) => (label, true),
        _ if words(before).any(|word| is_among(word, &["overall"])) => ("overall", false),
        _ => (&*remark, false),
    };
    Context { qualifier: qualifier.to_lowercase(), is_row, ..Context::default() }
}

fn is_overall(label: &str) -> bool {
    is_among(label, &["all", "overall", "total", "avg", "average", "mean"])
}

/// The `CITY` of `    CITY: precision 0.8`, which is set in like the rows of a table.
fn row_label(before: &str) -> Option<&str> {
    before.match_indices(": ").find_map(|(colon, _)| {
        let label = before[..colon].rsplit([' ', '\t']).next()?;
        let start = &before[..colon - label.len()];
        let is_set_in = (start.ends_with("  ") || start.ends_with('\t')) && !has_decimal(start);
        let heads_names =
            before[colon + 1..].trim_start().chars().next().is_none_or(char::is_alphabetic);
        (is_set_in
            && heads_names
            && label.starts_with(char::is_alphabetic)
            && Phase::all_in(label, false).next().is_none())
        .then_some(label)
    })
}

/// The `class 3` of `class 3: acc 0.9`.
fn numbered_label(before: &str) -> Option<&str> {
    let label = before.trim_end().strip_suffix([':', ']', '|'])?.trim_end();
    qualifier(label).filter(|own| own.contains(' '))
}

/// The end of a text, if it is such as `best`, `l2` or `class 3`, and not `20ms` or `epoch3`.
fn qualifier(text: &str) -> Option<&str> {
    let (rest, word) = last_word(text);
    let letters = &word[..word.bytes().take_while(u8::is_ascii_alphabetic).count()];
    if letters.is_empty() {
        let (rest, kind) = last_word(rest.strip_suffix([' ', '-', '_'])?);
        return is_among(kind, &NUMBERED).then(|| &text[rest.len()..]);
    }
    let says_when =
        letters != word && (is_among(letters, &["e", "ep", "it"]) || is_step_name(letters));
    // In `loss nan acc nan` the word before `acc` is a value.
    let is_value = is_among(word, &["nan", "inf", "infinity"]);
    (!says_when && !is_value && Phase::of(word).is_none()).then_some(word)
}

/// In `best: 0.9` the word names a value, and heads nothing.
fn heading(text: &str) -> Option<&str> {
    text.rmatch_indices([':', ']']).find_map(|(colon, _)| {
        let (_, word) = last_word(text[..colon].strip_suffix(')').unwrap_or(&text[..colon]));
        let next = text[colon + 1..].trim_start().chars().next();
        (is_among(word, &HEADINGS) && next.is_none_or(char::is_alphabetic)).then_some(word)
    })
}

/// Whether a bracket is open that follows a word such as `config`.
fn is_in_settings(before: &str) -> bool {
    let mut depth = 0;
    before.rmatch_indices(['(', '{', ')', '}']).any(|(at, bracket)| {
        let is_open = matches!(bracket, "(" | "{") && depth == 0;
        depth = (depth + if matches!(bracket, "(" | "{") { -1 } else { 1 }).max(0);
        is_open
            && is_among(
                last_word(before[..at].trim_end_matches([' ', ':', '=', '"', '\''])).1,
                &SETTINGS,
            )
    })
}
