/* The hashes that models store the results of, so they may never change. */
#pragma once

#include "base/text.h"

/* FarmHash's util::Fingerprint64. The library has no C header, hence its C++ symbol. */
uint64_t tr_fingerprint(const char *data, size_t size) __asm__("_ZN4util13Fingerprint64EPKcm");

/* One fingerprint for two in a row. */
uint64_t tr_fingerprint_pair(uint64_t first, uint64_t second);

/* The older hash of StringToHashBucket, which also places the keys of a dense table. */
uint64_t tr_murmur_hash(tr_bytes text);
