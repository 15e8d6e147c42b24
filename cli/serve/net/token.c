#include "cli/serve/net/token.h"

#include "base/limits.h"
#include "base/number.h"
#include "proto/file.h"

#include <strings.h>

static tr_status *read_token(const char *path, tr_arena *arena, tr_bearer_token *out) {
    tr_bytes token;
    TR_TRY(tr_read_file_into(path, TR_MAX_TOKEN_BYTES, arena, &token));
    TR_TRY(tr_status_wrap(tr_refuse_utf16(token), "reading '%s'", path));
    token = tr_trim(tr_without_bom(token));
    bool fits_a_header = token.size > 0;
    for (size_t i = 0; i < token.size; i++) fits_a_header &= token.data[i] > ' ' && token.data[i] <= '~';
    if (!fits_a_header)
        return tr_invalid(
            "'%s' must hold the token as one word of ASCII, such as 'openssl rand -hex 32' prints", path);
    crypto_hash_sha256(out->hash, (const unsigned char *)token.data, token.size);
    out->is_needed = true;
    return NULL;
}

tr_status *tr_bearer_token_read(const char *path, tr_bearer_token *out) {
    tr_arena arena = {0};
    tr_status *err = read_token(path, &arena, out);
    tr_arena_free(&arena);
    return err;
}

/* Hashes are compared, so that the time taken tells neither the token's length nor a prefix. */
tr_status *tr_bearer_token_check(const tr_bearer_token *self, tr_bytes authorization) {
    static const char scheme[] = "Bearer ";
    const size_t skipped = strlen(scheme);
    if (!self->is_needed) return NULL;
    if (authorization.size > skipped && strncasecmp(authorization.data, scheme, skipped) == 0) {
        const tr_bytes token =
            tr_trim((tr_bytes){authorization.data + skipped, authorization.size - skipped});
        unsigned char hash[sizeof self->hash];
        crypto_hash_sha256(hash, (const unsigned char *)token.data, token.size);
        if (sodium_memcmp(hash, self->hash, sizeof hash) == 0) return NULL;
    }
    return tr_error(TR_UNAUTHENTICATED, "send the server's token, as 'Authorization: Bearer TOKEN'");
}
