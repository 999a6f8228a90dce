//! The core against a naive reference, without Python.

mod determinism;
mod problem;
mod reference;
mod splits;
