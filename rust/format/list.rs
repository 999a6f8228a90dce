//! Guarded buffers for postcard, since the lists of a wire struct are as large as a tree.

use std::convert::Infallible;
use std::marker::PhantomData;

use postcard::ser_flavors::Flavor;
use serde::de::{Deserialize, Deserializer, SeqAccess, Visitor};

use crate::runtime::memory::{self, GuardedVec, Room};

/// Reads a list, for `#[serde(deserialize_with = "list")]`.
pub fn list<'a, D: Deserializer<'a>, T: Deserialize<'a>>(source: D) -> Result<Vec<T>, D::Error> {
    struct Items<T>(PhantomData<T>);

    impl<'a, T: Deserialize<'a>> Visitor<'a> for Items<T> {
        type Value = Vec<T>;

        fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
            formatter.write_str("a list")
        }

        fn visit_seq<A: SeqAccess<'a>>(self, mut source: A) -> Result<Vec<T>, A::Error> {
            // postcard gives no hint for a length above the number of bytes that are left.
            let mut items = memory::with_capacity(source.size_hint().unwrap_or(0));
            while let Some(item) = source.next_element()? {
                items.guarded_push(item);
            }
            Ok(items)
        }
    }

    source.deserialize_seq(Items(PhantomData))
}

/// The bytes that postcard writes.
#[derive(Default)]
pub struct Written(Vec<u8>);

impl Flavor for Written {
    type Output = Vec<u8>;
    type PushError = Infallible;
    type FinalizeError = Infallible;

    #[inline(always)]
    fn try_extend(&mut self, bytes: &[u8]) -> Result<(), Infallible> {
        self.0.room_for(bytes.len()).extend_from_slice(bytes);
        Ok(())
    }

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> Result<(), Infallible> {
        self.0.guarded_push(byte);
        Ok(())
    }

    fn finalize(mut self) -> Result<Vec<u8>, Infallible> {
        self.0.shrink_to_fit();
        Ok(self.0)
    }
}
