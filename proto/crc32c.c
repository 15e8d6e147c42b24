#include "proto/crc32c.h"

static uint32_t crc_of_byte[256];

__attribute__((constructor)) static void fill_table(void) {
    const uint32_t polynomial = 0x82F63B78;
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? polynomial : 0);
        crc_of_byte[byte] = crc;
    }
}

uint32_t tr_crc32c_portable(uint32_t crc, const void *bytes, size_t size) {
    const uint8_t *data = bytes;
    crc = ~crc;
    for (size_t i = 0; i < size; i++) crc = crc >> 8 ^ crc_of_byte[(crc ^ data[i]) & 0xFF];
    return ~crc;
}

#ifdef __x86_64__
__attribute__((target("sse4.2"))) static uint32_t crc32c_sse(uint32_t crc, const char *bytes, size_t size) {
    uint64_t state = ~crc, word;
    for (; size >= sizeof word; bytes += sizeof word, size -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        state = __builtin_ia32_crc32di(state, word);
    }
    return tr_crc32c_portable(~(uint32_t)state, bytes, size);
}
#endif

uint32_t tr_crc32c(uint32_t crc, const void *bytes, size_t size) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("sse4.2")) return crc32c_sse(crc, bytes, size);
#endif
    return tr_crc32c_portable(crc, bytes, size);
}
