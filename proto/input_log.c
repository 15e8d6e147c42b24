#include "proto/input_log.h"

#include "proto/schema/journal.pb-c.h"
#include "proto/tensor_proto.h"
#include "proto/wire.h"

_Thread_local tr_input_log *tr_turn_input_log;

static tr_status *not_recorded(void) {
    return tr_error(TR_DATA_LOSS, "the trace lacks what this read from outside");
}

/* ---- Noting ---- */

static bool is_noting(void) {
    return tr_turn_input_log && tr_turn_input_log->note;
}

/* Takes `lack`, which is noted in the answer's place. */
static void note(Troupe__Answer *answer, const tr_status *outcome, tr_status *lack) {
    tr_text packed = {0};
    if (!outcome && !lack) lack = tr_message_pack(answer, &packed);
    const tr_status *failure = outcome ? outcome : tr_status_wrap(lack, "it could not be recorded");
    if (failure) {
        Troupe__Answer bare = TROUPE__ANSWER__INIT;
        bare.code = (int32_t)failure->code;
        bare.message = failure->message;
        tr_status_free(tr_message_pack(&bare, &packed));
    }
    tr_turn_input_log->note(tr_turn_input_log, tr_text_bytes(&packed));
    tr_status_free(lack);
    tr_text_free(&packed);
}

tr_status *tr_note_bytes(tr_status *outcome, tr_bytes bytes) {
    Troupe__Answer answer = TROUPE__ANSWER__INIT;
    answer.data = tr_binary_of(bytes);
    if (is_noting()) note(&answer, outcome, NULL);
    return outcome;
}

tr_status *tr_note_tensors(tr_status *outcome, tr_tensor *const *tensors, int count) {
    if (!is_noting()) return outcome;
    tr_arena arena = {0};
    Troupe__Answer answer = TROUPE__ANSWER__INIT;
    answer.n_tensors = (size_t)count;
    answer.tensors = tr_arena_array(&arena, (size_t)count, sizeof(void *));
    tr_status *lack = NULL;
    for (int i = 0; !outcome && !lack && i < count; i++) {
        if (tensors[i])
            lack = tr_tensor_to_proto(tensors[i], &arena, &answer.tensors[i]);
        else
            answer.tensors[i] = tr_message_new(&tensorflow__tensor_proto__descriptor, &arena);
    }
    note(&answer, outcome, lack);
    tr_arena_free(&arena);
    return outcome;
}

/* ---- Recalling ---- */

static tr_status *recall(tr_arena *arena, Troupe__Answer **out) {
    tr_bytes packed;
    if (!tr_turn_input_log->recall(tr_turn_input_log, &packed)) return not_recorded();
    TR_TRY(tr_message_unpack(&troupe__answer__descriptor, packed, arena, out));
    return (*out)->code ? tr_error(tr_failure_code_of((*out)->code), "%s", (*out)->message) : NULL;
}

tr_status *tr_recall_bytes(tr_text *out) {
    tr_arena arena = {0};
    Troupe__Answer *answer = NULL;
    tr_status *status = recall(&arena, &answer);
    if (!status) tr_text_add(out, answer->data.data, answer->data.len);
    tr_arena_free(&arena);
    return status;
}

tr_status *tr_recall_into(void *to, size_t room, size_t *size) {
    tr_text answer = {0};
    tr_status *status = tr_recall_bytes(&answer);
    if (!status && answer.size > room) status = not_recorded();
    *size = status ? 0 : answer.size;
    if (*size) memcpy(to, answer.data, *size);
    tr_text_free(&answer);
    return status;
}

tr_status *tr_recall_tensors(tr_tensor **tensors, int count) {
    tr_arena arena = {0};
    Troupe__Answer *answer = NULL;
    tr_status *status = recall(&arena, &answer);
    if (!status && answer->n_tensors != (size_t)count) status = not_recorded();
    for (int i = 0; !status && i < count; i++) {
        tr_tensor_release(tensors[i]);
        tensors[i] = NULL;
        if (answer->tensors[i]->dtype) status = tr_tensor_from_proto(answer->tensors[i], &tensors[i]);
    }
    tr_arena_free(&arena);
    return status;
}
