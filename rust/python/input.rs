//! Borrows the memory of a Python `Matrix`, dense or sparse, or of packed `Calls` alone.

use numpy::ndarray::Dimension;
use numpy::prelude::*;
use numpy::{
    Element, PyArray2, PyReadonlyArray, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArray,
};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;

use crate::data::{Calls, Cells, Compressed, DenseBlock, Matrix, Part};
use crate::runtime::memory::{self, GuardedCollect};

/// Reads the package's `Calls`.
#[derive(FromPyObject)]
struct CallArrays<'py> {
    packed: PyReadonlyArray2<'py, u8>,
    n_rows: usize,
    samples: Option<PyReadonlyArray1<'py, u32>>,
    lines: PyReadonlyArray1<'py, u32>,
    swapped: PyReadonlyArray1<'py, bool>,
}

enum Values<'py> {
    Cells(Bound<'py, PyUntypedArray>),
    Calls(CallArrays<'py>),
}

/// Not derived, since that builds an exception for the first variant before it tries the second.
impl<'py> FromPyObject<'_, 'py> for Values<'py> {
    type Error = PyErr;

    fn extract(values: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        match values.cast::<PyUntypedArray>() {
            Ok(array) => Ok(Self::Cells(array.to_owned())),
            Err(_) => values.extract().map(Self::Calls),
        }
    }
}

impl Values<'_> {
    fn part(&self, shape: [usize; 2]) -> PyResult<Part<'_>> {
        let CallArrays { packed, n_rows, samples, lines, swapped } = match self {
            Self::Cells(array) => return block(array, shape).map(Part::Cells),
            Self::Calls(arrays) => arrays,
        };
        let samples = samples.as_ref().map(|samples| samples.as_slice()).transpose()?;
        let (bytes, lines, swapped) = (packed.as_slice()?, lines.as_slice()?, swapped.as_slice()?);
        let calls = Calls::new(bytes, packed.shape()[1], *n_rows, samples, lines, swapped)?;
        if calls.shape() != shape || !packed.is_c_contiguous() {
            return Err(PyValueError::new_err("the genotypes in X have the wrong shape or layout"));
        }
        Ok(Part::Calls(calls))
    }
}

/// Keeps a matrix's arrays alive while [`Input::matrix`] borrows them.
pub struct Input<'py> {
    n_rows: usize,
    n_columns: usize,
    arrays: Arrays<'py>,
}

enum Arrays<'py> {
    Dense(Vec<(Values<'py>, Option<PyReadonlyArray1<'py, i64>>)>),
    Sparse(
        bool,
        PyReadonlyArray1<'py, i64>,
        PyReadonlyArray1<'py, i32>,
        PyReadonlyArray1<'py, f64>,
    ),
}

impl<'py> FromPyObject<'_, 'py> for Input<'py> {
    type Error = PyErr;

    fn extract(matrix: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let py = matrix.py();
        let arrays = match matrix.getattr_opt(intern!(py, "blocks"))? {
            Some(blocks) => {
                let parts = blocks.try_iter()?.map(|part| part?.extract());
                Arrays::Dense(memory::catch(|| parts.guarded_try_collect())??)
            }
            None if matrix.hasattr(intern!(py, "packed"))? => {
                let calls: CallArrays = matrix.extract()?;
                let (n_rows, n_columns) = (calls.n_rows, calls.lines.len());
                let arrays = Arrays::Dense(vec![(Values::Calls(calls), None)]);
                return Ok(Self { n_rows, n_columns, arrays });
            }
            None => Arrays::Sparse(
                matrix.getattr("by_column")?.extract()?,
                matrix.getattr("indptr")?.extract()?,
                matrix.getattr("indices")?.extract()?,
                matrix.getattr("data")?.extract()?,
            ),
        };
        let n_rows = matrix.getattr(intern!(py, "n_rows"))?.extract()?;
        Ok(Self { n_rows, n_columns: matrix.getattr(intern!(py, "n_columns"))?.extract()?, arrays })
    }
}

