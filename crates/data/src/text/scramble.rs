//! The hash of the table of merges, shared with the build script that fills it.

pub const BUCKETS: usize = 1 << 14;
pub const SLOTS: usize = 1 << 16;
/// Above every token, so it is never the first merge.
pub const NO_MERGE: u16 = u16::MAX;

/// A pair's home slot and its fingerprint. With an odd multiplier no two pairs share both, so a
/// matching fingerprint is proof.
#[inline]
pub fn scramble(left: u16, right: u16, multiplier: u32) -> (u16, u16) {
    let mixed = (u32::from(left) << 16 | u32::from(right)).wrapping_mul(multiplier);
    let home = (mixed >> 16) as u16;
    (home, mixed as u16 ^ home)
}
