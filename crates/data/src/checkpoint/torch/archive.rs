//! The records of torch's zip archive.

use std::collections::HashMap;
use std::fs::File;
use std::io::BufReader;
use std::os::unix::fs::FileExt;

use zip::{CompressionMethod, ZipArchive};

use super::fault::damaged;
use crate::error::Fault;

pub const PICKLE: &str = "data.pkl";

pub struct Archive {
    /// In the file's order.
    pub records: Vec<Record>,
    /// By their names below the archive's one top folder.
    numbers: HashMap<Vec<u8>, usize>,
}

#[derive(Clone)]
pub struct Record {
    pub name: Vec<u8>,
    pub start: u64,
    pub length: u64,
    pub crc: u32,
}

impl Record {
    pub fn short_name(&self) -> &[u8] {
        self.name.splitn(2, |&byte| byte == b'/').nth(1).unwrap_or_default()
    }
}

impl Archive {
    pub fn read(file: &File) -> Result<Self, Fault> {
        let file_length = file.metadata()?.len();
        let mut zip = ZipArchive::new(BufReader::with_capacity(512, file)).map_err(damaged)?;
        let mut records = Vec::new();
        let mut is_repacked = false;
        for number in 0..zip.len() {
            let entry = zip.by_index_raw(number).map_err(damaged)?;
            let start = entry.data_start().unwrap_or(u64::MAX);
            let length = entry.compressed_size();
            if start.saturating_add(length) > file_length {
                return Err(damaged("a record runs past its end"));
            }
            is_repacked |=
                entry.compression() != CompressionMethod::Stored && holds_data(entry.name_raw());
            let name = entry.name_raw().into();
            records.push(Record { name, start, length, crc: entry.crc32() });
        }
        records.sort_by_key(|record| record.start);
        if records.windows(2).any(|pair| pair[0].start + pair[0].length > pair[1].start) {
            return Err(damaged("its records overlap"));
        }
        let numbers = records.iter().map(|record| record.short_name().into()).zip(0..).collect();
        let archive = Self { records, numbers };
        if archive.record(PICKLE).is_none() {
            let message = "this zip archive is not from `torch.save`: it has no `data.pkl`";
            return Err(Fault::new(message, "if it holds a checkpoint, unpack it first"));
        }
        if is_repacked {
            let hint = "convert it: `torch.save(torch.load(OLD), NEW)`";
            return Err(Fault::new("this torch file was packed again, with compression", hint));
        }
        Ok(archive)
    }

    pub fn record(&self, short_name: &str) -> Option<&Record> {
        self.numbers.get(short_name.as_bytes()).map(|&number| &self.records[number])
    }

    pub fn load(
        &self,
        file: &File,
        short_name: &str,
        limit: u64,
    ) -> Result<Option<Vec<u8>>, Fault> {
        let Some(record) = self.record(short_name) else { return Ok(None) };
        if record.length > limit {
            return Err(Fault::new(
                format!("its `{short_name}` is larger than the limit of {limit} bytes"),
                "save large arrays as tensors, which are stored apart",
            ));
        }
        let mut bytes = vec![0; record.length as usize];
        file.read_exact_at(&mut bytes, record.start)?;
        // torch writes 0 when it is told to skip checksums.
        if record.crc != 0 && record.crc != crc32fast::hash(&bytes) {
            return Err(damaged(format!("the checksum of `{short_name}` is wrong")));
        }
        Ok(Some(bytes))
    }
}

/// All but a TorchScript module's code, which torch itself compresses.
fn holds_data(name: &[u8]) -> bool {
    memchr::memmem::find(name, b"/code/").is_none()
}
