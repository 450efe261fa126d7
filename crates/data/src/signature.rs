//! Naming a file that is not what was expected.

const SIGNATURES: [(usize, &[u8], &str); 18] = [
    (0, b"\x1f\x8b", "a gzip file"),
    (0, b"\x28\xb5\x2f\xfd", "a Zstandard file"),
    (0, b"\xfd7zXZ\0", "an xz file"),
    (4, b"1AY&SY", "a bzip2 file"),
    (0, b"PK\x03\x04", "a zip archive"),
    (257, b"ustar", "a tar archive"),
    (0, b"PAR1\x15", "a Parquet file"),
    (0, b"\x89HDF", "an HDF5 file"),
    (0, b"\x93NUMPY", "a numpy array"),
    (0, b"GGUF", "a GGUF file"),
    (0, b"II*\0", "a TIFF image"),
    (0, b"MM\0*", "a TIFF image"),
    (4, b"ftypavif", "an AVIF image"),
    (4, b"ftyphei", "a HEIF image"),
    (0, b"version https://git-lfs", "a Git LFS pointer, which `git lfs pull` replaces"),
    (0, b"<!doctype html", "a web page"),
    (0, b"<!DOCTYPE html", "a web page"),
    (0, b"<html", "a web page"),
];

/// What a file that starts with `head` is, if that is plain to see.
pub fn describe(head: &[u8]) -> Option<&'static str> {
    let matches = |at: usize, mark| head.get(at..).is_some_and(|rest| rest.starts_with(mark));
    let known = SIGNATURES.iter().find(|&&(at, mark, _)| matches(at, mark));
    known.map(|&(.., name)| name).or(head.is_empty().then_some("empty"))
}

/// "this is X, not `wanted`".
pub fn mismatch(head: &[u8], wanted: &str) -> String {
    match describe(head) {
        Some(found) => format!("this is {found}, not {wanted}"),
        None => format!("this is not {wanted}"),
    }
}
