#include "proto/crc32c.h"

#include <sys/auxv.h>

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

/* The processor's own instruction, for eight bytes. */
#ifdef __x86_64__
#define WITH_INSTRUCTION __attribute__((target("sse4.2")))
#define HAS_INSTRUCTION __builtin_cpu_supports("sse4.2")
#define ADD_WORD __builtin_ia32_crc32di
#elif defined(__clang__)
#define WITH_INSTRUCTION __attribute__((target("crc")))
#define HAS_INSTRUCTION (getauxval(AT_HWCAP) & HWCAP_CRC32)
#define ADD_WORD __builtin_arm_crc32cd
#else
#define WITH_INSTRUCTION __attribute__((target("+crc")))
#define HAS_INSTRUCTION (getauxval(AT_HWCAP) & HWCAP_CRC32)
#define ADD_WORD __builtin_aarch64_crc32cx
#endif

WITH_INSTRUCTION static uint32_t crc32c_by_words(uint32_t crc, const char *bytes, size_t size) {
    uint64_t state = ~crc, word;
    for (; size >= sizeof word; bytes += sizeof word, size -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        state = ADD_WORD(state, word);
    }
    return tr_crc32c_portable(~(uint32_t)state, bytes, size);
}

uint32_t tr_crc32c(uint32_t crc, const void *bytes, size_t size) {
    return HAS_INSTRUCTION ? crc32c_by_words(crc, bytes, size) : tr_crc32c_portable(crc, bytes, size);
}
