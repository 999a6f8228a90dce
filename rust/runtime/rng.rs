//! Random streams, each identified by a seed, a purpose and an index, so that no result depends on
//! the order in which work is done.
//!
//! The generator is SplitMix64, because every node opens its own stream and its state is one word.

/// What a stream is used for. The numbers enter the streams, so changing one changes every fit.
#[derive(Clone, Copy)]
pub enum Purpose {
    Tree = 1,
    Sample = 2,
    Blocks = 3,
    Levels = 4,
    Permutation = 20,
    Shadows = 21,
    Ties = 22,
}

#[derive(Clone)]
pub struct Rng(u64);

const INCREMENT: u64 = 0x9e37_79b9_7f4a_7c15;

#[inline(always)]
fn mix(mut bits: u64) -> u64 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

impl Rng {
    #[inline(always)]
    pub fn new(seed: u64, purpose: Purpose, index: u64) -> Self {
        Self(mix(mix(seed.wrapping_add(INCREMENT.wrapping_mul(purpose as u64))) ^ index))
    }

    /// Continues from bits that are random already, such as another stream's output.
    #[inline(always)]
    pub fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    #[inline(always)]
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(INCREMENT);
        mix(self.0)
    }

    /// Uniform on `0..bound`, with a bias below `bound / 2^64`.
    #[inline(always)]
    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.bits()) * bound as u128) >> 64) as usize
    }

    /// Uniform on `[0, 1)`.
    pub fn unit(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1u64 << 53) as f64
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generator_is_splitmix64() {
        let mut rng = Rng(0);
        assert_eq!([rng.bits(), rng.bits()], [0xe220_a839_7b1d_cdaf, 0x6e78_9e6a_a1b9_65f4]);
    }

    #[test]
    fn neighbouring_seeds_share_no_streams() {
        let first = |seed, index| Rng::new(seed, Purpose::Tree, index).bits();
        let streams: std::collections::HashSet<_> =
            (0..50).flat_map(|seed| (0..50).map(move |index| first(seed, index))).collect();
        assert_eq!(streams.len(), 2500);
    }
}
