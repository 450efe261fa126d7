//! The measurements that a pool's workers share. Each file has one writer, as NFS needs for appending.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::Arc;

use stoker_model::{Outcome, Run, Usage};
use stoker_store::SubmissionFolder;

pub type Size = (Arc<Run>, Usage, Outcome);

pub struct Sizes {
    folder: PathBuf,
    own: OsString,
    /// How far each of the others' files has been read.
    offsets: HashMap<OsString, u64>,
}

impl Sizes {
    pub fn new(pool: &SubmissionFolder, writer: &str) -> Self {
        let own = format!("{writer}.jsonl").into();
        Self { folder: pool.0.join("sizes"), own, offsets: HashMap::new() }
    }

    pub fn tell(&self, sizes: &[Size]) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let lines =
            String::from_iter(sizes.iter().map(|size| format!("{}\n", serde_json::json!(size))));
        let path = self.folder.join(&self.own);
        File::options().append(true).create(true).open(path)?.write_all(lines.as_bytes())
    }

    /// What the others have told since the last call, oldest first.
    pub fn news(&mut self) -> io::Result<Vec<Size>> {
        let mut news: Vec<Size> = Vec::new();
        for entry in fs::read_dir(&self.folder)?.flatten().filter(|own| own.file_name() != self.own)
        {
            let offset = self.offsets.entry(entry.file_name()).or_default();
            let mut file = BufReader::new(File::open(entry.path())?);
            file.seek(SeekFrom::Start(*offset))?;
            let mut line = Vec::new();
            while file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
                *offset += line.len() as u64;
                news.extend(serde_json::from_slice::<Size>(&line));
                line.clear();
            }
        }
        news.sort_by_key(|(_, _, outcome)| outcome.ended_ms);
        Ok(news)
    }
}
