//! Where a seed comes from.

use ruff_python_ast::{Expr, Operator};
use stoker_model::{Shape, Slot, Syntax, is_among};

use crate::names::{has_word, is_alike};
use crate::places::Place;
use crate::program::Program;
use crate::python::syntax::{last_name, literal};
use crate::python::{Call, Index, Node};
use crate::trace::{Argument, Origin, Traced};

pub const SLOT: Slot = Slot { syntax: Syntax::Python, was: Shape::Integer };
const MOST_DEPTH: usize = 4;

/// Like [`Program::origins`], and through sums such as `seed + rank`.
pub fn origins<'p>(program: &'p Program<'p>, node: Node<'p>, depth: usize) -> Vec<Traced<'p>> {
    let through = |traced: Traced<'p>| {
        let Origin::Computed(node @ Node { expr: Expr::BinOp(sum), .. }) = traced.origin else {
            return vec![traced];
        };
        let source = program.index.source(node.scope);
        let is_seed =
            |own: &&Expr| has_word(source.of(*own), "seed") && !has_word(source.of(*own), "offset");
        let is_constant = |own: &&Expr| literal(own).is_some() && sum.op == Operator::Add;
        let mut terms = vec![&*sum.left, &*sum.right];
        terms.truncate(if sum.op == Operator::Mod { 1 } else { 2 });
        match terms.iter().copied().find(is_seed).or(terms.iter().copied().find(is_constant)) {
            Some(main) => terms = vec![main],
            None => terms.retain(|own| literal(own).is_none()),
        }
        let inner = terms
            .into_iter()
            .filter(|_| depth < MOST_DEPTH)
            .flat_map(|own| origins(program, node.inner(own), depth + 1));
        inner
            .map(|own| Traced {
                names: [&traced.names[..], &own.names].concat(),
                call: own.call.or(traced.call),
                arguments: [&traced.arguments[..], &own.arguments].concat(),
                ..own
            })
            .collect()
    };
    program.origins(node).into_iter().flat_map(through).collect()
}

/// Whether it is a loop, or a value such as `--run` or `N` whose name does not say that it is a seed.
/// The program may use that for more, so it must keep its value.
pub fn is_more_than_a_seed(origin: &Origin, key: &str) -> bool {
    let is_seed = |name: &str| is_alike(name, key) || says_seed(name);
    match origin {
        Origin::Loop => true,
        Origin::Option(option) => {
            option.dest != "s" && !option.names().chain([&*option.dest]).any(is_seed)
        }
        Origin::Place(Place { path, slot, .. }) => {
            !matches!(slot.was, Shape::List | Shape::Tuple)
                && !path.is_empty()
                && !path.iter().copied().any(is_seed)
        }
        Origin::Computed(_) => false,
    }
}

/// The outermost argument in which a value is nothing but a seed, as in `set_seed(args.run)`.
pub fn seed_argument<'p>(index: &Index, traced: &Traced<'p>) -> Option<Node<'p>> {
    const HARMLESS: &str =
        "int str format print info warn is_available use_deterministic_algorithms";
    let only_seeds = |own: &&Argument| {
        let mut calls = index.calls().filter(|call| call.scope == own.function);
        calls.all(|call| has_word(call.name, "seed seeds") || is_among(call.name, HARMLESS))
    };
    traced.arguments.iter().take_while(only_seeds).last().map(|own| own.value)
}

fn says_seed(name: &str) -> bool {
    ["seed", "rand", "rng"].iter().any(|own| name.to_lowercase().contains(own))
}

/// Whether it is a number in the program's code.
pub fn is_fixed(place: &Place) -> bool {
    place.slot == SLOT && place.found.is_none() && place.key.is_none()
}

/// Whether a seed is taken from the clock or from the system, or is drawn.
pub fn is_chance(expr: &Expr) -> bool {
    is_call_of(expr, "time time_ns getpid urandom") || is_drawn(expr)
}

pub fn is_drawn(expr: &Expr) -> bool {
    is_call_of(expr, "randint randrange getrandbits")
}

fn is_call_of(expr: &Expr, names: &str) -> bool {
    expr.as_call_expr().is_some_and(|call| is_among(last_name(&call.func), names))
}

/// Whether a call may be made again and again while the program trains.
pub fn is_repeated(index: &Index, call: &Call) -> bool {
    const REPEATED: &str = "worker getitem iter next call forward reset step sample augment batch";
    call.is_in_loop || has_word(index.scopes[call.scope].name, REPEATED)
}
