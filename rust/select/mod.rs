//! Scores and rankings of features, from which the selectors choose.

pub mod association;
mod gain_scan;
mod midranks;

pub use gain_scan::{GainScan, Statistic};
