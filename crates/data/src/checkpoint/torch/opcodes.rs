//! The instructions of a pickle of protocols 1 to 5, as far as they shape its data.

/// How many values an instruction takes from the stack.
#[derive(Clone, Copy)]
pub enum Take {
    Count(usize),
    ToMark,
}

pub enum Op<'a> {
    /// Has no effect on the data.
    Nothing,
    Frame,
    Stop,
    Mark,
    Int(i64),
    Text(&'a [u8]),
    /// A value that can hold no tensor, such as a float, made from so many others.
    Opaque(Take),
    Global {
        module: &'a [u8],
        name: &'a [u8],
    },
    StackGlobal,
    Sequence(Take),
    Dict(Take),
    Append(Take),
    SetItems(Take),
    /// Of the first value with the second as its arguments, and maybe a third.
    Call(Take),
    Build,
    Persistent,
    Pop(Take),
    /// In the next free slot, if none is given.
    Put(Option<u32>),
    Get(u32),
}

/// Takes one instruction off the front. None if it is unknown or cut short.
pub fn next<'a>(rest: &mut &'a [u8]) -> Option<Op<'a>> {
    use Take::{Count, ToMark};
    let opaque = |_| Op::Opaque(Count(0));
    Some(match *rest.split_off_first()? {
        0x80 => number(rest, 1).map(|_| Op::Nothing)?,
        0x95 => number(rest, 8).map(|_| Op::Frame)?,
        b'.' => Op::Stop,
        b'(' => Op::Mark,
        b'K' => Op::Int(number(rest, 1)? as i64),
        b'M' => Op::Int(number(rest, 2)? as i64),
        b'J' => Op::Int((number(rest, 4)? as i32).into()),
        0x8a => long(counted(rest, 1)?),
        0x8b => long(counted(rest, 4)?),
        b'I' | b'L' => {
            let digits = str::from_utf8(line(rest)?).ok()?.trim_end_matches('L');
            digits.parse().map_or(Op::Opaque(Count(0)), Op::Int)
        }
        0x8c | b'U' => Op::Text(counted(rest, 1)?),
        b'X' | b'T' => Op::Text(counted(rest, 4)?),
        0x8d => Op::Text(counted(rest, 8)?),
        // None, true and false; a float; bytes; classes that are registered by number.
        b'N' | 0x88 | 0x89 => Op::Opaque(Count(0)),
        b'G' => opaque(rest.split_off(..8)?),
        b'C' => opaque(counted(rest, 1)?),
        b'B' => opaque(counted(rest, 4)?),
        0x8e | 0x96 => opaque(counted(rest, 8)?),
        0x82 => opaque(rest.split_off(..1)?),
        0x83 => opaque(rest.split_off(..2)?),
        0x84 => opaque(rest.split_off(..4)?),
        b'c' => Op::Global { module: line(rest)?, name: line(rest)? },
        0x93 => Op::StackGlobal,
        // Tuples, lists and sets.
        b')' | b']' | 0x8f => Op::Sequence(Count(0)),
        code @ 0x85..=0x87 => Op::Sequence(Count(usize::from(code - 0x84))),
        b't' | b'l' | 0x91 => Op::Sequence(ToMark),
        b'a' => Op::Append(Count(1)),
        b'e' | 0x90 => Op::Append(ToMark),
        b'}' => Op::Dict(Count(0)),
        b'd' => Op::Dict(ToMark),
        b's' => Op::SetItems(Count(2)),
        b'u' => Op::SetItems(ToMark),
        b'R' | 0x81 => Op::Call(Count(2)),
        0x92 => Op::Call(Count(3)),
        b'o' => Op::Opaque(ToMark),
        b'b' => Op::Build,
        b'Q' => Op::Persistent,
        b'0' => Op::Pop(Count(1)),
        b'1' => Op::Pop(ToMark),
        b'q' => Op::Put(Some(number(rest, 1)? as u32)),
        b'r' => Op::Put(Some(number(rest, 4)? as u32)),
        0x94 => Op::Put(None),
        b'h' => Op::Get(number(rest, 1)? as u32),
        b'j' => Op::Get(number(rest, 4)? as u32),
        _ => return None,
    })
}

/// The instruction for a string in the one form that `weights_only` accepts.
pub fn text(bytes: &[u8]) -> Vec<u8> {
    [b"X", &(bytes.len() as u32).to_le_bytes()[..], bytes].concat()
}

fn number(rest: &mut &[u8], width: usize) -> Option<u64> {
    let bytes = rest.split_off(..width)?;
    Some(bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
}

fn counted<'a>(rest: &mut &'a [u8], width: usize) -> Option<&'a [u8]> {
    let length = number(rest, width)?.try_into().ok()?;
    rest.split_off(..length)
}

fn line<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    rest.split_off(..=memchr::memchr(b'\n', rest)?)?.strip_suffix(b"\n")
}

fn long(bytes: &[u8]) -> Op<'static> {
    let sign = bytes.last().map_or(0, |&top| i64::from(top as i8) >> 7);
    match bytes.len() {
        ..=8 => {
            Op::Int(bytes.iter().rev().fold(sign, |number, &byte| number << 8 | i64::from(byte)))
        }
        _ => Op::Opaque(Take::Count(0)),
    }
}
