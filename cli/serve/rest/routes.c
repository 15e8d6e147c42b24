/* From a request line to a method and a model. The fixed words of a path may be in either case. */
#include "cli/serve/rest/rest.h"

#include "base/number.h"

#include <ctype.h>
#include <strings.h>

static tr_status *say_ok(tr_query *query) {
    tr_rest_put(query, "{\"status\":\"OK\"}\n");
    return NULL;
}

static tr_status *say_if_ready(tr_query *query) {
    const char *reason = tr_server_why_unready(query->server);
    return reason ? tr_error(TR_UNAVAILABLE, "%s", reason) : say_ok(query);
}

static const tr_method other = {"other", .describe = say_ok, .is_brief = true},
                       health = {"healthz", .describe = say_ok, .needs_no_token = true, .is_brief = true},
                       readiness = {"readyz", .describe = say_if_ready, .needs_no_token = true,
                                    .is_brief = true},
                       preflight = {"options", .describe = say_ok, .needs_no_token = true, .is_brief = true};

/* In place. %00 stays as it is, since no name holds a NUL. */
static char *unescape(char *text) {
    char *to = text;
    for (const char *from = text; *from; to++) {
        const bool is_escape = *from == '%' && isxdigit((uint8_t)from[1]) && isxdigit((uint8_t)from[2]);
        const char meant = is_escape ? (char)strtol((char[]){from[1], from[2], '\0'}, NULL, 16) : '\0';
        *to = meant ? meant : *from;
        from += meant ? 3 : 1;
    }
    *to = '\0';
    return text;
}

static bool is_word(const char *segment, const char *word) {
    return segment && strcasecmp(segment, word) == 0;
}

/* Cuts ":predict" or its like off the end. */
static const tr_method *take_step_verb(char *segment) {
    static const tr_method *const methods[] = {&tr_rest_predict, &tr_rest_classify, &tr_rest_regress};
    char *colon = strrchr(segment, ':');
    for (size_t i = 0; colon && i < TR_COUNT(methods); i++) {
        if (!is_word(colon + 1, methods[i]->name)) continue;
        *colon = '\0';
        return methods[i];
    }
    return NULL;
}

static bool read_version(const char *text, int64_t *out) {
    if (!*text || text[strspn(text, "0123456789")]) return false;
    tr_status *err = tr_parse_number(tr_bytes_of(text), TR_INT64, out);
    tr_status_free(err);
    return !err;
}

/* NAME[/versions/N | /labels/LABEL], and then :VERB or [/metadata]. NULL if it is not that. */
static const tr_method *route_model(bool is_post, char *rest, tr_model_spec *spec) {
    char *segments[5] = {0};
    int count = 0;
    while (rest && count < (int)TR_COUNT(segments)) segments[count++] = unescape(strsep(&rest, "/"));
    const tr_method *method = take_step_verb(segments[count - 1]);
    if (is_post != (method != NULL)) return NULL;
    const bool wants_metadata = !is_post && count % 2 == 0 && is_word(segments[count - 1], "metadata");
    count -= wants_metadata;
    if (count == 3 && is_word(segments[1], "labels") && *segments[2])
        spec->label = segments[2];
    else if (count != 1 &&
             !(count == 3 && is_word(segments[1], "versions") && read_version(segments[2], &spec->version)))
        return NULL;
    if (!*segments[0]) return NULL;
    spec->name = segments[0];
    return method ? method : wants_metadata ? &tr_rest_metadata : &tr_rest_status;
}

static const tr_method *route_fixed(const tr_serve_settings *settings, const char *path) {
    if (tr_streq(path, "/metrics") || tr_streq(path, settings->metrics_path)) return &tr_rest_metrics;
    return tr_streq(path, "/healthz") ? &health : tr_streq(path, "/readyz") ? &readiness : NULL;
}

tr_status *tr_rest_find_route(const tr_serve_settings *settings, const char *verb, char *target,
                              tr_rest_route *out) {
    static const char api[] = "/v1/", models[] = "/v1/models/";
    const bool is_post = tr_streq(verb, "POST"), is_get = tr_streq(verb, "GET") || tr_streq(verb, "HEAD");
    char *host = *target == '/' ? NULL : strstr(target, "://"); /* as a request to a proxy has it */
    char *path = host ? strchrnul(host + strlen("://"), '/') : target, shown[200];
    path[strcspn(path, "?#")] = '\0';
    memccpy(shown, path, '\0', sizeof shown);
    *out = (tr_rest_route){is_get ? route_fixed(settings, path) : NULL, {.version = -1}};
    const bool is_api = strncasecmp(path, api, strlen(api)) == 0;
    if (is_api && tr_streq(verb, "OPTIONS")) out->method = &preflight;
    if (!out->method && (is_post || is_get) && strncasecmp(path, models, strlen(models)) == 0)
        out->method = route_model(is_post, path + strlen(models), &out->spec);
    if (out->method) return NULL;
    *out = (tr_rest_route){&other, {.version = -1}};
    return tr_error(is_api ? TR_INVALID_ARGUMENT : TR_NOT_FOUND,
                    "cannot answer %s %.*s; there are POST /v1/models/NAME[/versions/N|/labels/L]:predict, "
                    ":classify and :regress, GET /v1/models/NAME[/metadata], and GET /metrics",
                    verb, (int)sizeof shown, shown);
}
