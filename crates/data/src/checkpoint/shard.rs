//! One file of tensors, known by its content.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};

use super::names::Prefixes;
use super::piece::Piece;
use super::tensor::Tensor;
use super::{safe, torch};
use crate::error::{Fault, Result};
use crate::signature;

/// What `torch.save` wrote first before version 1.6, as a pickled number.
const LEGACY_MARK: &[u8] = b"\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";

pub struct Shard {
    pub path: PathBuf,
    pub file: File,
    format: Format,
}

enum Format {
    Safetensors(safe::Header),
    Torch(torch::Contents),
}

impl Shard {
    pub fn open(path: &Path) -> Result<(Self, Vec<Tensor>)> {
        Self::read(path).map_err(|fault| fault.at(path))
    }

    fn read(path: &Path) -> Result<(Self, Vec<Tensor>), Fault> {
        if !path.metadata()?.is_file() {
            return Err(Fault::new("this is not a regular file", "save it as one first"));
        }
        let mut file = File::open(path)?;
        let mut head = Vec::new();
        (&file).take(512).read_to_end(&mut head)?;
        file.rewind()?;
        let (tensors, format) = if head.starts_with(b"PK\x03\x04") {
            let contents = torch::Contents::read(&file)?;
            (contents.tensors()?, Format::Torch(contents))
        } else if safe::is_header(&head) {
            let header = safe::Header::read(&file)?;
            (header.tensors(), Format::Safetensors(header))
        } else {
            return Err(unknown(&head));
        };
        Ok((Self { path: path.to_owned(), file, format }, tensors))
    }

    pub fn is_safetensors(&self) -> bool {
        matches!(self.format, Format::Safetensors(_))
    }

    /// The file with its names stripped, and how many of them change.
    pub fn stripped(&self, prefixes: &Prefixes) -> Result<(Vec<Piece>, usize)> {
        let stripped = match &self.format {
            Format::Safetensors(header) => header.stripped(prefixes),
            Format::Torch(contents) => contents.stripped(prefixes),
        };
        stripped.map_err(|fault| fault.at(&self.path))
    }

    /// A file of its format that holds these of its tensors, under new names.
    pub fn with_only(&self, tensors: &[(String, &Tensor)]) -> Result<Vec<Piece>> {
        let pieces = match &self.format {
            Format::Safetensors(header) => header.with_only(tensors),
            Format::Torch(contents) => contents.with_only(tensors),
        };
        pieces.map_err(|fault| fault.at(&self.path))
    }
}

fn unknown(head: &[u8]) -> Fault {
    match head {
        _ if memchr::memmem::find(&head[..head.len().min(32)], LEGACY_MARK).is_some() => {
            Fault::new(
                "this is torch's legacy format, from before version 1.6",
                "convert it: `torch.save(torch.load(OLD), NEW)`",
            )
        }
        [0x80, 2..=5, ..] => Fault::new(
            "this is a plain pickle, as `pickle.dump` and `paddle.save` write",
            "save the tensors with `torch.save` or as safetensors",
        ),
        _ => Fault::new(
            signature::mismatch(head, "a safetensors or torch file"),
            "give a `.safetensors`, `.pt` or `.bin` file, an index of shards, or their folder",
        ),
    }
}
