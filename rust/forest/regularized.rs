//! Grows regularized forests on all threads, with exactly the result of growing the trees in order.
//!
//! A tree depends on the earlier ones only through the set of used features. While nearly every
//! tree adds to that set, one tree grows at a time and the threads share its nodes. Once the set
//! settles, the threads grow the next trees speculatively on it. Those are kept up to and including
//! the first that changed the set, and the rest are grown again.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{Forest, Worker};
use crate::Result;
use crate::runtime::memory::{self, GuardedVec};
use crate::split::UsedFeatures;
use crate::tree::Tree;

/// After this many trees in a row have changed the set, the next is expected to as well.
const UNSETTLED: usize = 2;
/// With fewer rows times candidates, a tree has too little to share to be worth waking threads.
const MIN_SHARED_ROOT: usize = 20_000;

impl Forest<'_> {
    pub(super) fn grow_regularized(
        &self,
        indices: Range<usize>,
        mut used: UsedFeatures,
        order: &[i32],
    ) -> Result<(Vec<Arc<Tree>>, Vec<u32>)> {
        let job = self.plan.job;
        let mut workers: Vec<Worker> = (0..job.threads()).map(|_| Worker::default()).collect();
        let is_large = self.plan.table.n_rows()
            * self.plan.limits.max_features.min(self.plan.table.n_columns())
            >= MIN_SHARED_ROOT;
        let mut trees = Vec::new();
        let mut changes_in_a_row = UNSETTLED;
        while trees.len() < indices.len() {
            let next = indices.start + trees.len();
            let (end, workers, threads_per_tree) = if changes_in_a_row >= UNSETTLED {
                (next + 1, &mut workers[..1], if is_large { job.threads() } else { 1 })
            } else {
                (indices.end, &mut workers[..], 1)
            };
            let first_change = AtomicUsize::new(usize::MAX);
            // Indices are handed out in order, so every tree before the first change gets grown.
            let still_valid = (next..end).take_while(|&index| index < first_change.load(Relaxed));
            let grown = job.map_with(workers, still_valid, |worker, index| {
                let mut own = Cow::Borrowed(&used);
                let mut grow =
                    || self.grow_tree(worker, order, index, Some(&mut own), threads_per_tree);
                let tree =
                    if threads_per_tree > 1 { job.with_threads_awake(grow) } else { grow() }?;
                job.advance(1);
                let changed = own.features().len() > used.features().len();
                if changed {
                    first_change.fetch_min(index, Relaxed);
                }
                Ok((tree, changed.then(|| own.into_owned())))
            })?;
            let mut grown = grown.into_iter();
            for (tree, changed) in grown.by_ref() {
                trees.guarded_push(tree);
                changes_in_a_row = if changed.is_some() { changes_in_a_row + 1 } else { 0 };
                if let Some(changed) = changed {
                    used = changed;
                    break;
                }
            }
            job.retreat(grown.len());
        }
        Ok((trees, memory::copied(used.features())))
    }
}
