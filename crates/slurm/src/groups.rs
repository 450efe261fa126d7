//! Grouping runs into job arrays and pools of workers.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexMap;
use stoker_backend::Result;
use stoker_model::{Options, Run};
use stoker_store::Layout;

use crate::commands::{self, Site};
use crate::script::{Resources, Script};

/// Runs that ask for the same, and wait for the same.
pub struct Group<'a> {
    pub resources: Rc<Resources>,
    /// The task that must succeed first.
    pub after: Option<String>,
    /// Each run, with its position among all runs that were grouped.
    pub runs: Vec<(usize, &'a Run)>,
}

impl Group<'_> {
    /// The script for some of the group's runs.
    pub fn script<'a>(
        &'a self,
        runs: &[(usize, &'a Run)],
        options: &Options,
        token: &'a str,
        site: &'a Site,
    ) -> Script<'a> {
        let name = &runs[0].1.experiment;
        Script {
            name: if runs.iter().all(|(_, run)| run.experiment == *name) { name } else { "stoker" },
            resources: &self.resources,
            tasks: runs.len(),
            throttle: options.jobs,
            after: self.after.as_deref(),
            token,
            site,
        }
    }
}

/// The highest priority first, and otherwise in the runs' order.
pub fn group<'a>(
    runs: impl Iterator<Item = (&'a Run, Option<String>)>,
    options: &Options,
    layout: &Layout,
) -> Vec<Group<'a>> {
    let mut by_recipe = HashMap::new();
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for (position, (run, after)) in runs.enumerate() {
        let of_recipe = || Rc::new(Resources::of(run, options, layout));
        let resources = by_recipe.entry(Arc::as_ptr(&run.recipe)).or_insert_with(of_recipe).clone();
        // Workers see to priorities and parents by themselves.
        let (priority, after) =
            if resources.workers.is_some() { (0, None) } else { (run.recipe.priority, after) };
        groups.entry((Reverse(priority), resources, after)).or_default().push((position, run));
    }
    groups.sort_by(|a, _, b, _| a.0.cmp(&b.0));
    groups
        .into_iter()
        .map(|((_, resources, after), runs)| Group { resources, after, runs })
        .collect()
}

/// The scripts that these runs would get, each with its runs by their index in the array.
pub fn preview<'a>(
    runs: &'a [Run],
    options: &Options,
    layout: &Layout,
    site: &Site,
) -> Result<Vec<(String, Vec<&'a Run>)>> {
    const PLACEHOLDER: &str = "TOKEN";
    let program = commands::own_program()?;
    let folder = layout.submission(PLACEHOLDER);
    let after = |run: &Run| run.parent.as_ref().map(|parent| format!("JOB_OF_{}", parent.id));
    let mut scripts = Vec::new();
    for group in group(runs.iter().map(|run| (run, after(run))), options, layout) {
        let size = group.resources.workers.map_or(site.largest_array, |_| usize::MAX);
        for array in group.runs.chunks(size) {
            let script = group.script(array, options, PLACEHOLDER, site).render(&program, &folder);
            scripts.push((script, array.iter().map(|&(_, run)| run).collect()));
        }
    }
    Ok(scripts)
}
