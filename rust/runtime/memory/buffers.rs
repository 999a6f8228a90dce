//! The guarded counterparts of the standard ways to make and to grow a buffer.

use std::collections::{BinaryHeap, VecDeque};

use bytemuck::Zeroable;

use super::guard;

/// As `vec![0; len]`, whose pages cost nothing until they are touched.
pub fn zeroed<T: Zeroable>(len: usize) -> Vec<T> {
    guard::<T, _>(len, || bytemuck::allocation::try_zeroed_vec(len).ok())
}

pub fn with_capacity<T>(capacity: usize) -> Vec<T> {
    let mut items = Vec::new();
    guard::<T, _>(capacity, || items.try_reserve_exact(capacity).ok());
    items
}

/// As `vec![item; len]`. An item must not own a large buffer, since its clones are not guarded.
pub fn filled<T: Clone>(item: T, len: usize) -> Vec<T> {
    let mut items = with_capacity(len);
    items.resize(len, item);
    items
}

pub fn copied<T: Clone>(items: &[T]) -> Vec<T> {
    concat(&[items])
}

pub fn concat<T: Clone>(parts: &[impl AsRef<[T]>]) -> Vec<T> {
    let mut items = with_capacity(parts.iter().map(|part| part.as_ref().len()).sum());
    parts.iter().for_each(|part| items.extend_from_slice(part.as_ref()));
    items
}

pub trait Room {
    /// A guarded `reserve`, after which `more` items can be added in any way.
    fn room_for(&mut self, more: usize) -> &mut Self;
}

macro_rules! impl_room {
    ($($collection:ident $(: $bound:ident)?),+) => {$(
        impl<T $(: $bound)?> Room for $collection<T> {
            #[inline(always)]
            fn room_for(&mut self, more: usize) -> &mut Self {
                /// If there is no memory to double the capacity, an eighth more may still fit.
                #[cold]
                fn grow<T $(: $bound)?>(items: &mut $collection<T>, more: usize) {
                    let least = more.max(items.len() / 8);
                    guard::<T, _>(items.len().saturating_add(least), || {
                        items.try_reserve(more).or_else(|_| items.try_reserve_exact(least)).ok()
                    });
                }
                if more > self.capacity() - self.len() {
                    grow(self, more);
                }
                self
            }
        }
    )+};
}
impl_room!(Vec, VecDeque, BinaryHeap: Ord);

pub trait GuardedVec<T> {
    fn guarded_push(&mut self, item: T);
    fn guarded_extend(&mut self, items: impl IntoIterator<Item = T>);
    fn guarded_resize(&mut self, len: usize, item: T)
    where
        T: Clone;
}

impl<T> GuardedVec<T> for Vec<T> {
    #[inline(always)]
    fn guarded_push(&mut self, item: T) {
        self.room_for(1).push(item);
    }

    #[inline(always)]
    fn guarded_extend(&mut self, items: impl IntoIterator<Item = T>) {
        let items = items.into_iter();
        match items.size_hint() {
            (least, Some(most)) if least == most => self.room_for(most).extend(items),
            _ => items.for_each(|item| self.guarded_push(item)),
        }
    }

    #[inline(always)]
    fn guarded_resize(&mut self, len: usize, item: T)
    where
        T: Clone,
    {
        self.room_for(len.saturating_sub(self.len())).resize(len, item);
    }
}

pub trait GuardedCollect: Iterator + Sized {
    #[inline(always)]
    fn guarded_collect(self) -> Vec<Self::Item> {
        let mut items = with_capacity(self.size_hint().0);
        items.guarded_extend(self);
        items
    }

    /// Stops at the first error.
    #[inline(always)]
    fn guarded_try_collect<T, E>(self) -> Result<Vec<T>, E>
    where
        Self: Iterator<Item = Result<T, E>>,
    {
        let mut items = with_capacity(self.size_hint().0);
        for item in self {
            items.guarded_push(item?);
        }
        Ok(items)
    }
}

impl<I: Iterator> GuardedCollect for I {}
