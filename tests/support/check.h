/* cmocka, and assertions on statuses, for tests of the internals. */
#pragma once

#include "base/status.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

static inline void assert_ok(tr_status *status) {
    if (status) fail_msg("%s: %s", tr_code_name(status->code), status->message);
}

/* Frees the status. Its message must hold `words`. */
static inline void assert_fails(tr_status *status, tr_code code, const char *words) {
    if (!status)
        fail_msg("succeeded, but should give %s", tr_code_name(code));
    else if (status->code != code || !strstr(status->message, words))
        fail_msg("gave %s: %s; wanted %s with '%s'", tr_code_name(status->code), status->message,
                 tr_code_name(code), words);
    tr_status_free(status);
}
