/* Success is NULL. A failure is an owned value: return it, wrap it or free it. */
#pragma once

/* The numbers are those of TF_Code. */
typedef enum {
    TR_OK = 0,
    TR_CANCELLED = 1,
    TR_UNKNOWN = 2,
    TR_INVALID_ARGUMENT = 3,
    TR_DEADLINE_EXCEEDED = 4,
    TR_NOT_FOUND = 5,
    TR_ALREADY_EXISTS = 6,
    TR_PERMISSION_DENIED = 7,
    TR_RESOURCE_EXHAUSTED = 8,
    TR_FAILED_PRECONDITION = 9,
    TR_ABORTED = 10,
    TR_OUT_OF_RANGE = 11,
    TR_UNIMPLEMENTED = 12,
    TR_INTERNAL = 13,
    TR_UNAVAILABLE = 14,
    TR_DATA_LOSS = 15,
    TR_UNAUTHENTICATED = 16,
} tr_code;

typedef struct tr_status {
    tr_code code;
    char *message;
} tr_status;

#define TR_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define TR_FAILURE __attribute__((cold, returns_nonnull, warn_unused_result))

/* Returns from the enclosing function if `expression` fails. */
#define TR_TRY(expression)                                                                                   \
    do {                                                                                                     \
        tr_status *failure_ = (expression);                                                                  \
        if (failure_) return failure_;                                                                       \
    } while (0)

TR_FAILURE tr_status *tr_error(tr_code code, const char *format, ...) TR_PRINTF(2);
/* The same, with TR_INVALID_ARGUMENT. */
TR_FAILURE tr_status *tr_invalid(const char *format, ...) TR_PRINTF(1);
/* TR_RESOURCE_EXHAUSTED: "no memory for <what>". */
TR_FAILURE tr_status *tr_no_memory(const char *what);
/* "<context>: <what errno says>", with the nearest code. */
TR_FAILURE tr_status *tr_errno_error(int error_number, const char *format, ...) TR_PRINTF(2);

/* Puts "<context>: " before the message. Keeps the code; NULL stays NULL. */
tr_status *tr_status_wrap(tr_status *status, const char *format, ...) TR_PRINTF(2);
tr_status *tr_status_copy(const tr_status *status);
/* Takes both; returns the first that is a failure. */
tr_status *tr_status_first(tr_status *first, tr_status *second);
void tr_status_free(tr_status *status);

/* "INVALID_ARGUMENT" and so on. */
const char *tr_code_name(tr_code code);
