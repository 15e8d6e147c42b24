#include "base/status.h"

#include "base/memory.h"
#include "base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

static tr_status *status_of(tr_code code, char *message) {
    tr_status *status = tr_alloc(sizeof *status);
    *status = (tr_status){code, message};
    return status;
}

tr_status *tr_error(tr_code code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *message = tr_vformat(format, arguments);
    va_end(arguments);
    return status_of(code, message);
}

tr_status *tr_invalid(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *message = tr_vformat(format, arguments);
    va_end(arguments);
    return status_of(TR_INVALID_ARGUMENT, message);
}

tr_status *tr_no_memory(const char *what) {
    return tr_error(TR_RESOURCE_EXHAUSTED, "no memory for %s", what);
}

static tr_code code_of_errno(int error_number) {
    switch (error_number) {
    case ENOENT: return TR_NOT_FOUND;
    case EEXIST: return TR_ALREADY_EXISTS;
    case EPERM:
    case EACCES:
    case EROFS: return TR_PERMISSION_DENIED;
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
    case EMFILE:
    case ENFILE:
    case EAGAIN:
    case ENOMEM: return TR_RESOURCE_EXHAUSTED;
    case EISDIR:
    case ENOTDIR:
    case ENOTEMPTY: return TR_FAILED_PRECONDITION;
    case EINVAL:
    case ENAMETOOLONG: return TR_INVALID_ARGUMENT;
    default: return TR_UNKNOWN;
    }
}

tr_status *tr_errno_error(int error_number, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *context = tr_vformat(format, arguments);
    va_end(arguments);
    char reason[128];
    char *message = tr_format("%s: %s", context, strerror_r(error_number, reason, sizeof reason));
    free(context);
    return status_of(code_of_errno(error_number), message);
}

tr_status *tr_status_wrap(tr_status *status, const char *format, ...) {
    if (!status) return NULL;
    va_list arguments;
    va_start(arguments, format);
    char *context = tr_vformat(format, arguments);
    va_end(arguments);
    char *message = tr_format("%s: %s", context, status->message);
    free(context);
    free(status->message);
    status->message = message;
    return status;
}

tr_status *tr_status_copy(const tr_status *status) {
    return status ? status_of(status->code, tr_strdup(status->message)) : NULL;
}

tr_status *tr_status_first(tr_status *first, tr_status *second) {
    if (!first) return second;
    tr_status_free(second);
    return first;
}

void tr_status_free(tr_status *status) {
    if (!status) return;
    free(status->message);
    free(status);
}

const char *tr_code_name(tr_code code) {
    static const char *const names[] = {
        "OK",        "CANCELLED",      "UNKNOWN",           "INVALID_ARGUMENT",   "DEADLINE_EXCEEDED",
        "NOT_FOUND", "ALREADY_EXISTS", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION",
        "ABORTED",   "OUT_OF_RANGE",   "UNIMPLEMENTED",     "INTERNAL",           "UNAVAILABLE",
        "DATA_LOSS", "UNAUTHENTICATED"};
    return (size_t)code < TR_COUNT(names) ? names[code] : "UNKNOWN";
}
