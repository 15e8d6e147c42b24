/* The flags of every subcommand. A new one is a member here and a row in options.c. */
#pragma once

#include "base/status.h"
#include "base/vec.h"
#include "cli/flags/serve.h"

#include <stdbool.h>
#include <stdio.h>

/* A subcommand takes some of these groups of flags. */
enum {
    TR_FLAGS_MODEL = 1 << 0,   /* which graph and signature */
    TR_FLAGS_SESSION = 1 << 1, /* how steps run */
    TR_FLAGS_STEP = 1 << 2,    /* what a step feeds and fetches */
    TR_FLAGS_SPLIT = 1 << 3,   /* how a model is spread over workers */
    TR_FLAGS_CLUSTER = 1 << 4, /* which workers are running, and their key */
    TR_FLAGS_KEY = 1 << 5,     /* only how to be admitted by a worker */
    /* Each subcommand's own. */
    TR_FLAGS_INSPECT = 1 << 6,
    TR_FLAGS_RUN = 1 << 7,
    TR_FLAGS_BENCH = 1 << 8,
    TR_FLAGS_SERVE = 1 << 9,
    TR_FLAGS_WORKER = 1 << 10,
    TR_FLAGS_TRACE = 1 << 11,
};

typedef TR_VEC(const char *) tr_words;

/* A flag that was not given is NULL, empty, false or negative. Texts point into argv. */
typedef struct {
    tr_words operands;
    bool help, json;
    /* The model, and how its steps run. */
    const char *tags, *signature, *precision, *trace, *trace_level;
    int64_t threads;
    double timeout;
    tr_words feeds, fetches, targets, inits, table_words;
    /* Workers. */
    int64_t processes, replicas;
    tr_words clusters, places;
    const char *split, *key;
    bool insecure;
    /* inspect */
    bool nodes, check;
    /* run */
    const char *output, *expect;
    double tolerance;
    int64_t seed;
    /* bench */
    double seconds;
    int64_t concurrency;
    bool profile;
    /* serve and worker */
    const char *listen, *name, *token, *task;
    bool tethered, shared_weights;
    tr_serve_options serve;
    tr_words ignored; /* the names of flags that were taken, but do nothing */
    /* trace */
    const char *actor, *node, *kind, *export_to;
    int64_t step, last, stop_at;
} tr_options;

/* `words` follow the subcommand's name. Even after a failure, `json` is right and `out` must be freed. */
tr_status *tr_options_parse(char *const *words, int count, unsigned groups, tr_options *out);
void tr_options_free(tr_options *options);

/* A line for each flag. */
void tr_options_describe(unsigned groups, FILE *out);
