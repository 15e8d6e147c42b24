/* The Castagnoli checksum that checkpoints and TFRecord files carry. */
#pragma once

#include "base/text.h"

/* Continues `crc`, which starts at 0, over more bytes. */
uint32_t tr_crc32c(uint32_t crc, const void *bytes, size_t size);
/* The same without the processor's help. */
uint32_t tr_crc32c_portable(uint32_t crc, const void *bytes, size_t size);

/* Files store a checksum scrambled, as data that holds its own checksum checks badly. */
static inline uint32_t tr_crc_mask(uint32_t crc) {
    return (crc >> 15 | crc << 17) + 0xA282EAD8;
}

static inline uint32_t tr_masked_crc_of(tr_bytes bytes) {
    return tr_crc_mask(tr_crc32c(0, bytes.data, bytes.size));
}

/* Whether the four bytes at `stored` are the masked checksum of `bytes`. */
static inline bool tr_crc_matches(tr_bytes bytes, const void *stored) {
    const uint32_t crc = tr_masked_crc_of(bytes);
    return memcmp(&crc, stored, sizeof crc) == 0;
}
