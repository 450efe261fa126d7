//! Telling cheaply whether a project is as it was at its last snapshot.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use smart_default::SmartDefault;
use stoker_host::Stamp;

/// What may be spent on looking at once, and the part of all time that may be spent after that.
const BURST: Duration = Duration::from_millis(100);
const PARTS: u32 = 50;

/// A stamp is missing where the file was too fresh to tell a later change by.
#[derive(Default)]
pub struct Watch {
    files: Vec<(PathBuf, Option<Stamp>)>,
    folders: Vec<(PathBuf, Option<Stamp>)>,
}

impl Watch {
    pub fn add_file(&mut self, path: PathBuf, stamp: Option<Stamp>) {
        self.files.push((path, stamp));
    }

    pub fn add_folder(&mut self, path: PathBuf) {
        let stamp = Stamp::at(&path).filter(Stamp::is_settled);
        self.folders.push((path, stamp));
    }

    pub fn size(&self) -> usize {
        self.files.len() + self.folders.len()
    }

    pub fn has_changed_file(&self) -> bool {
        has_changed(&self.files)
    }

    /// A file may have been added. Mostly it is some run's output.
    pub fn has_changed_folder(&self) -> bool {
        has_changed(&self.folders)
    }
}

fn has_changed(stamps: &[(PathBuf, Option<Stamp>)]) -> bool {
    stamps.iter().any(|(path, then)| then.is_none() || Stamp::at(path) != *then)
}

/// Keeps a flood of very short runs from spending its time on looking. Runs that take seconds never
/// use it up.
#[derive(SmartDefault)]
pub struct Allowance {
    /// When all that was spent will have been earned.
    #[default(Instant::now())]
    even_at: Instant,
}

impl Allowance {
    pub fn is_left(&self) -> bool {
        self.even_at < Instant::now() + BURST * PARTS
    }

    pub fn spend<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let began = Instant::now();
        let result = work();
        self.even_at = self.even_at.max(began) + began.elapsed() * PARTS;
        result
    }
}
