//! What `torch.save` writes: a zip archive of a pickle, and a record for each storage.

mod archive;
mod fault;
mod flat;
mod layout;
mod opcodes;
mod pickle;
mod rename;
mod tensors;

use std::fs::File;

use self::archive::{Archive, PICKLE};
use self::pickle::Pickle;
use super::names::Prefixes;
use super::piece::Piece;
use super::tensor::Tensor;
use crate::error::Fault;

const LARGEST_PICKLE: u64 = 256 << 20;

pub struct Contents {
    archive: Archive,
    pickle: Vec<u8>,
    /// Of every record's first byte.
    alignment: u64,
}

impl Contents {
    pub fn read(file: &File) -> Result<Self, Fault> {
        let archive = Archive::read(file)?;
        let pickle = archive.load(file, PICKLE, LARGEST_PICKLE)?.unwrap_or_default();
        if archive.load(file, "byteorder", 64)?.is_some_and(|order| order != b"little") {
            let hint = "convert it on this machine: `torch.save(torch.load(OLD), NEW)`";
            return Err(Fault::new("this torch file is big-endian", hint));
        }
        let stated = archive.load(file, ".storage_alignment", 64)?;
        let stated = stated.and_then(|digits| String::from_utf8(digits).ok()?.parse().ok());
        let alignment = stated.filter(|bytes| (1..=32 << 10).contains(bytes)).unwrap_or(64);
        Ok(Self { archive, pickle, alignment })
    }

    pub fn tensors(&self) -> Result<Vec<Tensor>, Fault> {
        tensors::find(&Pickle::parse(&self.pickle)?, &self.archive)
    }

    fn refuse_script(&self) -> Result<(), Fault> {
        if self.archive.record("constants.pkl").is_some() {
            return Err(Fault::new(
                "this is a TorchScript module, whose code depends on its names",
                "save its `state_dict()` with `torch.save`, and strip that",
            ));
        }
        Ok(())
    }

    pub fn stripped(&self, prefixes: &Prefixes) -> Result<(Vec<Piece>, usize), Fault> {
        self.refuse_script()?;
        let (pickle, changed) = rename::rename(&Pickle::parse(&self.pickle)?, prefixes)?;
        Ok((layout::with_pickle(&self.archive.records, pickle, self.alignment), changed))
    }

    pub fn with_only(&self, tensors: &[(String, &Tensor)]) -> Result<Vec<Piece>, Fault> {
        self.refuse_script()?;
        let (pickle, records) = flat::state_dict(&self.archive, tensors)?;
        Ok(layout::with_pickle(&records, pickle, self.alignment))
    }
}
