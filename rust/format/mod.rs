//! The model file, which `docs/storage.md` specifies.
//!
//! An envelope holds a header with the length of each part, the parts, and a checksum. A part is a
//! wire struct in postcard's encoding. Wire structs are separate from the core's types, and a
//! change to one needs a new [`VERSION`].
//!
//! Reading validates everything, and allocates a list only in proportion to the bytes that encode
//! it, so a damaged file gives an error.

mod forest;
mod list;
mod reals;
mod trees;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::runtime::error::ensure;
use crate::runtime::memory::{self, GuardedCollect, Watch};
use crate::{Error, Result};

pub const VERSION: u32 = 2;
pub const MAGIC: &[u8; 8] = b"\x89LEANF\r\n";

/// Returns the error for a model that contradicts itself unless the condition holds.
macro_rules! require {
    ($condition:expr, $fault:literal) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::format::damaged($fault));
        }
    };
}
use require;

fn damaged(fault: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("The model is damaged: {fault}."))
}

/// An object of the core as parts in an [`envelope`], which files and pickles both carry.
pub trait Stored: Sized {
    fn to_parts(&self) -> Vec<Vec<u8>>;
    fn from_bytes(bytes: &[u8]) -> Result<Self>;
}

/// The header that goes before the parts, and the checksum that goes after them.
pub fn envelope(parts: &[impl AsRef<[u8]>]) -> (Vec<u8>, [u8; 4]) {
    let lengths: Vec<usize> = parts.iter().map(|part| part.as_ref().len()).guarded_collect();
    let header = memory::concat(&[&MAGIC[..], &VERSION.to_le_bytes(), &write(&lengths)]);
    let mut checksum = crc32fast::Hasher::new();
    checksum.update(&header);
    parts.iter().for_each(|part| checksum.update(part.as_ref()));
    (header, checksum.finalize().to_le_bytes())
}

/// The parts of an envelope, once its version and checksum have been verified.
pub fn open_envelope(bytes: &[u8]) -> Result<Vec<&[u8]>> {
    ensure!(bytes.starts_with(MAGIC), "This is not a leanforest model.");
    let cut_short = || damaged("it is cut short");
    let (version, rest) = bytes[MAGIC.len()..].split_first_chunk().ok_or_else(cut_short)?;
    let version = u32::from_le_bytes(*version);
    ensure!(
        version <= VERSION,
        "The model has format version {version}, but this leanforest reads up to {VERSION}. \
         Install a newer leanforest."
    );
    let (body, checksum) = rest.split_last_chunk().ok_or_else(cut_short)?;
    let intact = crc32fast::hash(&bytes[..bytes.len() - 4]) == u32::from_le_bytes(*checksum);
    require!(intact && version > 0, "it is cut short or altered, since its checksum is wrong");
    let mut source = postcard::Deserializer::from_bytes(body);
    let lengths: Vec<usize> = list::list(&mut source).map_err(damaged)?;
    let mut rest = source.finalize().map_err(damaged)?;
    let parts = lengths.iter().map(|&length| rest.split_off(..length).ok_or_else(cut_short));
    let parts = parts.guarded_try_collect()?;
    require!(rest.is_empty(), "bytes follow its last part");
    Ok(parts)
}

fn write(value: &impl Serialize) -> Vec<u8> {
    postcard::serialize_with_flavor(value, list::Written::default())
        .expect("wire structs hold only numbers and lists")
}

fn read<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    let (value, rest) = postcard::take_from_bytes(bytes).map_err(damaged)?;
    require!(rest.is_empty(), "bytes follow a record");
    Ok(value)
}

/// Opens an object that consists of a head and a part for each tree.
fn read_head<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<(T, Vec<&'a [u8]>)> {
    let mut parts = open_envelope(bytes)?;
    require!(!parts.is_empty(), "an object is empty");
    Ok((read(parts.remove(0))?, parts))
}

/// Reads the part of each tree. Many small trees can use up memory in small allocations alone.
fn read_trees<T>(parts: Vec<&[u8]>, read: impl Fn(&[u8]) -> Result<T>) -> Result<Vec<Arc<T>>> {
    let watch = Watch::start();
    let tree = |part| watch.check().and_then(|()| read(part)).map(Arc::new);
    parts.into_iter().map(tree).guarded_try_collect()
}

fn next<T>(column: &mut impl Iterator<Item = T>) -> Result<T> {
    column.next().ok_or_else(|| damaged("a list is too short"))
}
