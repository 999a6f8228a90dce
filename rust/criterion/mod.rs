//! What a split is judged by.
//!
//! A node's targets are first turned into integer [`Words`]. Kernels only ever add words, which
//! gives the same sums in any order and at any vector width, and the [`Scorer`] turns the sums on
//! one side of a cut into its gain.

mod abreast;
mod gain;
mod quantize;
mod sample;
mod target;
mod tree_words;
mod words;

pub use abreast::{ABREAST_ROWS, Samples};
pub use gain::{NOT_ALLOWED, Scorer, Sums, squared_error_gains};
pub use quantize::LeafLimits;
pub use sample::{Sample, Weights, entries_of_mean};
pub use target::{Criterion, MAX_OUTPUTS, Target};
pub use tree_words::{Passes, TreeWords};
pub use words::{Word, Words};
