//! What a fitted ensemble says about its features.

mod dependence;
mod fingerprint;
mod permutation;
mod shadow;
mod shap;

pub use dependence::{Axis, Dependence};
pub use fingerprint::fingerprint;
pub use permutation::{Permutation, Rise};
pub use shadow::purity_beside_shadows;
pub use shap::{expected_value, shap_values};

/// Moves the rows that go left to the front, without a branch, and returns their number.
#[inline(always)]
fn partition(rows: &mut [u32], goes_right: impl Fn(usize) -> bool) -> usize {
    let mut n_left = 0;
    for at in 0..rows.len() {
        let left = !goes_right(rows[at] as usize);
        rows.swap(at, n_left);
        n_left += usize::from(left);
    }
    n_left
}
