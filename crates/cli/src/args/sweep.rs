use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use stoker_model::{Goal, Key, Metric, Options, Plan, Problem, Selection, Style, Value};
use stoker_plan::units::{parse_budget, parse_duration, parse_timeout};
use stoker_plan::{
    Axis, Known, Overrides, Request, Seeds, StopWhen, Sweep, parse_assignment, parse_axis,
    parse_searched, parse_stop_if,
};
use stoker_search::{Budget, Distribution};
use stoker_store::Layout;

use super::gpus::GpuArgs;
use crate::failure::{Result, refuse};
use crate::ui;

/// What `run` takes, and so `plan` too.
#[derive(clap::Args)]
pub struct SweepArgs {
    /// Experiment files (.yaml, .json), block files (.conf) or command lists (.txt, .sh, -)
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// The command to run, in place of the file's
    #[arg(last = true)]
    command: Vec<String>,
    #[command(flatten)]
    experiment: ExperimentArgs,
    #[command(flatten)]
    search: SearchArgs,
    #[command(flatten)]
    gpus: GpuArgs,
    /// Be on at most this many GPUs, and leave the rest to others
    #[arg(long, value_name = "N")]
    max_gpus: Option<NonZeroUsize>,
    #[command(flatten)]
    pub queue: QueueArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Experiment (over the file's keys)")]
struct ExperimentArgs {
    /// The experiment's name
    #[arg(long)]
    name: Option<String>,
    /// Fix a parameter
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_assignment)]
    set: Vec<(Key, Value)>,
    /// How `stoker.launch` hands on what a trainer's own parser says of ranks and GPUs.
    #[arg(long, hide = true, value_parser = parse_assignment)]
    block_default: Vec<(Key, Value)>,
    /// Sweep a parameter
    #[arg(long, value_name = "KEY=A,B,C", value_parser = parse_axis)]
    grid: Vec<(Key, Axis)>,
    /// Leave out the points that do not meet this, such as 'warmup < epochs'
    #[arg(long, value_name = "CONDITION")]
    only_if: Vec<String>,
    /// How many seeds (3), which ones (1,2,3; for the one seed 42, write 42,), or auto
    #[arg(long)]
    seeds: Option<Seeds>,
    /// Also run the code of a git revision such as main, of an earlier run, or `last`, and say which is better
    #[arg(long, value_name = "REV", value_delimiter = ',')]
    compare: Vec<String>,
    /// The parameter that carries the seed, or `none` [default: seed]
    #[arg(long, value_name = "KEY")]
    seed_as: Option<String>,
    /// Processes to start for each run, with torchrun's variables
    #[arg(long, value_name = "N")]
    ranks: Option<u32>,
    /// How often to try a failed run again
    #[arg(long, value_name = "N")]
    retries: Option<u32>,
    /// The longest that an attempt may take, such as 90s or 2h
    #[arg(long, value_name = "TIME", value_parser = parse_timeout)]
    timeout: Option<Duration>,
    /// Runs with a higher one start first, in the whole store [default: 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i32>,
    /// A shell command that is told of the sweep's end, and of trouble [env: STOKER_NOTIFY]
    #[arg(long, value_name = "COMMAND")]
    notify: Option<String>,
    /// How parameters follow the command: flags, equals, hydra or none
    #[arg(long)]
    style: Option<Style>,
    /// Stop and fail a run when a line of its output matches
    #[arg(long, value_name = "REGEX")]
    fail_on: Option<String>,
    /// How many random draws, or points of a search
    #[arg(long, value_name = "N")]
    count: Option<usize>,
    /// Read a metric from the output, by name as in 'val loss', or as in 'loss=loss ([0-9.]+)'
    #[arg(long = "metric", value_name = "NAME[=REGEX]")]
    metrics: Vec<Metric>,
    /// Read metrics from CSV, JSON or JSON Lines files in the run's folder
    #[arg(long = "metric-file", value_name = "GLOB")]
    metric_files: Vec<String>,
    /// The order of the results, such as 'max accuracy'
    #[arg(long)]
    goal: Option<Goal>,
    /// Take every metric at the step where this one is best, such as 'max val_acc'
    #[arg(long, value_name = "GOAL")]
    select: Option<Goal>,
    /// Give every run the sources as they are now, whatever is edited later [default: true]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    freeze: Option<bool>,
    /// A path or glob that all runs write and read together
    #[arg(long, value_name = "PATH")]
    shared: Vec<String>,
    /// Why this sweep is made; `show` and the report print it
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Search and early stopping")]
struct SearchArgs {
    /// Search a parameter: lr=log_uniform:1e-5,1e-2, p=uniform:0,0.5, n=int:2,12 or act=choice:relu,gelu
    #[arg(long, value_name = "KEY=KIND:VALUES", value_parser = parse_searched)]
    search: Vec<(Key, Distribution)>,
    /// The most that a search or `--seeds auto` may take: GPU time such as 20h, or '48 runs'
    #[arg(long, value_name = "AMOUNT", value_parser = parse_budget)]
    budget: Option<Budget>,
    /// Another number gives another search [default: 0]
    #[arg(long, value_name = "N")]
    search_seed: Option<u64>,
    /// Stop the runs that are losing [default: only in a search]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    stop_early: Option<bool>,
    /// Stop a run if, say, 'loss is nan', 'loss > 20', 'loss not improved for 5 steps' or 'silent for 30m'
    #[arg(long, value_name = "CONDITION", value_parser = parse_stop_if)]
    stop_if: Vec<StopWhen>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Queue")]
pub struct QueueArgs {
    /// The most runs at once [default: what the GPUs hold; on the CPU, one rank a core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Do finished runs again, each in an empty folder, with the old one moved aside
    #[arg(long)]
    pub rerun: bool,
    /// Keep the results, since what has changed in the code or the data does not affect them
    #[arg(long, conflicts_with_all = ["rerun", "compare"])]
    pub keep: bool,
    /// Go on although an experiment's runs keep failing alike
    #[arg(long)]
    keep_going: bool,
    /// The time between TERM and KILL when a run is stopped [default: 40s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    grace: Option<Duration>,
    /// Return at once, and run the queue in the background
    #[arg(long)]
    pub detach: bool,
    /// One run at a time, on this terminal, so that pdb works
    #[arg(long, conflicts_with = "detach")]
    debug: bool,
    /// Where the runs go: this machine, or a Slurm cluster
    #[arg(long, value_name = "PLACE", default_value = "local")]
    on: Place,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Place {
    Local,
    Slurm,
}

impl SweepArgs {
    /// Plans the runs and shows what there is to warn of.
    pub fn plan(&self, layout: &Layout, known: Known) -> Result<(Sweep, Plan, Options)> {
        let here = super::place::here()?;
        let overrides = self.overrides();
        let (files, store) = (&self.files, layout.root());
        let sweep = Sweep::read(&Request { files, overrides: &overrides, here: &here, store })?;
        let plan = sweep.plan_from(layout.paths(), known).map_err(|problem| {
            match layout.cleaned_in(&problem.message).first() {
                Some(cleaned) => Problem {
                    hint: format!("{}; {}", cleaned.describe(), cleaned.hint()),
                    ..problem
                },
                None => problem,
            }
        })?;
        for (experiment, lines) in &plan.sites {
            note!("how `{experiment}` gets its settings");
            lines.iter().for_each(|line| ui::tell(&format!("  {}", ui::clean(line))));
        }
        plan.warnings.iter().for_each(ui::warn);
        plan.notes.iter().for_each(|note| note!("{note}"));
        let defaults = self.gpus.options();
        let options = Options {
            jobs: self.queue.jobs.map(Into::into),
            max_gpus: self.max_gpus.map(Into::into),
            mask: (self.queue.on == Place::Local).then(stoker_local::inherited_mask),
            debug: self.queue.debug || plan.runs.iter().any(|run| run.recipe.debug),
            keep_going: self.queue.keep_going,
            keep_results: self.queue.keep,
            grace: self.queue.grace.unwrap_or(defaults.grace),
            on_slurm: self.queue.on == Place::Slurm,
            note: self.experiment.note.clone().filter(|note| !note.trim().is_empty()),
            ..defaults
        };
        let picks_gpus = options.selection != Selection::default() || options.max_gpus.is_some();
        if options.on_slurm && (picks_gpus || options.exclusive || options.debug) {
            return refuse(
                "`--devices`, `--exclude`, `--max-gpus`, `--exclusive` and `--debug` are for this machine",
                "Slurm chooses the GPUs, and gives each run its own; `-j` limits the runs at once",
            );
        }
        if options.debug && self.queue.detach {
            return refuse(
                "`debug = true` needs the terminal that `--detach` leaves",
                "add `--set debug=false`",
            );
        }
        Ok((sweep, plan, options))
    }

