//! Telling the loggers' files by their names.

use std::path::{Path, PathBuf};

use super::database::{Database, Owner};
use super::lightning::CsvLog;
use super::tensorboard::Events;
use super::wandb::Wandb;
use super::{hugging_face, mlflow, trackio};
use crate::found::Wanted;
use crate::source::{Source, Streamed, Whole};

/// Where a name is in several, the first counts: TensorBoard keeps fewer digits than those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Logger {
    Wandb,
    Lightning,
    /// One of MLflow's or trackio's.
    Database,
    Mlflow,
    Trackio,
    TensorBoard,
    TrainerState,
    TrainerResults,
}

impl Logger {
    pub fn of(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        match name {
            _ if mlflow::metric_name(path).is_some() => Some(Self::Mlflow),
            _ if trackio::is_fragment(path) => Some(Self::Trackio),
            _ if name.ends_with(".db") => Some(Self::Database),
            "metrics.csv" => Some(Self::Lightning),
            "trainer_state.json" => Some(Self::TrainerState),
            "train_results.json"
            | "eval_results.json"
            | "test_results.json"
            | "predict_results.json" => Some(Self::TrainerResults),
            _ if name.ends_with(".wandb") => Some(Self::Wandb),
            _ if name.contains("tfevents") => Some(Self::TensorBoard),
            _ => None,
        }
    }

    /// `owner` is for a file that many runs write to.
    pub fn open(self, path: PathBuf, owner: Owner, wanted: &Wanted) -> Box<dyn Source> {
        match self {
            Self::Wandb => Streamed::<Wandb>::boxed(path, wanted),
            Self::Lightning => Streamed::<CsvLog>::boxed(path, wanted),
            Self::Database => Database::boxed(path, owner, wanted),
            Self::Mlflow => Whole::boxed(path, mlflow::read, wanted),
            Self::Trackio => Whole::boxed(path, trackio::read_fragment, wanted),
            Self::TensorBoard => Streamed::<Events>::boxed(path, wanted),
            Self::TrainerState => Whole::boxed(path, hugging_face::read_state, wanted),
            Self::TrainerResults => Whole::boxed(path, hugging_face::read_results, wanted),
        }
    }

    /// What notes call its file. A path would differ between runs, and so be listed for each.
    pub fn title(self) -> &'static str {
        match self {
            Self::Wandb => "W&B's file",
            Self::Lightning => "metrics.csv",
            Self::Database => "a logger's database",
            Self::Mlflow => "a file of MLflow's",
            Self::Trackio => "a file of trackio's",
            Self::TensorBoard => "a TensorBoard file",
            Self::TrainerState => "trainer_state.json",
            Self::TrainerResults => "a file of the Trainer's results",
        }
    }
}
