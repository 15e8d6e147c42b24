#include "graph/ops/linalg/equation.h"

#include <string.h>

/* `letters` holds those seen so far; an input may add to them. */
static tr_status *parse_term(const char *text, const char *end, bool is_input, char *letters, tr_term *term) {
    *term = (tr_term){.ellipsis = TR_NO_ELLIPSIS};
    for (; text < end; text++) {
        if (*text == '.') {
            if (strncmp(text, "...", 3) != 0 || term->ellipsis != TR_NO_ELLIPSIS)
                return tr_invalid("dots must make one ellipsis in a term");
            term->ellipsis = term->count;
            text += 2;
            continue;
        }
        if (term->count == TR_MAX_RANK) return tr_invalid("a term has more than %d labels", TR_MAX_RANK);
        char *known = strchrnul(letters, *text);
        if (!*known && !is_input) return tr_invalid("no input has the output's label '%c'", *text);
        *known = *text;
        term->labels[term->count++] = (int)(known - letters);
    }
    return NULL;
}

static tr_status *parse(const char *text, tr_equation *out) {
    const char *arrow = strstr(text, "->");
    if (!arrow || strstr(arrow + 2, "->")) return tr_invalid("there must be one '->'");
    char letters[TR_MOST_LABELS + 1] = {0};
    for (out->input_count = 0; text <= arrow; out->input_count++) {
        if (out->input_count == 2) return tr_invalid("there must be one input or two");
        const char *comma = memchr(text, ',', (size_t)(arrow - text)), *end = comma ? comma : arrow;
        TR_TRY(parse_term(text, end, true, letters, &out->inputs[out->input_count]));
        text = end + 1;
    }
    out->label_count = (int)strlen(letters);
    return parse_term(arrow + 2, arrow + strlen(arrow), false, letters, &out->output);
}

tr_status *tr_equation_parse(const char *text, tr_equation *out) {
    return tr_status_wrap(parse(text, out), "in the equation '%s'", text);
}
