//! What every layer builds on: errors, random streams, vectors, memory and threads.

pub mod error;
pub mod instruction_set;
pub mod memory;
pub(crate) mod pages;
pub mod parallel;
pub mod rng;
pub mod simd;
