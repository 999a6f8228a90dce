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
