//! Look-ups in the tables that the build script made.

use super::scramble::{BUCKETS, NO_MERGE, SLOTS, scramble};

macro_rules! table {
    ($name:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $name))
    };
}

static SPELLINGS: &[u8] = table!("spellings");
static OFFSETS: &[[u8; 4]] = table!("offsets").as_chunks().0;
static BYTE_TOKENS: [u8; 2 * 256] = *table!("byte_tokens");
static NEIGHBOURS: [u8; 1 << 16] = *table!("neighbours");
const MULTIPLIER: u32 = u32::from_le_bytes(*table!("multiplier"));
static DISPLACEMENTS: [u8; 2 * BUCKETS] = *table!("displacements");
static MERGES: [u8; 4 * SLOTS] = *table!("merges");
static PAGES: [u8; 0x1100] = *table!("pages");
static CLASSES: &[u8] = table!("classes");

/// The kinds of character that GPT-2 keeps in separate words.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Other,
    Letter,
    Number,
    Space,
}

#[inline]
pub fn class(character: char) -> Class {
    let code = character as usize;
    match CLASSES[usize::from(PAGES[code >> 8]) << 8 | code & 0xff] {
        0 => Class::Other,
        1 => Class::Letter,
        2 => Class::Number,
        _ => Class::Space,
    }
}

pub fn spelling(token: usize) -> Option<&'static [u8]> {
    let [start, end] = *OFFSETS.get(token..)?.first_chunk()?;
    Some(&SPELLINGS[u32::from_le_bytes(start) as usize..u32::from_le_bytes(end) as usize])
}

#[inline]
pub fn byte_token(byte: u8) -> u16 {
    number(&BYTE_TOKENS, byte.into())
}

/// Whether any token has these bytes side by side. If none has, no merge can cross between them.
#[inline]
pub fn are_neighbours(left: u8, right: u8) -> bool {
    NEIGHBOURS[usize::from(u16::from_le_bytes([left, right]))] != 0
}

/// The token that a pair merges into, or `NO_MERGE`. Lower tokens merge first.
#[inline]
pub fn merged(left: u16, right: u16) -> u16 {
    let (home, fingerprint) = scramble(left, right, MULTIPLIER);
    let slot = usize::from(home ^ number(&DISPLACEMENTS, usize::from(fingerprint) % BUCKETS));
    let is_there = number(&MERGES, 2 * slot) == fingerprint;
    std::hint::select_unpredictable(is_there, number(&MERGES, 2 * slot + 1), NO_MERGE)
}

#[inline]
fn number(table: &[u8], index: usize) -> u16 {
    u16::from_le_bytes(table.as_chunks().0[index])
}
