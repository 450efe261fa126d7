//! The crate by itself. Images and checkpoints meet Pillow and torch in the Python tests.

mod corpus;
mod tokens;
