//! Hints to the operating system about memory that is about to be filled, and its limit on the
//! address space. They change no result, and only Linux has them.

/// Asks for huge pages behind a vector's spare room, for data that will be read at random.
pub fn ask_for_huge<T>(_items: &mut Vec<T>) {
    #[cfg(target_os = "linux")]
    advise(_items, 2 << 20, libc::MADV_HUGEPAGE);
}

/// An empty vector whose capacity is backed by pages in one system call, which costs less than a
/// page fault for each.
pub fn mapped<T>(capacity: usize) -> Vec<T> {
    #[cfg_attr(not(target_os = "linux"), expect(unused_mut))]
    let mut items = super::memory::with_capacity(capacity);
    #[cfg(target_os = "linux")]
    advise(&mut items, 4 << 10, libc::MADV_POPULATE_WRITE);
    items
}

/// `len` copies of an item, in memory from [`mapped`].
pub fn filled<T: Clone>(item: T, len: usize) -> Vec<T> {
    let mut items = mapped(len);
    items.resize(len, item);
    items
}

/// Whether the address space has room for `bytes` more, or `None` if it has no limit.
pub fn fits_address_space(_bytes: usize) -> Option<bool> {
    #[cfg(target_os = "linux")]
    // SAFETY: `limit` is valid to write to, and the mapping is new and never accessed.
    unsafe {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        libc::getrlimit(libc::RLIMIT_AS, &mut limit);
        if limit.rlim_cur != libc::RLIM_INFINITY {
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            let probe = libc::mmap(std::ptr::null_mut(), _bytes, libc::PROT_NONE, flags, -1, 0);
            return Some(probe != libc::MAP_FAILED && libc::munmap(probe, _bytes) == 0);
        }
    }
    None
}

/// Advises on the whole pages of a vector's spare room. A Linux kernel that does not know the
/// advice, or has larger pages, refuses it, which does no harm.
#[cfg(target_os = "linux")]
fn advise<T>(items: &mut Vec<T>, page: usize, advice: libc::c_int) {
    let spare = items.spare_capacity_mut();
    let start = spare.as_mut_ptr().cast::<u8>();
    let skipped = start.align_offset(page);
    let len = size_of_val(spare).saturating_sub(skipped) / page * page;
    if len >= 4 * page {
        // SAFETY: the range is this vector's own, and neither advice changes any contents.
        unsafe { libc::madvise(start.add(skipped).cast(), len, advice) };
    }
}
