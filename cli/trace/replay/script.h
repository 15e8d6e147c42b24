/* A trace's journals, as what each process is to do in turn. */
#pragma once

#include "cli/trace/trace.h"
#include "mailbox/message.h"

/* A message that an actor took up. */
typedef struct tr_receipt {
    uint64_t receiver, sender, sequence; /* as they were recorded */
    tr_bytes key;
    TR_VEC(tr_bytes) answers;

    /* The gate's. */
    struct tr_receipt *next_alike, *next_from_sender;
    struct tr_held *held; /* the message that stands for it, while that waits */
    bool is_taken;        /* some message has stood for it */
    bool is_past;
} tr_receipt;

typedef struct {
    int64_t time_ns;     /* on the trace's clock */
    tr_receipt *receipt; /* or else: */
    tr_bytes input;      /* a serialized troupe.Input */
} tr_cue;

typedef struct {
    const tr_process *process;
    TR_VEC(tr_cue) cues;
    int next;
    bool is_cut; /* its journal ended in a long loop */
} tr_role;

typedef struct {
    TR_VEC(tr_role) roles; /* one for each recorder that has a journal */
    tr_arena arena;
} tr_script;

/* Reads as much as is whole. It points into the trace. */
void tr_script_read(const tr_trace *trace, tr_script *out);
void tr_script_free(tr_script *self);

static inline uint64_t tr_receipt_id(const tr_receipt *receipt) {
    return receipt->sender + receipt->sequence;
}
