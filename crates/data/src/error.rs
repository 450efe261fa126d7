//! What is wrong with a file, and what to try.

use std::path::{Path, PathBuf};
use std::{fmt, io};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A file that could not be read or written.
#[derive(Debug)]
pub struct Error {
    pub path: PathBuf,
    /// From 1, in a text file.
    pub line: Option<u64>,
    pub fault: Fault,
}

/// What went wrong, wherever it was.
#[derive(Debug)]
pub enum Fault {
    Read(io::Error),
    Write(io::Error),
    Content { message: String, hint: String },
}

impl Error {
    pub fn hint(&self) -> &str {
        match &self.fault {
            Fault::Read(_) => "check the path, and that you may read it",
            Fault::Write(_) => {
                "check that the folder is yours to write, and that its disk has room"
            }
            Fault::Content { hint, .. } => hint,
        }
    }
}

impl Fault {
    pub(crate) fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Content { message: message.into(), hint: hint.into() }
    }

    pub(crate) fn damaged(what: &str, detail: impl fmt::Display) -> Self {
        let hint = "if it was copied or downloaded, get it again";
        Self::new(format!("this {what} is damaged or cut short: {detail}"), hint)
    }

    pub(crate) fn at(self, path: &Path) -> Error {
        Error { path: path.to_owned(), line: None, fault: self }
    }

    pub(crate) fn at_line(self, path: &Path, line: u64) -> Error {
        Error { line: Some(line), ..self.at(path) }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Read(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.path.display();
        match (&self.fault, self.line) {
            (Fault::Read(error), _) => write!(f, "cannot read `{path}`: {error}"),
            (Fault::Write(error), _) => write!(f, "cannot write `{path}`: {error}"),
            (Fault::Content { message, .. }, Some(line)) => write!(f, "{path}:{line}: {message}"),
            (Fault::Content { message, .. }, None) => write!(f, "{path}: {message}"),
        }
    }
}

impl std::error::Error for Error {}
