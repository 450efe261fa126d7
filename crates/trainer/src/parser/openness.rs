//! Whether a program may take options that its sources do not declare.

use ruff_python_ast::{Expr, Stmt};
use stoker_model::is_among;

use crate::config::syntax_of;
use crate::python::syntax::{items, last_name, text};
use crate::python::{Call, Index, Modules};

/// These make options in ways that are not followed.
const PARSING_PACKAGES: &str = "jsonargparse simple_parsing draccus pyrallis docopt argh plac tap \
    defopt cyclopts getopt chz clize argbind pydantic_settings";
/// What these packages call `run` or `main` reads no option of the program's.
const PLAIN_PACKAGES: &str = "subprocess asyncio absl typer tyro hydra wandb mlflow tensorflow torch \
    unittest cProfile os sys re";

/// What becomes of an option that is not declared.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Others {
    /// It is an error, or is ignored.
    #[default]
    Refused,
    /// The program hands over to code that was not read, which may look at the command line.
    Perhaps,
    /// A library or a loop adds more.
    Options,
    /// The program reads `sys.argv` itself.
    ByHand,
    /// The program splits each word at `=` itself.
    Assignments { has_dashes: bool },
    /// The words of Hugging Face's `TrainingArguments`, where false is a value.
    HuggingFace,
}

impl Others {
    pub fn is_open(self) -> bool {
        !matches!(self, Self::Refused | Self::Perhaps)
    }
}

/// Hugging Face's scripts read all their options from a file if that is their only argument.
pub fn takes_only_a_file(index: &Index, arguments: &[String]) -> bool {
    let reads_file = index.calls_of("parse_json_file parse_yaml_file").next().is_some();
    reads_file && matches!(arguments, [only] if syntax_of(only).is_some())
}

/// `given` counts the arguments that the command has already.
pub fn others(index: &Index, modules: &Modules, given: usize, has_overrides: bool) -> Others {
    let is_foreign = |call: &Call| index.definitions(call.name).is_empty();
    let parses = Vec::from_iter(
        index
            .calls_of("parse_args parse_known_args parse_intermixed_args")
            .filter(|call| is_parsers(call)),
    );
    let is_strict = parses.iter().any(|call| call.name != "parse_known_args");
    let mut unbounded = index
        .argv
        .iter()
        .filter(|(_, last)| last.is_none_or(|last| last > given as u64))
        .peekable();
    let reads_argv = unbounded.peek().is_some() && !is_strict && !has_overrides;

    if let Some(scope) = unbounded
        .map(|(node, _)| node.scope)
        .find(|&scope| reads_argv && splits_at_equals(index, scope))
    {
        let source = &index.source(scope).text;
        return Others::Assignments {
            has_dashes: source.contains("'--") || source.contains("\"--"),
        };
    }
    if index.calls_of("HfArgumentParser TrlParser").next().is_some()
        && index.mentions("TrainingArguments")
    {
        return Others::HuggingFace;
    }
    let has_own_parser = index.calls().any(|call| call.name.ends_with("Parser"));
    let is_extended = |call: &Call| {
        let takes_parser =
            call.values().any(|own| last_name(own).to_lowercase().ends_with("parser"));
        let is_computed = call.name == "add_argument"
            && call.node.arguments.args.first().and_then(text).is_none();
        is_computed
            || is_foreign(call)
                && takes_parser
                && !is_among(call.name, "print isinstance ArgumentParser add_parser")
            || call.name.ends_with("CLI")
            || call.keyword("ignore_unknown_options").is_some()
    };
    let is_open = reads_argv
        && index.calls_of("system Popen run call check_call execvp").next().is_some()
        || index.mentions("STOKER_PARAMS")
        || index.mentions("ignore_unknown_options")
        || modules.packages.iter().any(|name| is_among(name, PARSING_PACKAGES))
        || !parses.is_empty() && !has_own_parser
        || !has_overrides && parses.iter().any(|call| keeps_the_rest(index, call))
        || index.calls().any(is_extended);
    let hands_over = |call: &Call| {
        let is_entry = is_among(call.name, "main cli cli_main launch run")
            || call.name.starts_with("run_")
            || call.name.contains("args");
        is_entry && is_foreign(call) && {
            let callee = index.callee(call);
            let package = callee.split('.').next().unwrap_or_default();
            modules.packages.contains(package) && !is_among(package, PLAIN_PACKAGES)
        }
    };
    match is_open {
        true => Others::Options,
        false if reads_argv => Others::ByHand,
        false if !is_strict && index.calls().any(hands_over) => Others::Perhaps,
        false => Others::Refused,
    }
}

/// A project's own function may have the name of the parser's method.
fn is_parsers(call: &Call) -> bool {
    call.node.func.is_attribute_expr()
}

fn splits_at_equals(index: &Index, scope: usize) -> bool {
    let is_at_equals = |call: &Call| call.values().next().and_then(text) == Some("=");
    index.calls_of("split partition").any(|call| call.scope == scope && is_at_equals(call))
}

/// Whether what `parse_known_args` has left over is looked at.
fn keeps_the_rest(index: &Index, call: &Call) -> bool {
    call.name == "parse_known_args"
        && match &call.onward[0] {
            Stmt::Assign(own) => match items(&own.targets[0]) {
                Some([_, rest]) => last_name(rest) != "_" && index.mentions(last_name(rest)),
                _ => !own.value.is_subscript_expr(),
            },
            Stmt::Return(own) => own.value.as_deref().is_none_or(|own| !own.is_subscript_expr()),
            _ => false,
        }
}

/// Whether every parse is of a list that is written out, as in `parse_args([])`.
pub fn is_deaf(index: &Index) -> bool {
    let is_written = |own: &Expr| items(own).is_some_and(<[_]>::is_empty) || text(own) == Some("");
    let mut parses =
        index.calls_of("parse_args parse_known_args").filter(|call| is_parsers(call)).peekable();
    parses.peek().is_some()
        && parses
            .all(|call| call.node.arguments.find_argument_value("args", 0).is_some_and(is_written))
}
