//! What the runs of one experiment have in common.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use stoker_secrets::option_name;
use strum::IntoStaticStr;

use crate::code::Code;
use crate::command::Command;
use crate::early_stop::StopIf;
use crate::masking::{Rule, mask_value, without_logins};
use crate::metric::MetricSpec;
use crate::outline::Outline;
use crate::problem::Problem;
use crate::revision::WORKING;
use crate::slurm::Slurm;
use crate::value::{Key, Params, Value};
use crate::wiring::Wiring;

/// How to turn parameters into a process. Stored as JSON: new fields need a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Recipe {
    pub command: Command,
    pub style: Style,
    /// The user has chosen the style, also if it is the default one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_style: bool,
    /// How its parameters get into its program. Without this they all follow the style.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wiring: Option<Arc<Wiring>>,
    /// Parameters that are not appended to the command.
    pub hidden: Vec<Key>,
    /// The parameter that carries the seed.
    pub seed_as: Option<Key>,
    pub env: Params,
    /// Relative to the store, so that a project can be moved.
    pub cwd: String,
    pub gpus: Option<u32>,
    pub ranks: Option<u32>,
    /// Nodes count only on Slurm. Elsewhere all ranks are on the one machine.
    pub nodes: Option<u32>,
    pub slurm: Slurm,
    pub memory_mib: Option<u64>,
    pub timeout: Option<Duration>,
    pub retries: u32,
    pub priority: i32,
    /// Parameters for attempts after the first.
    pub resume: Params,
    pub fail_on: Option<String>,
    pub expect: Vec<String>,
    /// A shell command that tells the user what needs them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notify: Option<String>,
    /// Runs alone, on the terminal.
    pub debug: bool,
    pub metrics: MetricSpec,
    #[serde(skip_serializing_if = "StopIf::is_empty")]
    pub stop_if: StopIf,
    /// A launcher compares its runs while they run, and so wants their curves.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_studied: bool,
    /// Parameters that differ between the seeds of one point, such as the paths of checkpoints.
    pub incidental: Vec<Key>,
    /// A parameter with the last checkpoint of a training, where the trainings had different seeds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub training: Option<Key>,
    pub wandb: Option<Wandb>,
    /// A short digest of the `inputs` that all its runs share.
    pub inputs: Option<String>,
    /// Globs that override the choice of sources.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub code: Vec<String>,
    /// Whoever asks for its runs freezes the sources as they are then.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub freeze: bool,
    /// The code that its next attempts get, in place of the project's present one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frozen: Option<Box<Code>>,
    /// In a sweep that compares versions of the code, the name of the one that its runs get.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<Key>,
    /// Its points get seeds for as long as those can change which is best.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub adds_seeds: bool,
    /// Globs of the files that its runs may all write and read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shared: Vec<String>,
    /// All the experiments of its sweep, if that has several.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub sweep: Arc<[String]>,
    #[serde(skip_serializing_if = "Outline::is_empty")]
    pub outline: Arc<Outline>,
    /// A digest of each variable that its command expands, as it was when its runs were asked for.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub variables: BTreeMap<String, String>,
}

/// Marks a run of a W&B sweep, whose command has macros and who gets a file for `wandb.config`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Wandb {
    /// The path of each nested parameter.
    pub nested: Vec<Vec<Key>>,
}

impl Recipe {
    /// The name of the snapshot that it is frozen to.
    pub fn snapshot(&self) -> Option<&str> {
        self.frozen.as_ref()?.snapshot.as_deref()
    }

    /// The recipe as it defines its runs. `None` if it has no login.
    pub fn without_logins(&self) -> Option<Self> {
        let rule: Rule = &stoker_secrets::without_logins;
        let command = match &self.command {
            Command::Shell(script) => Command::Shell(rule("", script).into()),
            Command::Words(words) => {
                let word = |(at, word): (usize, &Value)| {
                    let before = words[..at].last().map(Value::text).unwrap_or_default();
                    mask_value(option_name(&before), word, rule).unwrap_or_else(|| word.clone())
                };
                Command::Words(words.iter().enumerate().map(word).collect())
            }
        };
        let env = without_logins(&self.env);
        (command != self.command || *env != self.env).then(|| Self {
            command,
            env: env.into_owned(),
            ..self.clone()
        })
    }

    /// What defines its runs' results besides their parameters and seeds, under keys in brackets.
    /// Stores keep this, so a key can never change.
    pub fn setup(&self) -> Params {
        let text = |text: &str| Some(Value::Text(text.into()));
        let entries = [
            ("(command)", text(&self.command.words().join(" "))),
            ("(style)", text(self.style.name())),
            ("(env)", Some(Value::Map(self.env.clone().into()))),
            ("(cwd)", text(&self.cwd)),
            ("(ranks)", self.ranks.map(Value::integer)),
            ("(gpus)", self.extra_gpus().map(Value::integer)),
            ("(inputs)", self.inputs.as_deref().and_then(text)),
        ];
        let setup = entries.into_iter().filter_map(|(key, value)| Some((key.into(), value?)));
        without_logins(&setup.collect()).into_owned()
    }

    /// Whether its runs get another version of the code than the working tree.
    pub fn is_of_other_version(&self) -> bool {
        self.revision.as_deref().is_some_and(|name| name != WORKING)
    }

    /// Its wiring, if that edits any file.
    pub fn edits(&self) -> Option<&Arc<Wiring>> {
        self.wiring.as_ref().filter(|wiring| !wiring.files.is_empty())
    }

    /// Its `gpus`, if more than one a rank. That is the default, and none is the same run on
    /// another machine, so only this is part of a run's identity.
    pub fn extra_gpus(&self) -> Option<u32> {
        self.gpus.filter(|&gpus| gpus > self.ranks.unwrap_or(1))
    }

    /// The GPUs that a run takes. Without a `gpus` key it is one a rank, if there are any.
    pub fn gpu_count(&self, machine_has_gpus: bool) -> u32 {
        self.gpus.unwrap_or(if machine_has_gpus { self.ranks.unwrap_or(1) } else { 0 })
    }
}

/// How parameters follow the command.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Style {
    #[default]
    Flags,
    Equals,
    Hydra,
    None,
}

impl Style {
    const ALL: [Self; 4] = [Self::Flags, Self::Equals, Self::Hydra, Self::None];

    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl FromStr for Style {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        (Self::ALL.into_iter().find(|style| text.trim().eq_ignore_ascii_case(style.name())))
            .ok_or_else(|| Problem::unknown("style", text, Self::ALL.map(Self::name)))
    }
}
