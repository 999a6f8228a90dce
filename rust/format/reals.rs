//! A stored list of floats. It is exact, and small whole numbers, such as most weights, take only a
//! byte or two.

use serde::{Deserialize, Serialize};

use super::list::list;
use super::require;
use crate::Result;
use crate::runtime::memory::GuardedCollect;

/// Without codes, `floats` is the list. Otherwise code 0 takes the next of `floats`, and any other
/// stands for the whole number one below it.
#[derive(Serialize, Deserialize)]
pub struct Reals {
    #[serde(deserialize_with = "list")]
    codes: Vec<u32>,
    #[serde(deserialize_with = "list")]
    floats: Vec<f64>,
}

/// A whole number below 2^28 - 1, plus one. Any other value gets 0.
fn code(value: f64) -> u32 {
    // The low bits of this sum are the rounded value, without the branches of a cast.
    let whole = (value + (1u64 << 52) as f64).to_bits() as i32 & ((1 << 28) - 1);
    let is_coded = (f64::from(whole).to_bits() == value.to_bits()) & (whole < (1 << 28) - 1);
    (whole as u32 + 1) * u32::from(is_coded)
}

impl Reals {
    pub fn new(mut floats: Vec<f64>) -> Self {
        let codes: Vec<u32> = floats.iter().map(|&value| code(value)).guarded_collect();
        // Coding adds a byte for every value, and saves about seven for each whole number. It pays
        // only if enough are whole.
        if 6 * codes.iter().filter(|&&code| code > 0).count() < codes.len() {
            return Self { codes: Vec::new(), floats };
        }
        let mut kept = 0;
        for (at, &code) in codes.iter().enumerate() {
            floats[kept] = floats[at];
            kept += usize::from(code == 0);
        }
        floats.truncate(kept);
        Self { codes, floats }
    }

    /// The list, in which nothing is NaN.
    pub fn values(self) -> Result<Vec<f64>> {
        require!(self.floats.iter().all(|value| !value.is_nan()), "a number is NaN");
        if self.codes.is_empty() {
            return Ok(self.floats);
        }
        let n_floats = self.codes.iter().filter(|&&code| code == 0).count();
        require!(n_floats <= self.floats.len(), "a list is too short");
        require!(n_floats == self.floats.len(), "a list is too long");
        let mut taken = 0;
        let value = |&code: &u32| {
            let float = self.floats.get(taken).copied().unwrap_or_default();
            taken += usize::from(code == 0);
            std::hint::select_unpredictable(
                code == 0,
                float.to_bits(),
                (f64::from(code) - 1.0).to_bits(),
            )
        };
        Ok(self.codes.iter().map(value).map(f64::from_bits).guarded_collect())
    }

    pub fn finite_values(self) -> Result<Vec<f64>> {
        require!(self.floats.iter().all(|value| value.is_finite()), "a number is not finite");
        self.values()
    }
}
