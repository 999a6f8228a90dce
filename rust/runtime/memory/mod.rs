//! Running out of memory without aborting, which is what Rust does when an allocation fails.
//!
//! A buffer whose size depends on the input is *guarded*: it grows through the functions in
//! `buffers`. If one of them fails, it unwinds to [`catch`], so that the kernels need no error
//! paths. Any other allocation is small, and if it fails the [`Allocator`] serves it from a reserve.
//! That fails every running job at its next check, which gives the reserve back.

mod allocator;
mod buffers;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

pub use allocator::{Allocator, Watch, fallibly, take_largest_unguarded};
pub use buffers::{
    GuardedCollect, GuardedVec, Room, concat, copied, filled, with_capacity, zeroed,
};

use crate::{Error, Result};

/// What a guarded allocation of this many bytes unwinds with.
struct Refused(usize);

/// Runs `work`, and fails if memory ran out meanwhile. What `work` was writing to is then
/// unfinished, and must be dropped.
pub fn catch<T>(work: impl FnOnce() -> T) -> Result<T> {
    let watch = Watch::start();
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(value) => watch.check().map(|()| value),
        Err(payload) => match payload.downcast_ref() {
            Some(&Refused(bytes)) => Err(Error::OutOfMemory { bytes }),
            None => resume_unwind(payload),
        },
    }
}

/// Guards a fallible allocation of `count` items of type `T`.
pub fn guard<T, R>(count: usize, allocate: impl FnOnce() -> Option<R>) -> R {
    // Unlike a panic, this prints nothing.
    fallibly(allocate)
        .unwrap_or_else(|| resume_unwind(Box::new(Refused(count.saturating_mul(size_of::<T>())))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::parallel::Job;
    use crate::runtime::simd::Level;

    const TOO_MANY: usize = 1 << 57;

    #[test]
    fn a_refused_buffer_is_an_error_with_its_size() {
        let requests: [fn() -> Vec<u64>; 3] =
            [|| zeroed(TOO_MANY), || filled(1, TOO_MANY), || (0..1 << 57).guarded_collect()];
        for request in requests {
            assert!(
                matches!(catch(request), Err(Error::OutOfMemory { bytes }) if bytes == 1 << 60)
            );
        }
    }

    #[test]
    fn a_refusal_on_one_thread_stops_the_others() {
        let job = Job::new(2, Level::new());
        let work = |(): &mut (), item: usize| -> Result<()> {
            if item == 1 {
                std::hint::black_box(zeroed::<u64>(TOO_MANY));
            }
            loop {
                job.check()?;
            }
        };
        let outcome = catch(|| job.run(|| job.map(0..2, work), |_| true));
        assert!(matches!(outcome, Err(Error::OutOfMemory { .. })));
    }

    #[test]
    #[should_panic(expected = "a bug")]
    fn other_panics_pass() {
        catch(|| panic!("a bug")).ok();
    }
}
