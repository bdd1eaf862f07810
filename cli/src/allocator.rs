//! Keeps glibc from holding on to memory that a step has freed.

/// Blocks from this size on go back to the system when they are freed, and so does this much at the end of a heap.
const RELEASED_BYTES: i32 = 4 << 20;

/// Left to itself, glibc raises both thresholds to fit the largest block that was freed so far. Each thread's heap then
/// keeps tens of megabytes that no other thread can use. Lower thresholds would cost page faults in every batch.
#[expect(unsafe_code, reason = "glibc offers these settings only through this call, or before the process starts")]
pub fn fix_thresholds() {
    for parameter in [libc::M_MMAP_THRESHOLD, libc::M_TRIM_THRESHOLD] {
        // SAFETY: `mallopt` takes two integers, and the process has no other thread yet.
        unsafe { libc::mallopt(parameter, RELEASED_BYTES) };
    }
}
