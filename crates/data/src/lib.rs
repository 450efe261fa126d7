//! Tokens, images and checkpoint files at native speed, with the answers of the tools they replace.
//!
//! Nothing here knows of launching or of Python. No thread outlives a call, so all of it works in a
//! forked process.

pub mod checkpoint;
pub mod corpus;
mod draft;
mod error;
#[cfg(feature = "image")]
pub mod image;
mod parallel;
mod pool;
mod signature;
pub mod text;

pub use draft::Draft;
pub use error::{Error, Fault, Result};
