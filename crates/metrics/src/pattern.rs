//! Users' regular expressions.

use regex::bytes::Regex;
use regex_syntax::ast::{self, Ast};
use stoker_host::bad_glob;
use stoker_model::{MetricSpec, Problem};

/// Refuses a pattern or a glob that does not compile, or that has no group to take a value from.
pub fn check_patterns(spec: &MetricSpec) -> Result<(), Problem> {
    for pattern in spec.metrics.iter().filter_map(|metric| metric.pattern.as_ref()) {
        value_pattern(pattern)?;
    }
    for pattern in &spec.files {
        glob::Pattern::new(pattern).map_err(|error| bad_glob(pattern, &error))?;
    }
    match &spec.outputs {
        Some(outputs) if regex(outputs)?.captures_len() < 2 => Err(Problem::new(
            format!("`{outputs}` has no group to take a folder from"),
            "put the folder's part in brackets, as in `Saved to (.+)`",
        )
        .about(outputs)),
        _ => Ok(()),
    }
}

/// Compiles a user's regular expression, in which `^` and `$` are the ends of a line.
pub fn regex(pattern: &str) -> Result<regex::bytes::Regex, Problem> {
    regex::bytes::RegexBuilder::new(pattern).multi_line(true).build().map_err(|error| {
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        let hint = "put a backslash before a literal ( [ or {; look-around is not supported";
        Problem::new(format!("`{pattern}` is not a regular expression: {cause}"), hint)
            .about(pattern)
    })
}

/// Compiles a metric's pattern, and tells which group holds the value: the first not named `step`.
///
/// That group is widened to take a sign, thousands, an exponent, `nan` and `inf`. Otherwise the usual `([0-9.]+)`
/// would read `1e-3` as 1, and give a run that diverged its last good value.
pub fn value_pattern(pattern: &str) -> Result<(Regex, usize), Problem> {
    regex(pattern)?;
    let tree = ast::parse::Parser::new().parse(pattern).ok();
    let Some(group) = tree.as_ref().and_then(value_group) else {
        let message = format!("`{pattern}` has no group to take a number from");
        let hint = "put the number's part in brackets, as in `loss ([0-9.]+)`";
        return Err(Problem::new(message, hint).about(pattern));
    };
    let start = group.ast.span().start.offset;
    let end = group.ast.span().end.offset;
    let before = &pattern[..start];
    let inner = &pattern[start..end];
    let after = &pattern[end..];
    // Only where the pattern says what stands before: elsewhere a dash may be a hyphen.
    let lead = pattern[..group.span.start.offset].trim_end_matches(['+', '*', '?']);
    let sign = if lead.ends_with([' ', '=', ':']) || lead.ends_with(r"\s") { "[-+]?" } else { "" };
    let tail = r"(?:(?:,[0-9]{3})+\.[0-9]+)?(?:[eE][-+]?[0-9]+)?";
    let widened =
        format!(r"{before}{sign}(?:{inner}){tail}|[-+]?(?i-u:\b(?:nan|inf|infinity)\b){after}");
    Ok((regex(&widened)?, group.capture_index().unwrap_or(0) as usize))
}

fn value_group(tree: &Ast) -> Option<&ast::Group> {
    match tree {
        Ast::Group(group) => match &group.kind {
            ast::GroupKind::CaptureName { name, .. } if name.name == "step" => None,
            ast::GroupKind::NonCapturing(_) => value_group(&group.ast),
            _ => Some(group),
        },
        Ast::Repetition(repetition) => value_group(&repetition.ast),
        Ast::Alternation(alternation) => alternation.asts.iter().find_map(value_group),
        Ast::Concat(concat) => concat.asts.iter().find_map(value_group),
        _ => None,
    }
}
