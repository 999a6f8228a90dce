//! The feature sampler: draws without replacement, in time proportional to the number of draws.

use crate::runtime::memory::{GuardedCollect, Room};
use crate::runtime::rng::Rng;

/// A Fisher-Yates shuffle that is undone before the next one, so that a node's draws depend on its
/// own seed alone.
#[derive(Default)]
pub struct FeatureSampler {
    /// The numbers not yet drawn are the first `size`.
    order: Vec<u32>,
    /// The positions in `order` that must be restored.
    moved: Vec<u32>,
    size: usize,
}

impl FeatureSampler {
    /// Starts drawing from the numbers below `size`.
    #[inline(always)]
    pub fn reset(&mut self, size: usize) {
        self.moved.iter().for_each(|&at| self.order[at as usize] = at);
        self.moved.clear();
        if self.order.len() < size {
            self.order = (0..size as u32).guarded_collect();
            // Drawing is then spared a check.
            self.moved.room_for(size);
        }
        self.size = size;
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.size
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.size == 0
    }

    /// Fills `drawn` with draws from `features`, as far as they last, and returns the filled part.
    #[inline(always)]
    pub fn draw_into<'a>(
        &mut self,
        drawn: &'a mut [usize],
        features: &[i32],
        rng: &mut Rng,
    ) -> &'a [usize] {
        let count = drawn.len().min(self.size);
        for feature in &mut drawn[..count] {
            *feature = features[self.draw(rng)] as usize;
        }
        &drawn[..count]
    }

    /// What the next draw will give.
    #[inline(always)]
    pub fn peek(&self, rng: &Rng) -> Option<usize> {
        (self.size > 0).then(|| self.order[rng.clone().below(self.size)] as usize)
    }

    #[inline(always)]
    pub fn draw(&mut self, rng: &mut Rng) -> usize {
        let at = rng.below(self.size);
        self.size -= 1;
        self.moved.push(at as u32);
        let last = self.order[self.size];
        std::mem::replace(&mut self.order[at], last) as usize
    }
}
