//! Reads the settings of tree growth from Python objects, by the names of their attributes.

use crate::grow::Limits;
use crate::runtime::memory;
use crate::split::Penalty;
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

/// Reads the package's `Limits`.
impl FromPyObject<'_, '_> for Limits {
    type Error = PyErr;

    fn extract(limits: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        Ok(Self {
            max_features: limits.getattr("max_features")?.extract()?,
            max_depth: limits.getattr("max_depth")?.extract()?,
            min_rows_split: limits.getattr("min_rows_split")?.extract()?,
            min_rows_leaf: limits.getattr("min_rows_leaf")?.extract()?,
            node_size: limits.getattr("node_size")?.extract()?,
            min_weight_fraction_leaf: limits.getattr("min_weight_fraction_leaf")?.extract()?,
            max_leaves: limits.getattr("max_leaves")?.extract()?,
            min_decrease: limits.getattr("min_decrease")?.extract()?,
            ccp_alpha: limits.getattr("ccp_alpha")?.extract()?,
            directions: limits.getattr("directions")?.extract()?,
        })
    }
}

/// Reads the package's `Penalty`.
impl FromPyObject<'_, '_> for Penalty {
    type Error = PyErr;

    fn extract(penalty: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let per_feature: PyReadonlyArray1<f64> = penalty.getattr("per_feature")?.extract()?;
        let by_depth: Vec<f64> = penalty.getattr("by_depth")?.extract()?;
        let scale_by_depth = penalty.getattr("scale_by_depth")?.extract()?;
        let max_selected = penalty.getattr("max_selected")?.extract()?;
        let per_feature = per_feature.as_slice()?;
        Ok(memory::catch(|| Self::new(per_feature, &by_depth, scale_by_depth, max_selected))??)
    }
}
