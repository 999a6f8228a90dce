//! Lists of floats, bit for bit, in which small whole numbers take a byte or two.

use serde::{Deserialize, Serialize};

use super::{next, require};
use crate::Result;

/// Without codes, `floats` is the list. Otherwise code 0 takes the next of `floats`, and any other
/// stands for the whole number one below it.
#[derive(Serialize, Deserialize)]
pub struct Reals {
    codes: Vec<u32>,
    floats: Vec<f64>,
}

fn code(value: f64) -> u32 {
    let whole = (value as u32).min((1 << 28) - 2);
    if f64::from(whole).to_bits() == value.to_bits() { whole + 1 } else { 0 }
}

impl Reals {
    pub fn new(mut floats: Vec<f64>) -> Self {
        let codes: Vec<u32> = floats.iter().map(|&value| code(value)).collect();
        // A code costs every value a byte, and saves a whole one about seven.
        if 6 * codes.iter().filter(|&&code| code > 0).count() < codes.len() {
            return Self { codes: Vec::new(), floats };
        }
        floats.retain(|&value| code(value) == 0);
        Self { codes, floats }
    }

    /// The list, in which nothing is NaN.
    pub fn values(self) -> Result<Vec<f64>> {
        require!(self.floats.iter().all(|value| !value.is_nan()), "a number is NaN");
        if self.codes.is_empty() {
            return Ok(self.floats);
        }
        let mut floats = self.floats.into_iter();
        let mut values = Vec::with_capacity(self.codes.len());
        for code in self.codes {
            values.push(if code == 0 { next(&mut floats)? } else { f64::from(code - 1) });
        }
        require!(floats.len() == 0, "a list is too long");
        Ok(values)
    }

    pub fn finite_values(self) -> Result<Vec<f64>> {
        require!(self.floats.iter().all(|value| value.is_finite()), "a number is not finite");
        self.values()
    }
}
