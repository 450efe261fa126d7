//! Laying out a zip archive byte for byte as torch does.
//!
//! With `calculate_storage_offsets`, `torch.load` works out where each storage must be instead of
//! looking it up. A valid archive with other padding or other descriptors then loads without an
//! error, and with wrong numbers. No zip library offers this layout.

use super::archive::{PICKLE, Record};
use crate::checkpoint::piece::Piece;

/// From here on, a size or an offset moves to a zip64 field.
const WIDE: u64 = u32::MAX as u64;
const HAS_DESCRIPTOR: u16 = 1 << 3;
const UTF8_NAME: u16 = 1 << 11;

/// An archive of these records, with another pickle.
pub fn with_pickle(records: &[Record], mut pickle: Vec<u8>, alignment: u64) -> Vec<Piece> {
    let mut pieces = Vec::new();
    let mut directory = Bytes::default();
    let mut offset = 0;
    for record in records {
        let (crc, length, data) = if record.short_name() == PICKLE.as_bytes() {
            (crc32fast::hash(&pickle), pickle.len() as u64, Piece::New(std::mem::take(&mut pickle)))
        } else {
            (record.crc, record.length, Piece::Kept { start: record.start, length: record.length })
        };
        let entry = Entry { name: &record.name, crc, length, offset };
        let header = entry.header(alignment);
        let descriptor = entry.descriptor();
        directory = directory.raw(entry.listing().0);
        offset += header.len() + length + descriptor.len();
        pieces.extend([Piece::New(header.0), data, Piece::New(descriptor.0)]);
    }
    let end = end_of_directory(records.len() as u64, offset, directory.len());
    pieces.push(Piece::New(directory.raw(end.0).0));
    pieces
}

struct Entry<'a> {
    name: &'a [u8],
    crc: u32,
    length: u64,
    /// Of its header.
    offset: u64,
}

impl Entry<'_> {
    fn header(&self, alignment: u64) -> Bytes {
        let extra = self.zip64();
        let unpadded = self.offset + 30 + self.name.len() as u64 + extra.len() + 4;
        let padding = (unpadded.next_multiple_of(alignment) - unpadded) as usize;
        let extra = extra.raw(b"FB").u16(padding as u16).raw(vec![b'Z'; padding]);
        // The checksum and the sizes follow the data.
        let fixed = self.start(Bytes::default().raw(b"PK\x03\x04")).raw([0; 12]);
        fixed.u16(self.name.len() as u16).u16(extra.len() as u16).raw(self.name).raw(extra.0)
    }

    fn descriptor(&self) -> Bytes {
        let start = Bytes::default().raw(b"PK\x07\x08").u32(self.crc.into());
        match self.length {
            0 => Bytes::default(),
            length if length.max(self.offset) >= WIDE => start.u64(length).u64(length),
            length => start.u32(length).u32(length),
        }
    }

    /// Its entry in the central directory.
    fn listing(&self) -> Bytes {
        let extra = self.zip64();
        let start = self.start(Bytes::default().raw(b"PK\x01\x02").u16(0));
        let sizes = start.u32(self.crc.into()).u32(self.length).u32(self.length);
        let lengths = sizes.u16(self.name.len() as u16).u16(extra.len() as u16);
        // No comment, the first disk, and no attributes.
        lengths.raw([0; 10]).u32(self.offset).raw(self.name).raw(extra.0)
    }

    /// The version needed, the flags, no compression, and no date.
    fn start(&self, signature: Bytes) -> Bytes {
        let flags = if self.length > 0 { UTF8_NAME | HAS_DESCRIPTOR } else { UTF8_NAME };
        signature.u16(0).u16(flags).raw([0; 6])
    }

    fn zip64(&self) -> Bytes {
        let wide =
            [self.length, self.length, self.offset].into_iter().filter(|&field| field >= WIDE);
        match wide.fold(Bytes::default(), Bytes::u64) {
            fields if fields.len() == 0 => fields,
            fields => Bytes::default().u16(1).u16(fields.len() as u16).raw(fields.0),
        }
    }
}

/// The zip64 record, its locator, and the classic record. torch always writes all three.
fn end_of_directory(entries: u64, start: u64, length: u64) -> Bytes {
    let versions = Bytes::default().raw(b"PK\x06\x06").u64(44).u16(0x031e).u16(45);
    let wide = versions.raw([0; 8]).u64(entries).u64(entries).u64(length).u64(start);
    let locator = wide.raw(b"PK\x06\x07").u32(0).u64(start + length).u32(1);
    let entries = entries.try_into().unwrap_or(u16::MAX);
    locator.raw(b"PK\x05\x06").u32(0).u16(entries).u16(entries).u32(length).u32(start).u16(0)
}

/// Little-endian fields.
#[derive(Default)]
struct Bytes(Vec<u8>);

impl Bytes {
    fn raw(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.0.extend_from_slice(bytes.as_ref());
        self
    }

    fn u16(self, field: u16) -> Self {
        self.raw(field.to_le_bytes())
    }

    /// Too large a value becomes the mark that points to its zip64 field.
    fn u32(self, field: u64) -> Self {
        self.raw((field.min(WIDE) as u32).to_le_bytes())
    }

    fn u64(self, field: u64) -> Self {
        self.raw(field.to_le_bytes())
    }

    fn len(&self) -> u64 {
        self.0.len() as u64
    }
}
