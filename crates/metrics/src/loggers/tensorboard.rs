//! The scalars of a TensorBoard event file.
//!
//! The file is a row of records: a length, its checksum, an `Event` in protobuf, and its checksum.

use std::collections::HashSet;

use derive_more::{AsMut, AsRef};
use half::f16;
use prost::Message;

use crate::found::Found;
use crate::tail::Parser;

const SESSION_START: i32 = 1;
const HEADER_BYTES: usize = 12;
const CHECKSUM_BYTES: usize = 4;
/// A longer record is a picture or a graph, and is passed over without being held in memory.
const MAX_RECORD_BYTES: u64 = 4 << 20;

/// The messages have only the fields that a scalar needs.
#[derive(Message)]
struct Event {
    #[prost(int64, tag = 2)]
    step: i64,
    #[prost(message, optional, tag = 5)]
    summary: Option<Summary>,
    #[prost(message, optional, tag = 7)]
    session: Option<Session>,
}

#[derive(Message)]
struct Session {
    #[prost(int32, tag = 1)]
    status: i32,
}

#[derive(Message)]
struct Summary {
    #[prost(message, repeated, tag = 1)]
    values: Vec<Value>,
}

#[derive(Message)]
struct Value {
    #[prost(string, tag = 1)]
    tag: String,
    #[prost(float, optional, tag = 2)]
    simple_value: Option<f32>,
    #[prost(message, optional, boxed, tag = 8)]
    tensor: Option<Box<Tensor>>,
    #[prost(message, optional, tag = 9)]
    metadata: Option<Metadata>,
}

#[derive(Message)]
struct Metadata {
    #[prost(message, optional, tag = 1)]
    plugin: Option<Plugin>,
}

#[derive(Message)]
struct Plugin {
    #[prost(string, tag = 1)]
    name: String,
}

#[derive(Message)]
struct Tensor {
    #[prost(int32, tag = 1)]
    dtype: i32,
    #[prost(bytes, tag = 4)]
    content: Vec<u8>,
    #[prost(float, repeated, tag = 5)]
    floats: Vec<f32>,
    #[prost(double, repeated, tag = 6)]
    doubles: Vec<f64>,
    #[prost(int32, repeated, tag = 7)]
    ints: Vec<i32>,
    #[prost(int64, repeated, tag = 10)]
    longs: Vec<i64>,
    #[prost(int32, repeated, tag = 13)]
    halves: Vec<i32>,
}

impl Tensor {
    /// Its only element, which is either in `content` or in the list for its type.
    fn scalar(&self) -> Option<f64> {
        fn only<T: Copy, const N: usize>(
            list: &[T],
            raw: &[u8],
            read: fn([u8; N]) -> T,
        ) -> Option<T> {
            if let [only] = list { Some(*only) } else { raw.try_into().ok().map(read) }
        }
        let raw = &self.content;
        // The numbers of TensorFlow's `DataType`.
        match self.dtype {
            1 => only(&self.floats, raw, f32::from_le_bytes).map(f64::from),
            2 => only(&self.doubles, raw, f64::from_le_bytes),
            3 => only(&self.ints, raw, i32::from_le_bytes).map(f64::from),
            9 => only(&self.longs, raw, i64::from_le_bytes).map(|long| long as f64),
            19 => only(&self.halves, raw, |bytes| u16::from_le_bytes(bytes).into())
                .map(|bits| f16::from_bits(bits as u16).into()),
            _ => None,
        }
    }
}

#[derive(Clone, Default, AsRef, AsMut)]
pub struct Events {
    #[as_ref]
    #[as_mut]
    found: Found,
    /// The tags whose tensors are scalars. Only a tag's first value needs to say so.
    scalar_tags: HashSet<String>,
    /// What is left of a record that is being passed over.
    to_skip: u64,
}

impl Events {
    fn add(&mut self, event: Event) {
        // This is what a writer's `purge_step` leaves.
        if event.session.is_some_and(|own| own.status == SESSION_START) {
            self.found.purge(event.step as f64);
        }
        for Value { tag, simple_value, tensor, metadata } in
            event.summary.into_iter().flat_map(|own| own.values)
        {
            if metadata.and_then(|own| own.plugin).is_some_and(|plugin| plugin.name == "scalars") {
                self.scalar_tags.insert(tag.clone());
            }
            let in_tensor = || tensor.filter(|_| self.scalar_tags.contains(&tag))?.scalar();
            if let Some(value) = simple_value.map(f64::from).or_else(in_tensor) {
                self.found.push(&tag, Some(event.step as f64), value);
            }
        }
    }

    /// How many bytes it has dealt with. `None` if it needs more.
    fn take_record(&mut self, bytes: &[u8]) -> Option<usize> {
        let (length, rest) = bytes.split_first_chunk::<8>()?;
        let (checksum, rest) = rest.split_first_chunk()?;
        if !has_checksum(length, checksum) {
            return Some(self.pass_over_damage());
        }
        let length = u64::from_le_bytes(*length);
        if length > MAX_RECORD_BYTES {
            self.to_skip = length.saturating_add(CHECKSUM_BYTES as u64);
            return Some(HEADER_BYTES);
        }
        let (data, rest) = rest.split_at_checked(length as usize)?;
        let event = has_checksum(data, rest.first_chunk()?).then(|| Event::decode(data).ok());
        let Some(event) = event.flatten() else { return Some(self.pass_over_damage()) };
        self.add(event);
        Some(HEADER_BYTES + data.len() + CHECKSUM_BYTES)
    }

    /// The next whole record may start at any byte.
    fn pass_over_damage(&mut self) -> usize {
        if self.found.notes.is_empty() {
            self.found.note("it is damaged, and only its whole records were read".to_owned());
        }
        1
    }
}

impl Parser for Events {
    fn take(&mut self, bytes: &[u8]) -> usize {
        let mut taken = 0;
        loop {
            let skipped = self.to_skip.min((bytes.len() - taken) as u64);
            self.to_skip -= skipped;
            taken += skipped as usize;
            match self.take_record(&bytes[taken..]) {
                Some(length) => taken += length,
                None => return taken,
            }
        }
    }

    fn finish(&mut self, mut rest: &[u8]) {
        if !rest.is_empty() || self.to_skip > 0 {
            self.found.note("it is cut off, and only its whole records were read".to_owned());
        }
        // Whole records may have been appended to a torn one.
        while let [_, later @ ..] = rest {
            rest = &later[self.take(later)..];
        }
    }
}

fn has_checksum(data: &[u8], checksum: &[u8; CHECKSUM_BYTES]) -> bool {
    crc32c::crc32c(data).rotate_right(15).wrapping_add(0xa282_ead8) == u32::from_le_bytes(*checksum)
}
