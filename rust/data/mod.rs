//! The caller's matrix, borrowed, and the table of ranks that trees grow on.

mod block;
mod calls;
mod compressed;
mod matrix;
mod packed;
mod rank;
mod ranks;
mod rows;
mod scan;
mod sparse;
mod table;

pub use block::{Block, Cells};
pub use calls::Calls;
pub use compressed::Compressed;
pub use matrix::{Matrix, Part};
pub use packed::{BLOCK, Packed, Planes};
pub use ranks::Ranks;
pub use rows::{Group, Rows};
pub use scan::{Scan, Scanned};
pub use sparse::SparseKeys;
pub use table::{Packing, Table};

/// A key stands for a value's place in its column's order. Present values have keys from 1.
pub const MISSING: i32 = 0;

/// Rows are counted in `i32` lanes, and a column of four-byte keys is addressed in them too.
pub const MAX_ROWS: usize = 500_000_000;
pub const MAX_COLUMNS: usize = 20_000_000;
pub const MAX_LEVELS: usize = u16::MAX as usize;
