/* Datasets: immutable recipes, held in variant tensors. Cursors (cursor.h) go through them.
 *
 * A dataset op's inputs are, in order: its source, its function's first state, what its function captures,
 * and its settings. Each part may be absent. */
#pragma once

#include "graph/ops/data/tuple.h"
#include "graph/ops/op.h"

typedef struct tr_dataset tr_dataset;
typedef struct tr_cursor tr_cursor;

/* Cardinalities that are no count. The numbers are TensorFlow's. */
enum {
    TR_ENDLESS = -1,
    TR_UNCOUNTED = -2,
};

enum {
    TR_AUTOTUNE = -1,   /* as a setting: the runtime chooses */
    TR_EVERY_CORE = -1, /* as a count of threads */
};

/* Where a dataset's cursor, and all upstream of it, runs. A zeroed one is in its consumer's actor. */
typedef struct {
    bool apart;        /* in an actor of its own; only then does the rest count */
    int64_t lookahead; /* elements that it makes before they are asked for */
    bool starts_early; /* when it is opened, not when it is first asked */
    bool blocks;       /* so it runs on the file pool */
    int threads;       /* of a pool that it runs on; 0 for its consumer's */
    char *pool_name;
    const tr_tensor *pool; /* the handle of that pool, if it is a resource */
    int cap;               /* on each kernel's threads; 0 for its consumer's */
} tr_placement;

typedef struct {
    bool has_source;
    const char *function; /* the attribute that names it, or NULL */
    /* Optional. Checks the settings, and sets what is not as in the source, such as the cardinality. */
    tr_status *(*define)(tr_dataset *self);

    size_t cursor_size; /* of a struct that begins with a tr_cursor; 0 for a bare one */
    /* Optional. The cursor's `input` is open on the source by then. */
    void (*open)(tr_cursor *self);
    /* As tr_next. */
    tr_status *(*next)(tr_cursor *self, tr_tuple **out);
    /* Optional. Frees what the larger struct holds. */
    void (*close)(tr_cursor *self);
} tr_dataset_kind;

struct tr_dataset {
    tr_object object;
    const tr_dataset_kind *kind;
    const tr_node *node;
    const tr_object *plan; /* holds the node */
    tr_tuple *inputs;
    const tr_dataset *source; /* borrowed from the inputs */
    const tr_func *function;
    int state_count, captured_count, first_setting;

    int width; /* components in an element */
    const tr_dtype *types;
    const tr_shape *shapes;
    int64_t cardinality;
    int nesting;
    tr_placement placement;
    tr_placement whole; /* of any pipeline that includes it, as its options ask */
    const tr_dataset
        *configured; /* the nearest dataset upstream that has options; borrowed from the inputs */

    /* The kind's own. What all its cursors share and change is touched only on the node's device. */
    tr_object *state;
};

extern const tr_class tr_dataset_class;

/* Borrowed from a variant tensor of one element. */
tr_status *tr_dataset_in(const tr_tensor *tensor, const tr_dataset **out);
/* Of a call's node and inputs, in an executor. */
tr_status *tr_dataset_new(const tr_call *call, const tr_dataset_kind *kind, tr_dataset **out);
/* For a `define`, of an op that does the work of two. Puts a dataset of that kind, with the same node and
 * inputs, between this one and its source. It takes up `state`. */
tr_status *tr_interpose(tr_dataset *self, const tr_dataset_kind *kind);

/* A variant tensor with a dataset of these elements, which it takes. They have `width` of the
 * components of `model`, from `first` on. */
tr_status *tr_listed_dataset(const tr_dataset *model, int first, int width, tr_tuples *elements,
                             tr_tensor **out);
/* Those of a tensor that tr_listed_dataset has made. */
const tr_tuples *tr_listed_elements(const tr_tensor *listed);

/* An input among the settings; NULL if this version of the op lacks it. */
const tr_tensor *tr_setting_tensor(const tr_dataset *self, int setting);
/* One that has been checked; 0 if this version of the op lacks it. */
int64_t tr_setting(const tr_dataset *self, int setting);
/* Both pass for an absent one. */
tr_status *tr_check_scalar_setting(const tr_dataset *self, int setting, const char *name);
tr_status *tr_check_setting(const tr_dataset *self, int setting, const char *name, int64_t least);
/* Positive, or TR_AUTOTUNE. */
tr_status *tr_check_tunable(const tr_dataset *self, int setting, const char *name);

/* Of any two cardinalities. */
int64_t tr_count_sum(int64_t a, int64_t b);
/* Of two cardinalities that are counts; TR_UNCOUNTED if it overflows. */
int64_t tr_count_product(int64_t a, int64_t b);
/* The cardinality after so many epochs; a negative number of them is for ever. */
int64_t tr_repeated_count(int64_t cardinality, int64_t epochs);
/* A `define` for kinds that cannot tell their cardinality. */
tr_status *tr_define_uncounted(tr_dataset *self);

/* The `run` of dataset ops, whose `detail` is their kind. */
tr_status *tr_run_dataset(tr_call *call);

#define TR_ELEMENT_ATTRS "output_types: list(type) >= 1; output_shapes: list(shape) >= 1"
#define TR_METADATA_ATTR "metadata: string = ''"
#define TR_DATASET_ATTRS TR_ELEMENT_ATTRS "; " TR_METADATA_ATTR

/* Part of a dataset op's declaration. It is stateful so that no plan folds one that points into it. */
#define TR_DATASET_OUTPUT(kind)                                                                              \
    .outputs = "handle: variant",                                                                            \
    .flags =                                                                                                 \
        TR_OP_STATEFUL | TR_OP_OUTPUT_STAYS | TR_OP_STAYS_HOME | TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK, \
    .shape = tr_shape_of_scalars, .detail = &(kind)
#define TR_MAKES_DATASET(kind) TR_DATASET_OUTPUT(kind), .run = tr_run_dataset
