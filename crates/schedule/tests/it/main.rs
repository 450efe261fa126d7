//! The scheduler's policy and promises, on simulated machines.

mod learning;
mod placing;
mod properties;
mod world;
