//! Has glibc give freed memory back to the system. By default it keeps what each thread has freed,
//! so a process would grow far past what it has in use. Other allocators need none of this.

#![allow(unsafe_code, reason = "the allocator has no safe interface")]

/// From now on, a large buffer goes back as soon as it is freed.
pub fn return_large_buffers() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes only numbers, and the allocator's own lock.
    unsafe {
        // Just past the gateway's own spare buffers, so that an ordinary turn maps nothing.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1100 * 1024);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2200 * 1024);
    }
}

/// The pages of small ones go back only when asked, which can take milliseconds.
pub fn return_free_pages() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: as above.
    unsafe {
        libc::malloc_trim(0);
    }
}
