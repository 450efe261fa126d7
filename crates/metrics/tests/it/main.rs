//! From logs and files to numbers.

mod files;
mod patterns;
mod plain_names;
mod steps;
mod support;
