use std::path::{Path, PathBuf};
use std::process::ExitCode;

use indicatif::{HumanBytes, HumanCount};
use serde_json::json;
use stoker_data::checkpoint::{Checkpoint, Diff, Prefixes, Tensor};
use stoker_model::{Number, Problem, count, listed};

use crate::args::{Threads, checkpoint_path};
use crate::failure::{Result, refuse};
use crate::ui::{self, Table};

const EXAMPLES: &str = "\
FILE is a safetensors or torch file, an index of shards, or a folder that holds one. Nothing in it
is run. A run's id means the last checkpoint that the run wrote.

Examples:
  stoker checkpoint ls 4k7q
  stoker checkpoint strip last.pt -o plain.pt --under model
  stoker checkpoint norm last.pt --under model
  stoker checkpoint diff last.pt base/model.safetensors --under model";

/// Look into checkpoints, compare them, and take the bare model out of one
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the tensors, with their types and shapes
    Ls {
        file: PathBuf,
        #[command(flatten)]
        view: View,
    },
    /// Remove `module.`, `_orig_mod.` and other prefixes from tensor names
    Strip {
        file: PathBuf,
        /// The file to write, which may be the input; for shards, a folder
        #[arg(short, long, value_name = "OUT")]
        output: PathBuf,
        /// A further leading prefix to remove; may be repeated
        #[arg(long, value_name = "P")]
        prefix: Vec<String>,
        #[command(flatten)]
        part: Part,
    },
    /// Print the L2 norm of the floating-point tensors, tied ones once
    Norm {
        file: PathBuf,
        #[command(flatten)]
        view: View,
        #[command(flatten)]
        threads: Threads,
    },
    /// Print the L2 distance, overall and by tensor; exits with 1 if some have no partner
    Diff {
        a: PathBuf,
        b: PathBuf,
        #[command(flatten)]
        view: View,
        #[command(flatten)]
        threads: Threads,
    },
}

#[derive(clap::Args)]
struct Part {
    /// Only the tensors under this key, such as `model`, in each file that has it
    #[arg(long, value_name = "KEY")]
    under: Option<String>,
}

