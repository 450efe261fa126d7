//! Adding a statement to a program on a line that it has, so that tracebacks keep their numbers.

use ruff_python_ast::Stmt;
use ruff_text_size::Ranged;
use stoker_model::{Edit, is_among};

use crate::program::Program;
use crate::python::syntax::is_simple;

/// Importing these draws nothing, and may have to come before the libraries that are seeded.
const EARLY_MODULES: &str = "__future__ os sys time warnings argparse logging pathlib json math comet_ml isaacgym setproctitle";

fn insertion(at: usize, before: String, after: String) -> Edit {
    Edit { range: at..at, before, after, ..Edit::default() }
}

/// Puts a call, which is `before`, the seed and `after`, between two statements of a block.
fn between(
    previous: Option<&Stmt>,
    next: Option<&Stmt>,
    before: &str,
    after: &str,
) -> Option<Edit> {
    match (previous.filter(|own| is_simple(own)), next.filter(|own| is_simple(own))) {
        (Some(previous), _) => {
            Some(insertion(previous.end().into(), format!("; {before}"), after.to_owned()))
        }
        (_, Some(next)) => {
            Some(insertion(next.start().into(), before.to_owned(), format!("{after}; ")))
        }
        _ => None,
    }
}

/// The edit that makes such a call follow the statement at `position`. A `return` needs another before it.
pub fn after(
    block: &[Stmt],
    position: usize,
    text: &str,
    before: &str,
    after: &str,
) -> (Option<Edit>, Edit) {
    if let Some(value) = block[position].as_return_stmt().and_then(|own| own.value.as_deref()) {
        let (start, end) = (value.start().into(), value.end().into());
        let opening = Edit { range: start..start, before: "((".to_owned(), ..Edit::default() };
        return (Some(opening), insertion(end, format!("), {before}"), format!("{after})[0]")));
    }
    let on_own_line = || {
        let (start, end) = (usize::from(block[position].start()), block[position].end().into());
        let indent = &text[text[..start].rfind(['\n', '\r']).map_or(0, |at| at + 1)..start];
        insertion(end, format!("\n{indent}{before}"), after.to_owned())
    };
    (
        None,
        between(block.get(position), block.get(position + 1), before, after)
            .unwrap_or_else(on_own_line),
    )
}

/// The edit that makes such a call before anything of the entry that could draw.
pub fn at_start(program: &Program, before: &str, after: &str) -> Option<Edit> {
    let entry = program.modules.all.first()?;
    let is_early = |statement: &&Stmt| match statement {
        Stmt::Import(own) => own
            .names
            .iter()
            .all(|own| is_among(own.name.split('.').next().unwrap_or_default(), EARLY_MODULES)),
        Stmt::ImportFrom(own) => own
            .module
            .as_ref()
            .is_some_and(|own| is_among(own.split('.').next().unwrap_or_default(), EARLY_MODULES)),
        Stmt::Expr(own) if own.value.is_string_literal_expr() => true,
        other => {
            is_simple(other)
                && ["os.environ", "sys.path", "warnings."]
                    .iter()
                    .any(|start| entry.source.of(*other).starts_with(start))
        }
    };
    let position = entry.body.iter().take_while(is_early).count();
    let next = entry.body.get(position)?;
    let on_own_line = || insertion(next.start().into(), before.to_owned(), format!("{after}\n"));
    Some(
        between(entry.body[..position].last(), Some(next), before, after)
            .unwrap_or_else(on_own_line),
    )
}
