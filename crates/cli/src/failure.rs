//! How a command fails.

use std::process::ExitCode;

use stoker_plan::Problem;

use crate::ui;

pub type Result<T> = std::result::Result<T, Failure>;

pub struct Failure {
    problem: Problem,
    code: u8,
}

impl<E: Into<stoker_engine::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self { problem: error.into().into(), code: 2 }
    }
}

impl Failure {
    /// Exit code 2 promises that nothing was started.
    pub fn after_starting(self) -> Self {
        Self { code: 1, ..self }
    }

    pub fn report(self) -> ExitCode {
        ui::tell(&ui::error(&self.problem));
        self.code.into()
    }
}

pub fn refuse<T>(message: impl Into<String>, hint: impl Into<String>) -> Result<T> {
    Err(Problem::new(message, hint).into())
}
