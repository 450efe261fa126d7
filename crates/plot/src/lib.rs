//! Draws a [`Figure`] as PDF, SVG or PNG, or in the terminal. It knows nothing of runs.
//!
//! plotters draws one SVG, and all files are made from that, so they look the same.

mod axis;
mod curve;
mod drawing;
mod figure;
mod file;
mod font;
mod layout;
mod scale;
mod terminal;

pub use curve::Curve;
pub use figure::{Figure, Kind, MOST_LINES, MOST_PANELS, Panel, Sample, Series};
pub use file::{Error, Format};
pub use scale::Scale;
