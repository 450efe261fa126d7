//! A reader for each format, and the choice among them.

mod conf;
mod experiment_file;
mod hydra;
mod keys;
mod list;
mod schema;
mod slurm;
mod sweep_keys;
mod wandb;

use std::path::Path;
use std::sync::Arc;

use stoker_model::Problem;

pub use self::schema::json_schema;
pub use self::slurm::parse_time as parse_slurm_time;
use crate::experiment::Experiment;
use crate::overrides::Overrides;
use crate::remarks::Remarks;
use crate::request::Request;
use crate::source::Source;
use crate::yaml;

/// The experiments of one file, with `overrides` applied.
pub fn experiments(
    path: &Path,
    request: &Request,
    remarks: &mut Remarks,
) -> Result<Vec<Experiment>, Problem> {
    let source = Arc::new(Source::open(path)?);
    let overrides = request.overrides;
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let overridden = |experiments: Vec<Experiment>| {
        experiments.into_iter().map(|experiment| overrides.apply(experiment)).collect()
    };
    let experiments = match extension.as_str() {
        "conf" => conf::read(&source, request, &mut remarks.warnings)?,
        "txt" | "sh" => overridden(list::read(&source, overrides, remarks)?),
        "" if source.name() == "-" => overridden(list::read(&source, overrides, remarks)?),
        // A pipe, as from `<(make-sweep)`, has no extension.
        "yaml" | "yml" | "json" | "" => match yaml::parse(&source)? {
            Some(root) if hydra::is_sweep(&root) => vec![hydra::read(&source, &root, overrides)?],
            Some(root) if wandb::is_sweep(&root) => {
                vec![wandb::read(&source, &root, overrides, &mut remarks.warnings)?]
            }
            Some(root) => overridden(experiment_file::read(&source, &root)?),
            None => Vec::new(),
        },
        _ => {
            return Err(Problem::new(
                format!("`{}` is not a kind of file that stoker reads", source.name()),
                "give a .yaml, .json, .conf, .txt or .sh file; a command goes after `--`",
            ));
        }
    };
    if overrides.name.is_some() && experiments.iter().any(|experiment| experiment.after.is_some()) {
        return Err(Problem::new(
            "`--name` would give a parent and its child one name",
            "name them in the file",
        ));
    }
    if experiments.is_empty() {
        let message = format!("`{}` describes no runs", source.name());
        return Err(Problem::new(message, "it is empty, or all of it is commented out"));
    }
    Ok(experiments)
}

/// Whether a file's content is a sweep, and not some trainer's configuration with similar keys.
pub fn is_sweep_file(name: &str, content: &[u8]) -> bool {
    let text = || String::from_utf8_lossy(content);
    let is_candidate = [".yaml", ".yml", ".json"].iter().any(|extension| name.ends_with(extension))
        && ["command", "parameters"].iter().any(|key| text().contains(key));
    let read = || -> Option<Vec<Experiment>> {
        let source = Arc::new(Source::decode(name, content).ok()?);
        let root = yaml::parse(&source).ok()??;
        if wandb::is_sweep(&root) {
            return Some(vec![
                wandb::read(&source, &root, &Overrides::default(), &mut Vec::new()).ok()?,
            ]);
        }
        experiment_file::read(&source, &root).ok()
    };
    // One word, as in `command: train`, is more likely the mode of a trainer.
    is_candidate
        && read().is_some_and(|all| all.iter().any(|own| own.recipe.command.words().len() > 1))
}

/// The experiment that flags alone describe, named after its script or else its program.
pub fn from_flags(overrides: &Overrides) -> Result<Experiment, Problem> {
    let script = overrides.command.iter().find(|word| word.ends_with(".py"));
    let named = script.or(overrides.command.first()).ok_or_else(|| {
        Problem::new("nothing to run", "give a sweep file, or a command after `--`")
    })?;
    let name = Path::new(named).file_stem().unwrap_or_default().to_string_lossy();
    Ok(overrides.apply(Experiment::new(name)))
}
