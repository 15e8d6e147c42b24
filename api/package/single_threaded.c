/* Code that was compiled for glibc 2.32 or later reads this to skip its locks. Zero is always safe. */
__attribute__((visibility("hidden"))) char __libc_single_threaded; // NOLINT: the name is glibc's
