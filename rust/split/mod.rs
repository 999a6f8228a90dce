//! Finds a node's best split.
//!
//! A *cut* of a feature is a bound on its ranks: the rows below it go left. Its *gain* is the fall
//! in risk, and its *score* is the gain after the [`Penalty`]. Each module calls those below it:
//!
//! - `search` decides the node, between the used features and the penalized ones;
//! - `candidates` draws features and keeps the best, alone or with `feature_parallel` threads;
//! - `column` finds one feature's best cut. In a large node it *screens* a spread of cuts, and
//!   later *refines* the winning feature by trying every cut near its best;
//! - `kernels` score cuts, under the rules of `missing`.

mod candidates;
mod column;
mod feature_parallel;
mod gain_scan;
pub(crate) mod kernels;
mod levels;
pub(crate) mod missing;
mod node_levels;
mod node_ranks;
mod penalty;
mod sampler;
mod search;
mod source;
mod sparse;
mod state;

pub use feature_parallel::FeatureThreads;
pub use gain_scan::GainScanner;
pub use kernels::batched::{BatchSearcher, Cuts};
pub use levels::{LevelOrders, LevelSums};
pub use node_levels::{Moments, NodeOrders};
pub use node_ranks::NodeRanks;
pub use penalty::{Penalty, UsedFeatures};
pub use search::{Candidates, Searcher, Split};
pub use source::{EXACT_TABLE_ROWS, RankSource};