#[derive(clap::Args)]
struct View {
    #[command(flatten)]
    part: Part,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        match self.action {
            Action::Ls { file, view } => list(view.part.open(&[&file])?[0].tensors(), view.json)?,
            Action::Strip { file, output, prefix, part } => {
                let (checkpoint, prefixes) =
                    (part.open(&[&file])?.remove(0), Prefixes::new(prefix));
                let what = if part.under.is_some() {
                    checkpoint.strip_tensors(&prefixes, &output)?;
                    format!("only {}", count(checkpoint.tensors().len(), "tensor"))
                } else {
                    format!("{} changed", count(checkpoint.strip(&prefixes, &output)?, "name"))
                };
                ui::tell(&format!("wrote {}, with {what}", ui::clean(&output.to_string_lossy())));
            }
            Action::Norm { file, view, threads } => {
                norm(&view.part.open(&[&file])?[0], threads.count(), view.json)?;
            }
            Action::Diff { a, b, view, threads } => {
                let both = view.part.open(&[&a, &b])?;
                return compare(&both[0].diff(&both[1], threads.count())?, [&a, &b], &view);
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Part {
    fn open(&self, paths: &[&Path]) -> Result<Vec<Checkpoint>> {
        let opened = paths.iter().map(|path| Ok(Checkpoint::open(&checkpoint_path(path)?)?));
        let mut opened = opened.collect::<Result<Vec<_>>>()?;
        let Some(key) = &self.under else { return Ok(opened) };
        if opened.iter_mut().fold(false, |found, own| own.narrow_to(key) | found) {
            return Ok(opened);
        }
        let tensors = opened.iter().flat_map(Checkpoint::tensors);
        let tops: std::collections::BTreeSet<_> =
            tensors.filter_map(|tensor| Some(tensor.name.split_once('.')?.0)).collect();
        Err(Problem::unknown("key", key, tops.into_iter().take(20)).into())
    }
}

fn list(tensors: &[Tensor], as_json: bool) -> Result<()> {
    if as_json {
        return ui::print_json(tensors.iter().map(|tensor| {
            let Tensor { name, dtype, shape, tied_to, .. } = tensor;
            json!({"name": name, "dtype": dtype, "shape": shape, "bytes": tensor.bytes(), "tied_to": tied_to})
        }));
    }
    let mut table = Table::new(["NAME", "TYPE", "SHAPE", "SIZE", "TIED TO"]);
    for tensor @ Tensor { name, dtype, shape, tied_to, .. } in tensors {
        let size = tensor.bytes().map_or("?".to_owned(), |bytes| HumanBytes(bytes).to_string());
        let tied_to = tied_to.as_deref().unwrap_or_default();
        table.push([name, dtype, &format!("{shape:?}"), &size, tied_to].map(Into::into));
    }
    let counted = || tensors.iter().filter(|own| own.tied_to.is_none() && own.bytes().is_some());
    let elements = HumanCount(counted().map(Tensor::elements).fold(0, u64::saturating_add));
    let bytes = HumanBytes(counted().filter_map(Tensor::bytes).fold(0, u64::saturating_add));
    let count = count(tensors.len(), "tensor");
    ui::print(format!("{}{count}, {elements} elements, {bytes}\n", table.render_within(None)))
}

fn norm(checkpoint: &Checkpoint, threads: usize, as_json: bool) -> Result<()> {
    let found = checkpoint.norm(threads)?;
    warn_of_unread(&found.unread);
    if as_json {
        let norm = Number(found.norm);
        return ui::print_json([
            json!({"norm": norm, "tensors": found.tensors, "elements": found.elements}),
        ]);
    }
    ui::print(format!("{}\n", found.norm))
}

fn compare(diff: &Diff, paths: [&Path; 2], view: &View) -> Result<ExitCode> {
    let hint = match view.part.under {
        None => "if one file keeps its model under a key, name that with --under",
        Some(_) => "`stoker checkpoint ls` gives each file's names and shapes",
    };
    if diff.tensors.is_empty() {
        return refuse("the two have no floating-point tensor of the same name and shape", hint);
    }
    let by_tensor =
        diff.tensors.iter().map(|own| (Some(&own.tensor.name[..]), own.distance, own.norm));
    let rows = by_tensor.chain([(None, diff.distance(), diff.norm())]);
    if view.json {
        ui::print_json(rows.map(|(name, distance, norm)| {
            json!({"name": name, "distance": Number(distance), "norm": Number(norm)})
        }))?;
    } else {
        let mut table = Table::new(["NAME", "DISTANCE", "NORM OF A", "RELATIVE"]);
        for (name, distance, norm) in rows {
            let relative = if distance == 0.0 { 0.0 } else { distance / norm };
            let [distance, norm, relative] = [distance, norm, relative].map(|x| format!("{x:.6e}"));
            table.push([name.unwrap_or("overall"), &distance, &norm, &relative].map(Into::into));
        }
        ui::print(table.render_within(None))?;
    }
    warn_of_unread(&diff.unread);
    for (tensors, path) in
        diff.unmatched.iter().zip(paths).filter(|(tensors, _)| !tensors.is_empty())
    {
        let message =
            format!("left out of `{}`, with no partner: {}", path.display(), some_of(tensors));
        ui::warn_that(message, hint);
    }
    Ok(u8::from(diff.unmatched.iter().any(|tensors| !tensors.is_empty())).into())
}

fn warn_of_unread(tensors: &[&Tensor]) {
    if !tensors.is_empty() {
        let hint = "only plain float64, float32, float16 and bfloat16 tensors are measured";
        ui::warn_that(format!("left out: {}", some_of(tensors)), hint);
    }
}

fn some_of(tensors: &[&Tensor]) -> String {
    listed(tensors.iter().map(|own| format!("{} ({} {:?})", own.name, own.dtype, own.shape)))
}
