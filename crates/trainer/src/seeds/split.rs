//! Telling the seeds of the training from those that only fix its data.

use ruff_python_ast::helpers::any_over_body;
use ruff_python_ast::{ExprCall, Stmt};
use stoker_model::is_among;

use super::sinks::{Library, Sink};
use crate::names::has_word;
use crate::program::Program;
use crate::python::Call;
use crate::python::syntax::{self, is_simple, last_name};

const DATA_WORDS: &str =
    "split splits splitter kfold data dataset datasets partition preprocess synthetic subset";
/// Calls with these in their names make or choose data too.
const DATA_CALL_WORDS: &str = "make load fetch fold shuffle sample resample sampler tsne umap";
const EVALUATION_WORDS: &str =
    "eval evaluate evaluation test valid validate validation plot visualize visualise demo";
const TRAINING_WORDS: &str = "train training trainer main run fit cross experiment";
/// These choose which examples go where.
const SPLITTING: &str = "permutation shuffle randperm random_split train_test_split sample choice";
/// A split stands within so many statements of its seed.
const REACH: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Training,
    /// With a shared generator, how many statements after the seed's own the last draw of data is.
    Data(Option<usize>),
}

pub fn is_for_data(names: &[&str]) -> bool {
    names.iter().any(|name| has_word(name, DATA_WORDS) || has_word(name, EVALUATION_WORDS))
}

/// `site` is the call that gives the seed, and `names` are what the seed is called on its way to the sink.
pub fn purpose(program: &Program, sink: &Sink, site: &Call, names: &[&str]) -> Purpose {
    let index = &program.index;
    let scopes = Vec::from_iter(index.outward(site.scope).map(|own| index.scopes[own].name));
    let is_in = |words: &str| {
        let is_only_for = |name: &&str| {
            has_word(name, words) && (has_word(name, "split") || !has_word(name, TRAINING_WORDS))
        };
        scopes.iter().any(is_only_for)
    };
    let is_named_so = names.iter().any(|name| has_word(name, "seed") && is_for_data(&[name]))
        || names.len() > 1 && is_for_data(&names[names.len() - 2..]);
    let is_data_scope =
        is_in(DATA_WORDS) || scopes.first().is_some_and(|name| has_word(name, "load"));
    if sink.libraries.is_empty() {
        let is_data_call =
            has_word(sink.call.name, DATA_WORDS) || has_word(sink.call.name, DATA_CALL_WORDS);
        let is_of_cuda = sink.call.receiver() == "cuda";
        let is_for_split = !is_of_cuda && only_splits(program, site);
        let stays = is_named_so
            || is_data_scope
            || is_in(EVALUATION_WORDS)
            || is_data_call
            || sink.is_aside
            || is_for_split;
        return if stays { Purpose::Data(None) } else { Purpose::Training };
    }
    if is_in(EVALUATION_WORDS) && !is_data_scope {
        return Purpose::Data(None);
    }
    let last_draw = match is_data_scope || is_named_so {
        true => site.onward.iter().rposition(draws).filter(|&at| at > 0),
        false => split_after(program, site, &|call| is_fed_by(call, sink)),
    };
    match last_draw {
        None if is_named_so => Purpose::Data(None),
        None => Purpose::Training,
        some => Purpose::Data(some),
    }
}

fn calls(statement: &Stmt, test: impl Fn(&ExprCall) -> bool) -> bool {
    any_over_body(std::slice::from_ref(statement), |own| own.as_call_expr().is_some_and(&test))
}

/// Whether a call that splits draws from a shared generator which this sink seeds.
fn is_fed_by(call: &ExprCall, sink: &Sink) -> bool {
    let library = match syntax::path(&call.func)[..] {
        [.., "randperm" | "random_split"] => Library::Torch,
        ["random", _] => Library::Python,
        _ => Library::NumPy,
    };
    sink.libraries.contains(&library)
        && ["random_state", "generator"].iter().all(|own| syntax::keyword(call, own).is_none())
}

fn draws(statement: &Stmt) -> bool {
    calls(statement, |call| {
        let name = last_name(&call.func);
        !name.contains("seed")
            && (is_among(name, SPLITTING)
                || name.starts_with("rand")
                || syntax::path(&call.func).contains(&"random"))
    })
}

/// The last statement that splits data right after a seed, before any model is made.
fn split_after(
    program: &Program,
    site: &Call,
    counts: &dyn Fn(&ExprCall) -> bool,
) -> Option<usize> {
    let source = program.index.source(site.scope);
    let is_before_model =
        |own: &&Stmt| is_simple(own) && !has_word(source.of(*own), "model net nn network");
    let near = Vec::from_iter(site.onward.iter().take(REACH + 1).take_while(is_before_model));
    near.into_iter().rposition(|own| {
        calls(own, |call| is_among(last_name(&call.func), SPLITTING) && counts(call))
    })
}

/// Whether a generator of its own is used for a split, and for nothing after that.
fn only_splits(program: &Program, site: &Call) -> bool {
    let Some(last) = split_after(program, site, &|_| true) else { return false };
    let Stmt::Assign(made) = &site.onward[0] else { return last == 0 };
    let name = last_name(&made.targets[0]);
    let uses_it =
        |statements| any_over_body(statements, |own| own.is_name_expr() && last_name(own) == name);
    last == 0 || uses_it(&site.onward[1..=last]) && !uses_it(&site.onward[last + 1..])
}