    fn overrides(&self) -> Overrides {
        let experiment = &self.experiment;
        Overrides {
            name: experiment.name.clone(),
            command: self.command.clone(),
            set: experiment.set.clone(),
            block_defaults: experiment.block_default.clone(),
            grid: experiment.grid.clone(),
            seeds: experiment.seeds.clone(),
            compare: experiment.compare.clone(),
            only_if: experiment.only_if.clone(),
            seed_as: experiment.seed_as.clone(),
            gpus: self.gpus.gpus,
            ranks: experiment.ranks,
            memory_mib: self.gpus.memory,
            retries: experiment.retries,
            timeout: experiment.timeout,
            style: experiment.style,
            fail_on: experiment.fail_on.clone(),
            priority: experiment.priority,
            notify: experiment.notify.clone(),
            count: experiment.count,
            search: self.search.search.clone(),
            budget: self.search.budget,
            search_seed: self.search.search_seed,
            stop_early: self.search.stop_early,
            stop_if: self.search.stop_if.clone(),
            metrics: experiment.metrics.clone(),
            metric_files: experiment.metric_files.clone(),
            goal: experiment.goal.clone(),
            select: experiment.select.clone(),
            freeze: experiment.freeze,
            shared: experiment.shared.clone(),
        }
    }
}
