//! The vector kernels that score cuts. They differ in how they reach the sums beside each cut, and
//! all hand those to the same gain.
//!
//! | Kernel | Used for | A lane holds |
//! |---|---|---|
//! | `batched` | sixteen nodes of up to 64 rows at once | a node |
//! | `tiny` | one node of up to 16 rows, unless the table is packed or sparse | a cut |
//! | `cuts` | one feature in any other node | a cut |
//! | `blocks` | a block of 32 packed features | a feature |
//!
//! Which kernel is used depends on the data alone, never on the CPU or the threads.

pub mod batched;
pub mod blocks;
pub mod cuts;
mod network;
mod spacing;
pub mod tiny;