impl Input<'_> {
    pub fn shape(&self) -> [usize; 2] {
        [self.n_rows, self.n_columns]
    }

    pub fn matrix(&self) -> PyResult<Matrix<'_>> {
        let Self { n_rows, n_columns, .. } = *self;
        Ok(match &self.arrays {
            Arrays::Sparse(by_column, starts, indices, values) => {
                let (starts, indices, values) =
                    (starts.as_slice()?, indices.as_slice()?, values.as_slice()?);
                Matrix::sparse(
                    n_rows,
                    n_columns,
                    Compressed { by_column: *by_column, starts, indices, values },
                )
            }
            Arrays::Dense(parts) => {
                let mut blocks = memory::catch(|| memory::with_capacity(parts.len()))?;
                for (values, positions) in parts {
                    let Some(positions) = positions else {
                        return Ok(Matrix::whole(
                            n_rows,
                            n_columns,
                            values.part([n_rows, n_columns])?,
                        )?);
                    };
                    blocks.push((values.part([n_rows, positions.len()])?, positions.as_slice()?));
                }
                memory::catch(|| Matrix::from_parts(n_rows, n_columns, &blocks))?
            }
        }?)
    }
}

/// A copy of an array of any layout.
pub fn row_major<T: Element + Copy, D: Dimension>(
    array: &PyReadonlyArray<T, D>,
) -> PyResult<Vec<T>> {
    Ok(memory::catch(|| array.as_array().iter().copied().guarded_collect())?)
}

/// Rows of one length as an array.
pub fn stacked<'py>(py: Python<'py>, rows: &[Vec<f64>]) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let shape = [rows.len(), rows.first().map_or(0, Vec::len)];
    memory::catch(|| memory::concat(rows))?.into_pyarray(py).reshape(shape)
}

/// Borrows a 2-D array with any strides, negative ones included, as the span from its lowest item
/// to its highest.
fn block<'a>(array: &'a Bound<'_, PyUntypedArray>, shape: [usize; 2]) -> PyResult<DenseBlock<'a>> {
    let dtype = array.dtype();
    let size = dtype.itemsize() as isize;
    let readable = array.shape() == shape
        && !array.is_empty()
        && array.is_aligned()
        && dtype.is_native_byteorder() != Some(false)
        && array.strides().iter().all(|stride| stride.checked_rem(size) == Some(0));
    if !readable {
        return Err(PyValueError::new_err("a block of X has the wrong shape or layout"));
    }
    let strides = [0, 1].map(|axis| array.strides()[axis] / size);
    let reaches = [0, 1].map(|axis| strides[axis] * (shape[axis] as isize - 1));
    let origin = reaches.iter().map(|&reach| reach.min(0).unsigned_abs()).sum();
    let len = 1 + reaches.iter().map(|reach| reach.unsigned_abs()).sum::<usize>();

    fn span<'a, T: Element>(
        array: &'a Bound<'_, PyUntypedArray>,
        origin: usize,
        len: usize,
    ) -> &'a [T] {
        // SAFETY: the array is aligned and its items are `T`s, for which any bits are valid. The
        // span runs from its lowest item to its highest, so it lies within one allocation, which
        // the reference keeps alive. Nothing in this crate writes to an input array.
        unsafe {
            std::slice::from_raw_parts(
                array.cast_unchecked::<PyArray2<T>>().data().sub(origin),
                len,
            )
        }
    }
    let cells = match (dtype.kind(), size) {
        (b'f', 8) => Cells::F64(span(array, origin, len)),
        (b'f', 4) => Cells::F32(span(array, origin, len)),
        (b'i', 1) => Cells::I8(span(array, origin, len)),
        (b'u', 1) => Cells::U8(span(array, origin, len)),
        (b'i', 2) => Cells::I16(span(array, origin, len)),
        (b'u', 2) => Cells::U16(span(array, origin, len)),
        (b'i', 4) => Cells::I32(span(array, origin, len)),
        (b'u', 4) => Cells::U32(span(array, origin, len)),
        (b'i', 8) => Cells::I64(span(array, origin, len)),
        _ => return Err(PyTypeError::new_err(format!("a block of X cannot have dtype {dtype}"))),
    };
    Ok(DenseBlock { cells, origin, strides })
}
