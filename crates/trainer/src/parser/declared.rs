//! Options that are declared by a call each: those of argparse, optparse, click and Abseil.

use ruff_text_size::Ranged;
use stoker_model::{ListForm, Shape, Truth, is_among};

use super::option::{Arity, Opt, spelt};
use crate::python::syntax::{integer, items, last_name, literal, text, truth};
use crate::python::{Call, Index};

pub fn options<'a>(index: &Index<'a>) -> Vec<Opt<'a>> {
    let mut options =
        Vec::from_iter(index.calls().filter_map(|call| match call.name.strip_prefix("DEFINE_") {
            Some(kind) => of_abseil(index, call, kind),
            None => of_argparse(index, call),
        }));
    for call in index.calls_of("set_defaults") {
        for option in &mut options {
            option.default =
                call.keyword(&option.dest).map(|own| call.inner(own)).or(option.default);
        }
    }
    options
}

/// Also for click, and for a function that only hands its arguments on to `add_argument`.
fn of_argparse<'a>(index: &Index<'a>, call: &Call<'a>) -> Option<Opt<'a>> {
    let first = text(call.node.arguments.args.first()?)?;
    let is_click = is_among(call.name, "option argument") && index.callee(call).contains("click");
    let is_described =
        || ["type", "default", "help", "action"].iter().any(|key| call.keyword(key).is_some());
    if !(is_click
        || is_among(call.name, "add_argument add_option")
        || first.starts_with("--") && is_described())
    {
        return None;
    }
    let texts = call.node.arguments.args.iter().map_while(text);
    let (flags, names): (Vec<_>, Vec<_>) = texts.partition(|own| own.starts_with('-'));
    let off = flags.iter().find_map(|flag| Some(flag.split_once('/')?.1.trim().to_owned()));
    let flags = Vec::from_iter(
        flags.iter().map(|flag| flag.split('/').next().unwrap_or(flag).trim().to_owned()),
    );

    let mut option =
        Opt::plain(flags, String::new(), index.source(call.scope), call.node.start().into());
    let named = call
        .keyword("dest")
        .and_then(text)
        .or(names.first().copied().filter(|_| is_click || option.flags.is_empty()));
    option.dest = named.unwrap_or(option.flag()).trim_start_matches('-').replace('-', "_");
    option.default = call.keyword("default").map(|own| call.inner(own));
    describe_value(call, &mut option, is_click);

    let flag = Some(option.flag().to_owned());
    let action = call.keyword("action").map_or("", |own| text(own).unwrap_or(last_name(own)));
    let is_set = |key| call.keyword(key).and_then(truth) == Some(true);
    let is_on = call.keyword("default").and_then(truth) == Some(true);
    match (action, off) {
        (_, Some(off)) => option.set_pair(off),
        ("BooleanOptionalAction", _) => {
            option.set_pair(format!("--no-{}", option.flag().trim_start_matches('-')))
        }
        ("store_false", _) => option.set_truth(Truth::Switch { on: None, off: flag }),
        ("store_true" | "store_const", _) => {
            option.set_truth(Truth::Switch { on: flag, off: None })
        }
        // In click a flag gives the opposite of its default.
        _ if is_set("is_flag") && is_on => option.set_truth(Truth::Switch { on: None, off: flag }),
        _ if is_set("is_flag") => option.set_truth(Truth::Switch { on: flag, off: None }),
        ("count" | "version", _) => option.arity = Arity::None,
        _ if action == "append" || is_set("multiple") => option.set_list(ListForm::Repeated),
        _ => {}
    }
    Some(option)
}

fn describe_value(call: &Call, option: &mut Opt, is_click: bool) {
    let kind = call.keyword("type").map_or("", last_name);
    let default = call.keyword("default").and_then(text);
    option.arity = match call.keyword("nargs") {
        Some(own) if last_name(own) == "REMAINDER" || text(own) == Some("...") => Arity::Rest,
        Some(own) if text(own) != Some("?") && integer(own) != Some(1) => Arity::Many,
        _ => Arity::One,
    };
    if option.arity == Arity::One {
        let is_bracketed = is_among(kind, "eval literal_eval loads safe_load")
            || default.is_some_and(|own| own.starts_with('['));
        option.set_list(if is_bracketed { ListForm::Bracketed } else { ListForm::Commas });
    }
    let is_untyped = call.name == "add_argument"
        && ["type", "action"].iter().all(|key| call.keyword(key).is_none())
        && !call.unpacks();
    let untyped = call.keyword("default").and_then(literal).filter(|_| is_untyped);
    option.garbles = option.arity == Arity::One && is_among(kind, "list tuple")
        || matches!(untyped, Some(Shape::Integer | Shape::Float | Shape::List | Shape::Tuple));
    let choices = call.keyword("choices").and_then(items).unwrap_or_default();
    let sample = default.or(choices.first().and_then(text));
    option.set_truth(match (kind, sample) {
        // To argparse, `bool("False")` is true.
        ("bool", _) if !is_click => spelt("True", ""),
        _ if untyped == Some(Shape::Truth) => spelt("True", ""),
        ("int", _) => spelt("1", "0"),
        (_, Some("true" | "false")) => spelt("true", "false"),
        (_, Some("yes" | "no")) => spelt("yes", "no"),
        _ => spelt("True", "False"),
    });
}

fn of_abseil<'a>(index: &Index<'a>, call: &Call<'a>, kind: &str) -> Option<Opt<'a>> {
    let name = text(call.node.arguments.find_argument_value("name", 0)?)?;
    let (source, offset) = (index.source(call.scope), call.node.start().into());
    let mut option = Opt::plain(vec![format!("--{name}")], name.to_owned(), source, offset);
    option.default =
        call.node.arguments.find_argument_value("default", 1).map(|own| call.inner(own));
    match kind {
        "bool" | "boolean" => option.set_pair(format!("--no{name}")),
        _ if kind.starts_with("multi") => option.set_list(ListForm::Repeated),
        _ => option.set_list(ListForm::Commas),
    }
    Some(option)
}
