//! Files in, command lines out.

mod batch;
mod conf;
mod derived;
mod experiment_files;
mod identity;
mod lists;
mod rendering;
mod wandb;

use std::fs;
use std::path::Path;

use stoker_command::{Render, Setting};
use stoker_model::{Plan, Problem, StorePaths};
use stoker_plan::{Overrides, Request, Sweep};

/// Plans the first of `files`, with all of them in one folder.
fn plan_files(files: &[(&str, &str)], overrides: &Overrides) -> Result<Plan, Problem> {
    let folder = tempfile::tempdir().unwrap();
    let here = folder.path().canonicalize().unwrap();
    for (name, text) in files {
        fs::create_dir_all(here.join(name).parent().unwrap()).unwrap();
        fs::write(here.join(name), text).unwrap();
    }
    let files = [here.join(files[0].0)];
    let store = here.join(".stoker");
    Sweep::read(&Request { files: &files, overrides, here: &here, store: &store })?
        .plan(&StorePaths::new(&store)?)
}

fn yaml(text: &str) -> Plan {
    plan_files(&[("sweep.yaml", text)], &Overrides::default()).unwrap()
}

/// Each run's command line, with `|` between words and `DIR` for its folder.
fn lines(plan: &Plan) -> Vec<String> {
    let line = |run: &stoker_model::Run| {
        let argv = run.render(&Setting::preview("", 1)).unwrap().argv;
        argv.join("|").replace(&format!("/{}", run.id), "DIR")
    };
    plan.runs.iter().map(line).collect()
}

/// A problem as `line:column: message; hint`.
fn described(problem: &Problem) -> String {
    let place = problem.place.as_ref().map(|place| {
        assert!(Path::new(&place.file).is_absolute());
        format!("{}:{}: ", place.line, place.column)
    });
    format!("{}{}; {}", place.unwrap_or_default(), problem.message, problem.hint)
}

#[track_caller]
fn assert_refused(result: Result<Plan, Problem>, start: &str) {
    let said = described(&result.unwrap_err());
    assert!(said.starts_with(start), "expected: {start}\n   found: {said}");
}
