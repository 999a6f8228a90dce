//! Threads, cancellation and progress for one call into the core.
//!
//! Every long computation takes a [`Job`]. It shares out work with [`Job::map`], whose results keep
//! the order of the items, so that no result depends on the number of threads.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use rayon::prelude::*;

use crate::runtime::memory::{self, GuardedCollect, GuardedVec, Watch};
use crate::runtime::pages;
use crate::runtime::simd::Level;
use crate::{Error, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// A thread that is kept awake goes back to sleep after this long without a task.
const MAX_SPIN: Duration = Duration::from_millis(2);

/// The address space that a thread needs to start: Rust's default stack, and a margin.
const THREAD_BYTES: usize = (2 << 20) + (256 << 10);

/// One call's number of threads and instruction set, with its cancellation flag and its progress.
pub struct Job {
    threads: usize,
    level: Level,
    cancelled: AtomicBool,
    watch: Watch,
    steps_done: AtomicUsize,
}

impl Job {
    /// A job of one thread can be passed to the core directly; others go through [`Job::run`].
    pub fn new(threads: usize, level: Level) -> Self {
        let (threads, watch) = (threads.max(1), Watch::start());
        Self { threads, level, cancelled: false.into(), watch, steps_done: 0.into() }
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    pub fn level(&self) -> Level {
        self.level
    }

    /// Fails once the job has been cancelled, or memory has run out. Long loops call it.
    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) { Err(Error::Cancelled) } else { self.watch.check() }
    }

    /// Counts steps of progress, in whatever unit the caller displays.
    pub fn advance(&self, steps: usize) {
        self.steps_done.fetch_add(steps, Relaxed);
    }

    /// Takes back steps whose result had to be discarded.
    pub fn retreat(&self, steps: usize) {
        self.steps_done.fetch_sub(steps, Relaxed);
    }

    /// Runs `work` on a thread pool of its own, since rayon's global pool hangs in a forked child.
    ///
    /// Signals reach only the calling thread, so it does no work. It calls `keep_going` at
    /// intervals with the steps done, and an answer of false cancels the work.
    pub fn run<T: Send>(
        &self,
        work: impl FnOnce() -> Result<T> + Send,
        mut keep_going: impl FnMut(usize) -> bool,
    ) -> Result<T> {
        let pool = self.start_threads()?;
        let (sender, receiver) = channel();
        pool.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(work())));
            loop {
                match receiver.recv_timeout(POLL_INTERVAL) {
                    Ok(result) => return result,
                    // The work panicked, and the scope passes that on.
                    Err(RecvTimeoutError::Disconnected) => return Err(Error::Cancelled),
                    Err(RecvTimeoutError::Timeout) => {
                        if self.check().is_ok() && !keep_going(self.steps_done.load(Relaxed)) {
                            self.cancelled.store(true, Relaxed);
                        }
                    }
                }
            }
        })
    }

    /// The C library aborts if a new thread finds no memory for its thread-local variables. Under a
    /// limit, the threads therefore start only if there is room, and before the work can take it.
    fn start_threads(&self) -> Result<rayon::ThreadPool> {
        let builder = rayon::ThreadPoolBuilder::new().num_threads(self.threads);
        let bytes = self.threads * THREAD_BYTES;
        let Some(fits) = pages::fits_address_space(bytes) else { return Ok(builder.build()?) };
        let pool = fits.then(|| builder.build().ok()).flatten();
        pool.inspect(|pool| drop(pool.broadcast(|_| ()))).ok_or(Error::OutOfMemory { bytes })
    }

    /// Runs `work` while the other threads spin, looking for tasks. This is for work that shares
    /// out many tasks that are shorter than the time to wake a thread. It must not be called from
    /// within a task.
    pub fn with_threads_awake<T>(&self, work: impl FnOnce() -> T) -> T {
        let Some(own) = rayon::current_thread_index().filter(|_| self.threads > 1) else {
            return work();
        };
        let is_done = AtomicBool::new(false);
        rayon::in_place_scope(|scope| {
            let _also_on_panic = SetOnDrop(&is_done);
            let is_done = &is_done;
            scope.spawn_broadcast(move |_, thread| {
                let mut last_task = Instant::now();
                while thread.index() != own
                    && !is_done.load(Relaxed)
                    && last_task.elapsed() < MAX_SPIN
                {
                    match rayon::yield_now() {
                        Some(rayon::Yield::Executed) => last_task = Instant::now(),
                        _ => std::thread::yield_now(),
                    }
                }
            });
            work()
        })
    }

    /// `work` on every item, with one scratch value for each thread. Results keep the items' order.
    pub fn map<I: Send, W: Default + Send, T: Send>(
        &self,
        items: impl IntoIterator<Item = I, IntoIter: Send>,
        work: impl Fn(&mut W, I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let mut workers: Vec<W> = (0..self.threads).map(|_| W::default()).collect();
        self.map_with(&mut workers, items, work)
    }

    /// How many results of `width` numbers each to hold at once, before adding them up in order.
    pub fn batch_size(&self, width: usize) -> usize {
        ((1 << 22) / width.max(1)).max(self.threads)
    }

    /// Has `work` fill a row-major array in bands of up to `max_rows` rows. Each finished row
    /// counts as a step of progress.
    pub fn fill_rows<T: Send, W: Default + Send>(
        &self,
        out: &mut [T],
        n_rows: usize,
        max_rows: usize,
        work: impl Fn(&mut W, Range<usize>, &mut [T]) -> Result<()> + Sync,
    ) -> Result<()> {
        let width = out.len() / n_rows;
        let band = n_rows.div_ceil(n_rows.div_ceil(max_rows).next_multiple_of(self.threads));
        let bands = (0..).step_by(band).zip(out.chunks_mut(band * width.max(1)));
        self.map(bands, |scratch, (first, out)| {
            work(scratch, first..first + out.len() / width, out)?;
            self.advance(out.len() / width);
            Ok(())
        })?;
        Ok(())
    }

    /// As [`Job::map`], with scratch values that outlive the call. Items start in order, and of
    /// several failures the first in that order is returned.
    pub fn map_with<I: Send, W: Send, T: Send>(
        &self,
        workers: &mut [W],
        items: impl IntoIterator<Item = I, IntoIter: Send>,
        work: impl Fn(&mut W, I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let run = |worker: &mut W, item| self.check().and_then(|()| work(worker, item));
        if let [worker] = workers {
            return items.into_iter().map(|item| run(worker, item)).guarded_try_collect();
        }
        let queue = Mutex::new(items.into_iter().enumerate());
        let failed = AtomicBool::new(false);
        let next = || queue.lock().expect("no panic while locked").next();
        let drain = |worker: &mut W| {
            let (mut results, cancel_on_unwind) = (Vec::new(), SetOnDrop(&self.cancelled));
            while !failed.load(Relaxed)
                && let Some((index, item)) = next()
            {
                let result = run(worker, item);
                if result.is_err() {
                    failed.store(true, Relaxed);
                }
                results.guarded_push((index, result));
            }
            std::mem::forget(cancel_on_unwind);
            results
        };
        let parts: Vec<_> = workers.par_iter_mut().with_max_len(1).map(drain).collect();
        let mut results = memory::with_capacity(parts.iter().map(Vec::len).sum());
        parts.into_iter().for_each(|part| results.extend(part));
        results.sort_unstable_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).guarded_try_collect()
    }
}

struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

impl Default for Job {
    fn default() -> Self {
        Self::new(1, Level::new())
    }
}
