#include "api/tf/status.h"

#include "base/text.h"
#include "base/vec.h"

typedef struct {
    char *key, *value;
} payload;

struct TSL_Status {
    tr_status *failure;
    TR_VEC(payload) payloads; /* only a failure has any */
};

static void reset(TF_Status *status) {
    if (!status->failure) return;
    tr_status_free(status->failure);
    status->failure = NULL;
    for (int i = 0; i < status->payloads.count; i++) {
        free(status->payloads.items[i].key);
        free(status->payloads.items[i].value);
    }
    tr_vec_free(&status->payloads);
}

bool tr_report(TF_Status *out, tr_status *taken) {
    const bool succeeded = !taken;
    if (out) {
        reset(out);
        out->failure = taken;
    } else {
        tr_status_free(taken);
    }
    return succeeded;
}

TF_Status *TF_NewStatus(void) {
    return tr_alloc(sizeof(TF_Status));
}

void TF_DeleteStatus(TF_Status *status) {
    if (status) reset(status);
    free(status);
}

TF_Code TF_GetCode(const TF_Status *s) {
    return s->failure ? (TF_Code)s->failure->code : TF_OK;
}

const char *TF_Message(const TF_Status *s) {
    return s->failure ? s->failure->message : "";
}

void TF_SetStatus(TF_Status *s, TF_Code code, const char *msg) {
    tr_report(s, code == TF_OK ? NULL : tr_error((tr_code)code, "%s", msg ? msg : ""));
}

void TF_SetStatusFromIOError(TF_Status *s, int error_code, const char *context) {
    tr_report(s, error_code ? tr_errno_error(error_code, "%s", context) : NULL);
}

void TF_SetPayload(TF_Status *s, const char *key, const char *value) {
    if (!s->failure) return;
    char *copy = tr_strdup(value);
    for (int i = 0; i < s->payloads.count; i++) {
        payload *known = &s->payloads.items[i];
        if (!tr_streq(known->key, key)) continue;
        free(known->value);
        known->value = copy;
        return;
    }
    tr_vec_push(&s->payloads, (payload){tr_strdup(key), copy});
}

void TF_ForEachPayload(const TF_Status *s, TF_PayloadVisitor visitor, void *capture) {
    for (int i = 0; i < s->payloads.count; i++)
        visitor(s->payloads.items[i].key, s->payloads.items[i].value, capture);
}

tr_status *tr_outcome_of(TF_Status *status) {
    const tr_code code = (tr_code)TF_GetCode(status);
    tr_status *err = code == TR_OK ? NULL : tr_error(code, "%s", TF_Message(status));
    TF_DeleteStatus(status);
    return err;
}
