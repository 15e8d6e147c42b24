#include "mailbox/link/access.h"

#include "base/limits.h"
#include "base/memory.h"
#include "base/number.h"
#include "proto/file.h"

#include <sodium.h>

static void derive_pair(tr_bytes secret, const char *role, uint8_t *public_key, uint8_t *secret_key) {
    uint8_t seed[crypto_box_SEEDBYTES];
    crypto_generichash(seed, sizeof seed, (const uint8_t *)secret.data, secret.size, (const uint8_t *)role,
                       strlen(role));
    crypto_box_seed_keypair(public_key, secret_key, seed);
    sodium_memzero(seed, sizeof seed);
}

/* A key that is a line of ASCII stays the same when an editor or a shell changes what is around it. */
static tr_bytes essence_of(tr_bytes secret) {
    const tr_bytes line = tr_trim(tr_without_bom(secret));
    for (size_t i = 0; i < line.size; i++)
        if (line.data[i] < ' ' || line.data[i] > '~') return secret;
    return line;
}

tr_status *tr_access_from(tr_bytes secret, bool insecure, tr_access *out) {
    *out = (tr_access){.has_key = secret.data != NULL, .insecure = insecure};
    if (!out->has_key) return NULL;
    secret = essence_of(secret);
    if (secret.size < TR_MIN_KEY_BYTES)
        return tr_invalid("a key must have at least %d bytes, but has %zu", TR_MIN_KEY_BYTES, secret.size);
    if (sodium_init() < 0) return tr_error(TR_INTERNAL, "libsodium cannot start");
    derive_pair(secret, "troupe listener key", out->listener.public_key, out->listener.secret_key);
    derive_pair(secret, "troupe dialler key", out->dialler.public_key, out->dialler.secret_key);
    return NULL;
}

tr_status *tr_access_from_environment(tr_access *out) {
    const char *path = getenv("TROUPE_KEY"), *waiver = getenv("TROUPE_INSECURE");
    const bool insecure = waiver && tr_streq(waiver, "1");
    if (!path || !*path) return tr_access_from((tr_bytes){0}, insecure, out);
    tr_text secret = {0};
    tr_status *status = tr_read_file(path, TR_MAX_KEY_BYTES, &secret);
    if (!status) status = tr_access_from((tr_bytes){tr_text_string(&secret), secret.size}, insecure, out);
    tr_text_free(&secret);
    return tr_status_wrap(status, "TROUPE_KEY='%s'", path);
}
