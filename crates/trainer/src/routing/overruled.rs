//! Options that a program parses, and then does not go by.

use std::ops::Range;

use ruff_python_ast::Expr;
use ruff_python_ast::helpers::any_over_expr;
use ruff_text_size::Ranged;
use stoker_model::is_among;

use crate::names::is_alike;
use crate::parser::Opt;
use crate::places::{Place, Rank};
use crate::program::Program;
use crate::python::syntax::{last_name, path};
use crate::python::{Binding, Call, Form, Index};

/// Those of the places of an option's name whose values are used instead of the option's.
pub fn places<'p>(
    program: &'p Program<'p>,
    option: &Opt,
    mut places: Vec<Place<'p>>,
) -> Vec<Place<'p>> {
    let parsed = Parsed::of(&program.index);
    let is_the_only_other = places.iter().filter(|own| own.rank == Rank::Used).count() == 1;
    let stands_in = is_the_only_other && parsed.is_unused(option);
    let is_overwritten = parsed.is_overwritten_by_settings();
    places.retain(|place| {
        let is_top_key =
            place.found.is_some() && place.path.len() == 1 && is_alike(place.name(), &option.dest);
        place.rank <= Rank::Possible
            && (stands_in || is_overwritten && is_top_key || parsed.is_assigned_at(option, place))
    });
    places
}

/// The variables that hold the parsed options.
struct Parsed<'p> {
    index: &'p Index<'p>,
    names: Vec<&'p str>,
}

impl<'p> Parsed<'p> {
    fn of(index: &'p Index<'p>) -> Self {
        let parses =
            |binding: &&Binding| {
                binding.value.expr.as_call_expr().is_some_and(|call| {
                    is_among(last_name(&call.func), "parse_args parse_known_args")
                })
            };
        Self {
            index,
            names: index
                .bindings
                .iter()
                .filter(parses)
                .map(Binding::name)
                .chain(["args"])
                .collect(),
        }
    }

    fn is_one(&self, expr: &Expr) -> bool {
        self.names.contains(&last_name(expr))
    }

    /// As by `args.lr = 0.1`, or by `lr = 0.1` after `lr = args.lr`, unless the training's course decides that.
    fn is_assigned_at(&self, option: &Opt, place: &Place) -> bool {
        let bindings = || self.index.bindings_of(&option.dest);
        let had_the_option = |later: &Binding| {
            bindings().any(|Binding { form, value, .. }| {
                (*form, value.scope) == (Form::Variable, later.value.scope)
                    && value.expr.start() < later.value.expr.start()
                    && matches!(path(value.expr)[..], [holder, dest] if self.names.contains(&holder) && dest == option.dest)
            })
        };
        let is_by_other_options = |test: &Expr| {
            !any_over_expr(test, |own| {
                own.is_name_expr() && !self.is_one(own) || last_name(own) == option.dest
            })
        };
        bindings().any(|own| {
            let holds_it = match (own.form, &own.path[..]) {
                (Form::Member, [holder, _]) => self.names.contains(holder),
                (form, _) => form == Form::Variable && had_the_option(own),
            };
            holds_it
                && own.condition.is_none_or(is_by_other_options)
                && Range::from(own.value.expr.range()) == place.range
        })
    }

    /// As by `setattr(args, key, value)` or `vars(args).update(settings)`.
    fn is_overwritten_by_settings(&self) -> bool {
        self.index.calls_of("setattr update").any(|call| match call.name {
            "setattr" => call.values().next().is_some_and(|own| self.is_one(own)),
            _ => call.receiver() == "__dict__" || self.index.text(call).starts_with("vars("),
        })
    }

    /// Code that was not read may look at any option, if it is given them all.
    fn is_unused(&self, option: &Opt) -> bool {
        let hands_on = |call: &Call| {
            let is_foreign = self.index.definitions(call.name).is_empty()
                && !is_among(call.name, "print vars str info format");
            call.unpacks() && self.index.text(call).contains("vars(")
                || is_foreign && call.values().any(|own| self.is_one(own))
        };
        option.source.text.contains("add_argument")
            && !self.index.has_member(&option.dest)
            && !self.index.calls().any(hands_on)
    }
}
