#include "cli/serve/log.h"

#include "base/text.h"

#include <stdlib.h>

void tr_log_to(FILE *file, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *line = tr_vformat(format, arguments);
    va_end(arguments);
    for (char *at = line; *at; at++)
        if ((uint8_t)*at < ' ' || *at == '\x7F') *at = '?';
    fprintf(file, "%s\n", line);
    free(line);
}

void tr_serve_warn(tr_status *failure) {
    if (failure) tr_serve_log("%s: %s", tr_code_name(failure->code), failure->message);
    tr_status_free(failure);
}
