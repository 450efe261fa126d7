//! How a command fails.

use std::collections::BTreeSet;
use std::process::ExitCode;

use stoker_model::Problem;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

pub struct Failure {
    problem: Problem,
    code: u8,
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self { problem, code: 2 }
    }
}

impl From<stoker_data::Error> for Failure {
    fn from(error: stoker_data::Error) -> Self {
        Problem::new(error.to_string(), error.hint()).into()
    }
}

/// The errors that get their hint from [`stoker_backend::Error`].
macro_rules! with_hint {
    ($($error:ty),*) => {$(
        impl From<$error> for Failure {
            fn from(error: $error) -> Self {
                Problem::from(stoker_backend::Error::from(error)).into()
            }
        }
    )*};
}

with_hint!(
    stoker_host::IoError,
    stoker_booking::BookingError,
    stoker_backend::Error,
    stoker_gpu::LedgerError,
    stoker_gpu::MaskError,
    stoker_store::StoreError
);

impl Failure {
    /// Exit code 2 promises that nothing was started.
    pub fn after_starting(self) -> Self {
        Self { code: 1, ..self }
    }

    pub fn message(self) -> String {
        self.problem.message
    }

    pub fn into_parts(self) -> (Problem, ExitCode) {
        (self.problem, self.code.into())
    }
}

pub fn refuse<T>(message: impl Into<String>, hint: impl Into<String>) -> Result<T> {
    Err(Problem::new(message, hint).into())
}

/// A number in a run's output is read only if the sweep names it.
pub fn unknown_metric(name: &str, known: &BTreeSet<String>) -> Problem {
    let problem = Problem::unknown("metric", name, known.iter().map(String::as_str));
    let hint = format!(
        "{} (for another number in the logs, run the sweep again with `--metric NAME`, which repeats no run)",
        problem.hint
    );
    Problem { hint, ..problem }
}
