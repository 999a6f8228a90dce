//! The system's allocator, with a reserve for the allocations that Rust cannot let fail.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use linked_list_allocator::LockedHeap;

use crate::{Error, Result};

/// Enough for all threads to reach their next check. The pages stay untouched until they are needed.
const RESERVE_BYTES: usize = 32 << 20;
/// Unguarded allocations are recorded from this size.
const MIN_RECORDED: usize = 1 << 16;

/// The reserve is allocated from, not freed, since other threads would take what was freed.
static mut RESERVE_SPACE: [u8; RESERVE_BYTES] = [0; RESERVE_BYTES];
static RESERVE: LockedHeap = LockedHeap::empty();
/// How often the reserve has been drawn on, and for how many bytes the last time.
static N_DRAWS: AtomicUsize = AtomicUsize::new(0);
static LAST_DRAW: AtomicUsize = AtomicUsize::new(0);
static LARGEST_UNGUARDED: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static MAY_FAIL: Cell<bool> = const { Cell::new(false) };
}

/// Runs an allocation whose failure the caller handles, and which therefore spares the reserve.
pub fn fallibly<T>(allocate: impl FnOnce() -> T) -> T {
    MAY_FAIL.set(true);
    let outcome = allocate();
    MAY_FAIL.set(false);
    outcome
}

/// The size of the largest unguarded allocation since the last call, or 0 if all were small. Tests
/// find by it a buffer that grows with the input and was left unguarded.
pub fn take_largest_unguarded() -> usize {
    LARGEST_UNGUARDED.swap(0, Relaxed)
}

/// Tells whether the reserve has been drawn on since it started.
pub struct Watch(usize);

impl Watch {
    pub fn start() -> Self {
        Self(N_DRAWS.load(Relaxed))
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        if N_DRAWS.load(Relaxed) == self.0 {
            return Ok(());
        }
        Err(Error::OutOfMemory { bytes: LAST_DRAW.load(Relaxed) })
    }
}

pub struct Allocator;

#[inline(always)]
fn record(size: usize) {
    if size >= MIN_RECORDED && !MAY_FAIL.get() {
        LARGEST_UNGUARDED.fetch_max(size, Relaxed);
    }
}

#[inline(always)]
fn is_in_reserve(block: *mut u8) -> bool {
    block.addr().wrapping_sub((&raw const RESERVE_SPACE).addr()) < RESERVE_BYTES
}

/// A zeroed block of the reserve. Null if the allocation may fail, or the reserve is too small.
#[cold]
fn draw(layout: Layout) -> *mut u8 {
    if MAY_FAIL.get() {
        return null_mut();
    }
    LAST_DRAW.store(layout.size(), Relaxed);
    N_DRAWS.fetch_add(1, Relaxed);
    let mut reserve = RESERVE.lock();
    if reserve.size() == 0 {
        // SAFETY: the space is static, and is handed to the heap once, under its lock.
        unsafe { reserve.init((&raw mut RESERVE_SPACE).cast(), RESERVE_BYTES) };
    }
    let Ok(block) = reserve.allocate_first_fit(layout) else { return null_mut() };
    // SAFETY: the block has the layout's size.
    unsafe { block.write_bytes(0, layout.size()) };
    block.as_ptr()
}

// SAFETY: a block comes from the system or from the reserve, which both honour the layout, and its
// address tells which of them takes it back. Nothing here unwinds.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        record(layout.size());
        // SAFETY: the caller's promises are passed on.
        let block = unsafe { System.alloc(layout) };
        if block.is_null() { draw(layout) } else { block }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        record(layout.size());
        // SAFETY: the caller's promises are passed on.
        let block = unsafe { System.alloc_zeroed(layout) };
        if block.is_null() { draw(layout) } else { block }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block goes back where it came from, with its layout.
        unsafe {
            if is_in_reserve(block) {
                RESERVE.lock().deallocate(NonNull::new_unchecked(block), layout);
            } else {
                System.dealloc(block, layout);
            }
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if size > layout.size() {
            record(size);
        }
        if !is_in_reserve(block) {
            // SAFETY: the block is the system's, and the caller's promises are passed on.
            let resized = unsafe { System.realloc(block, layout, size) };
            if !resized.is_null() {
                return resized;
            }
        }
        // SAFETY: the caller promises a valid size for the alignment. The old block is still live,
        // so the new one does not overlap it, and both hold the bytes that are copied.
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, layout.size().min(size));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}
