//! GPT-2 tokens, the same as tiktoken's `encode_ordinary`.
//!
//! ```
//! use stoker_data::text;
//!
//! let tokens = text::encode("Hello world");
//! assert_eq!(tokens, [15496, 995]);
//! assert_eq!(text::spelling(995), Some(&b" world"[..]));
//! ```

mod cache;
mod encoder;
mod merge;
mod scramble;
mod tables;
mod words;

pub use encoder::Encoder;
pub(crate) use words::last_cut;

use crate::parallel;
use crate::pool::Pool;

/// The token that ends a document. No text encodes to it.
pub const END_OF_TEXT: u16 = 50_256;

/// Less than this is encoded before another thread has started.
const BYTES_WORTH_A_THREAD: usize = 64 << 10;

/// The tokens of a text.
pub fn encode(text: &str) -> Vec<u16> {
    static ENCODERS: Pool<Encoder> = Pool::new();
    let mut tokens = Vec::new();
    ENCODERS.lend(|encoder| encoder.encode(text, &mut tokens));
    tokens
}

/// The tokens of each text, made on up to `threads` threads.
pub fn encode_batch(texts: &[impl AsRef<str> + Sync], threads: usize) -> Vec<Vec<u16>> {
    let bytes: usize = texts.iter().map(|text| text.as_ref().len()).sum();
    let threads = threads.min(bytes / BYTES_WORTH_A_THREAD);
    parallel::map(texts.iter(), threads, |text| encode(text.as_ref()))
}

/// The bytes that a token stands for, which need not be whole characters.
pub fn spelling(token: usize) -> Option<&'static [u8]> {
    tables::spelling(token)
}
