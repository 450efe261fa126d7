//! A file in blocks that can be encoded apart.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::{Fault, Result};
use crate::{signature, text};

const LONGEST_WORD: usize = 4 << 20;
const LONGEST_RECORD: usize = 256 << 20;

#[derive(Clone, Copy)]
pub enum Layout<'a> {
    Document,
    /// JSON Lines, with the text under this key.
    Records(&'a str),
}

pub struct Block<'a> {
    pub path: &'a Path,
    pub layout: Layout<'a>,
    /// The number of its first line.
    pub line: u64,
    pub is_last: bool,
    bytes: Vec<u8>,
}

impl Block<'_> {
    pub fn text(&self) -> Result<&str> {
        let valid = match simdutf8::compat::from_utf8(&self.bytes) {
            // UTF-16 without a byte order mark can be valid UTF-8, with a zero beside each letter.
            Ok(_) if self.line == 1 && self.bytes.iter().take(2).any(|&byte| byte == 0) => 0,
            Ok(text) => return Ok(text),
            Err(error) => error.valid_up_to(),
        };
        let fault = match signature::describe(&self.bytes).filter(|_| self.line == 1) {
            Some(found) => Fault::new(
                format!("this is {found}, not text"),
                "unpack it, or pipe it in: `zcat a.jsonl.gz | stoker tokenize - --field text ...`",
            ),
            None => Fault::new(
                "this is not UTF-8 text",
                "convert it, as with `iconv -f WINDOWS-1252 -t UTF-8` or `-f UTF-16LE`",
            ),
        };
        Err(fault.at_line(self.path, self.line + lines(&self.bytes[..valid])))
    }
}

pub struct Blocks<'a> {
    path: &'a Path,
    layout: Layout<'a>,
    size: usize,
    line: u64,
    /// What was read beyond the last block.
    rest: Vec<u8>,
    /// None after the last block, or an error.
    reader: Option<io::Result<Box<dyn Read + Send>>>,
}

impl<'a> Blocks<'a> {
    pub fn new(path: &'a Path, layout: Layout<'a>, size: usize) -> Self {
        Self { path, layout, size, line: 1, rest: Vec::new(), reader: Some(open(path)) }
    }

    fn read(&mut self, mut reader: Box<dyn Read + Send>) -> Result<Block<'a>, Fault> {
        let mut bytes = std::mem::take(&mut self.rest);
        loop {
            // Doubling keeps the search for a cut linear.
            let wanted = self.size.max(bytes.len());
            bytes.reserve_exact(wanted);
            let is_last = reader.by_ref().take(wanted as u64).read_to_end(&mut bytes)? < wanted;
            if let Some(cut) = if is_last { Some(bytes.len()) } else { self.cut(&bytes)? } {
                self.rest = bytes.split_off(cut);
                self.reader = (!is_last).then_some(Ok(reader));
                let Self { path, layout, line, .. } = *self;
                self.line += lines(&bytes);
                return Ok(Block { path, layout, line, is_last, bytes });
            }
        }
    }

    fn cut(&self, bytes: &[u8]) -> Result<Option<usize>, Fault> {
        let cut = match self.layout {
            Layout::Records(_) => memchr::memrchr(b'\n', bytes).map(|at| at + 1),
            Layout::Document => cut_document(bytes),
        };
        match (cut, self.layout) {
            (None, Layout::Document) if bytes.len() > LONGEST_WORD => Err(Fault::new(
                "a word, or a run of white space, is longer than the limit of 4 MiB",
                "break it into lines",
            )),
            // An array is refused by its first bytes, however long it is.
            (None, Layout::Records(_)) if bytes.starts_with(b"[") => Ok(Some(1)),
            (None, Layout::Records(_)) if bytes.len() > LONGEST_RECORD => Err(Fault::new(
                "a record is longer than the limit of 256 MiB",
                "save so long a document as a text file, which may have any length",
            )),
            _ => Ok(cut),
        }
    }
}

impl<'a> Iterator for Blocks<'a> {
    type Item = Result<Block<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        let block = self.reader.take()?.map_err(Fault::from).and_then(|reader| self.read(reader));
        Some(block.map_err(|fault| fault.at_line(self.path, self.line)))
    }
}

fn cut_document(bytes: &[u8]) -> Option<usize> {
    // Nearly always there is a cut before a late space, which saves decoding the block here.
    let late = bytes.len().saturating_sub(256).max(1)..bytes.len();
    late.rev().find(|&at| bytes[at] == b' ' && bytes[at - 1].is_ascii_graphic()).or_else(|| {
        let start = bytes.utf8_chunks().next()?;
        let is_broken = start.valid().len() + start.invalid().len() < bytes.len();
        // Whoever decodes a broken block reports it.
        if is_broken { Some(bytes.len()) } else { text::last_cut(start.valid()) }
    })
}

/// The file as UTF-8 without a byte order mark.
fn open(path: &Path) -> io::Result<Box<dyn Read + Send>> {
    let file: Box<dyn Read + Send> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    Ok(Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file)))
}

fn lines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}
