//! safetensors: a length, a JSON header, and the numbers.

use std::fs::File;
use std::io::Read;

use safetensors::tensor::{Metadata, TensorInfo};
use serde_json::{Map, Value, json};

use super::names;
use super::names::Prefixes;
use super::piece::Piece;
use super::tensor::{Tensor, dtype};
use super::tiles::View;
use crate::error::Fault;

/// The format's own limit.
const LARGEST_HEADER: u64 = 100_000_000;
const NOTES: &str = "__metadata__";

pub struct Header {
    json: Vec<u8>,
    metadata: Metadata,
}

pub fn is_header(head: &[u8]) -> bool {
    matches!(head, [_, _, _, _, 0, 0, 0, 0, b'{', ..])
}

fn damaged(detail: impl std::fmt::Display) -> Fault {
    Fault::damaged("safetensors file", detail)
}

impl Header {
    pub fn read(mut file: &File) -> Result<Self, Fault> {
        let mut length = [0; 8];
        file.read_exact(&mut length)?;
        let length = u64::from_le_bytes(length);
        let file_length = file.metadata()?.len();
        if length > LARGEST_HEADER.min(file_length - 8) {
            return Err(damaged(format!("its header claims {length} bytes")));
        }
        let mut json = vec![0; length as usize];
        file.read_exact(&mut json)?;
        let metadata: Metadata = serde_json::from_slice(&json).map_err(damaged)?;
        let described = (8 + length).saturating_add(metadata.data_len() as u64);
        if described != file_length {
            return Err(damaged(format!(
                "it has {file_length} bytes, and should have {described}"
            )));
        }
        Ok(Self { json, metadata })
    }

    fn data_start(&self) -> u64 {
        8 + self.json.len() as u64
    }

    pub fn tensors(&self) -> Vec<Tensor> {
        let mut stored: Vec<_> = self.metadata.tensors().into_iter().collect();
        stored.sort_by(|(a, of_a), (b, of_b)| (of_a.data_offsets, a).cmp(&(of_b.data_offsets, b)));
        let tensors = stored.into_iter().map(|(name, info)| {
            let shape: Vec<u64> = info.shape.iter().map(|&length| length as u64).collect();
            let start = self.data_start() + info.data_offsets.0 as u64;
            let bits = info.dtype.bitsize();
            Tensor {
                plain_name: Prefixes::default().strip(&name),
                stored_name: name.clone(),
                name,
                dtype: dtype(&info.dtype.to_string()).0,
                view: (bits >= 8).then(|| View::contiguous(start, bits as u64 / 8, &shape)),
                shape,
                ..Tensor::default()
            }
        });
        tensors.collect()
    }

    pub fn stripped(&self, prefixes: &Prefixes) -> Result<(Vec<Piece>, usize), Fault> {
        let old: Map<String, Value> = serde_json::from_slice(&self.json).map_err(damaged)?;
        let rename = |name: &str| if name == NOTES { name.into() } else { prefixes.strip(name) };
        let reserved = [(NOTES, NOTES.to_owned())];
        names::check_distinct(old.keys().map(|name| (&name[..], rename(name))).chain(reserved))?;
        let changed = old.keys().filter(|name| rename(name) != **name).count();

        let new: Map<_, _> = old.into_iter().map(|(name, info)| (rename(&name), info)).collect();
        let pieces = vec![
            header(new),
            Piece::Kept { start: self.data_start(), length: self.metadata.data_len() as u64 },
        ];
        Ok((pieces, changed))
    }

    pub fn with_only(&self, tensors: &[(String, &Tensor)]) -> Result<Vec<Piece>, Fault> {
        let mut new = Map::new();
        new.extend(self.metadata.metadata().iter().map(|notes| (NOTES.into(), json!(notes))));
        let mut pieces = Vec::new();
        let mut end = 0;
        for (name, tensor) in tensors {
            let info = self.metadata.info(&tensor.stored_name).expect("it is of this file");
            let (from, to) = info.data_offsets;
            let data_offsets = (end, end + to - from);
            if new
                .insert(name.clone(), json!(TensorInfo { data_offsets, ..info.clone() }))
                .is_some()
            {
                return Err(Fault::new(format!("no tensor can be named `{name}`"), "strip less"));
            }
            pieces.push(Piece::Kept {
                start: self.data_start() + from as u64,
                length: (to - from) as u64,
            });
            end = data_offsets.1;
        }
        pieces.insert(0, header(new));
        Ok(pieces)
    }
}

fn header(entries: Map<String, Value>) -> Piece {
    let mut json = Value::from(entries).to_string().into_bytes();
    // Readers map the file, and need its numbers aligned.
    json.resize(json.len().next_multiple_of(8), b' ');
    Piece::New([&(json.len() as u64).to_le_bytes()[..], &json].concat())
}
