/* The hash that models store the results of, so it may never change. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* FarmHash's util::Fingerprint64. The library has no C header, hence its C++ symbol. */
uint64_t tr_fingerprint(const char *data, size_t size) __asm__("_ZN4util13Fingerprint64EPKcm");

/* One fingerprint for two in a row. */
uint64_t tr_fingerprint_pair(uint64_t first, uint64_t second);
