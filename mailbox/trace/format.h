/* What a recorder's memory holds, which is also the format of a trace file: a head, then blocks.
 * Numbers are little-endian. docs/tracing.md describes it for other readers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define TR_TRACE_MAGIC "TroupeTr"
#define TR_TRACE_SUFFIX ".troupe-trace"
#define TR_RECORDER_NAME "troupe-recorder" /* of the memfd */

enum {
    TR_TRACE_VERSION = 2 /* it only adds to version 1, so one reader serves both */
};

typedef enum {
    TR_TRACE_OFF,
    TR_TRACE_RING,
    TR_TRACE_STEPS,
    TR_TRACE_VALUES,
} tr_trace_level;

typedef struct {
    char magic[8];
    uint32_t version, level;
    uint64_t size;          /* of the head and the blocks so far */
    uint64_t origin;        /* random: tells this recorder from all others */
    int64_t wall_offset_ns; /* added to a time, gives the time since 1970 */
    int64_t closed_ns;      /* 0 until it has ended in good order */
    uint32_t pid;
    uint32_t stopped_growing; /* at the cap, or on a full disk */
    /* Set in a copy that a worker has sent, which counts as closed then. */
    int64_t since_ns; /* older records are none of this trace's business */
    int64_t resident_bytes;
    char task[88], address[96];
} tr_trace_head;

typedef enum {
    TR_BLOCK_PADDING = 1,
    TR_BLOCK_RECORDS,
    TR_BLOCK_NAMES,
    TR_BLOCK_WAITS,
    TR_BLOCK_JOURNAL,
    TR_BLOCK_TALLIES,
    TR_BLOCK_PEAK,  /* a tr_peak, and `used` tr_holdings, largest first */
    TR_BLOCK_MODEL, /* a tr_model_cell */
} tr_block_kind;

typedef struct {
    uint32_t kind;
    uint32_t size;  /* with this header */
    uint64_t used;  /* records written, which go round; bytes of names or the journal; cells; tallies */
    uint32_t width; /* of a wait's cell */
    uint32_t reserved[11];
} tr_trace_block;

/* The number of a text. Those in the blocks of names count on from TR_FIRST_NAME; each is its size in four
 * bytes, then its bytes. A node's name goes on, after NULs, with its op, the places where its calls' names
 * end, the marked fields below and, from level `steps` on, its inputs as "KEY:OUTPUT". */
typedef uint32_t tr_name;

enum {
    TR_FIELD_MEMBER = '+', /* the name of a node that was fused, folded or merged into it */
    TR_FIELD_KEY = '=',    /* what its consumers call it, if not by its name */
    TR_OUTERMOST = '!',    /* after the key of a result that no call takes */
    TR_LATER_SOURCE = '|', /* in an input that a loop carries, before its source after the first iteration */
};

enum {
    TR_NO_NAME,
    /* The kinds of record that are not messages. */
    TR_KIND_TURN,  /* message `id` was handled, from `time_ns` on. For `bytes` ns the thread did not run */
    TR_KIND_NODE,  /* a node ran */
    TR_KIND_VALUE, /* a tr_value_record */
    TR_FIRST_NAME,
    /* More of them, past all names. */
    TR_KIND_STEP = 1 << 30, /* `step` begins. `node` is its label, if it has one, and `from` its goals */
    TR_KIND_FAILURE,        /* `step` has failed with the code that `node` names */
    /* Each of these is a tr_value_record. */
    TR_KIND_VARIANT, /* of which nothing more is known */
    TR_KIND_HANDLE,  /* `hash` tells its resource from others, and `resource` names it */
    TR_KIND_STATE,   /* a variable, by its handle's `hash`, as the effect `id` has left it */
};

static inline bool tr_is_message_kind(tr_name kind) {
    return kind >= TR_FIRST_NAME && kind < TR_KIND_STEP;
}

typedef struct {
    uint64_t id;
    uint64_t parent; /* the message that the sender was handling, maybe in another process; or 0 */
    uint64_t step;
    int64_t time_ns;
    uint64_t bytes;
    int64_t duration_ns;
    tr_name node, from;
    union {
        tr_name to;
        uint32_t iteration; /* of a node, from 1; 0 outside loops */
    };
    tr_name kind;
} tr_record;

/* One output of the node whose record has the same `id`. */
typedef struct {
    uint64_t id, hash;
    int64_t count;
    double least, most; /* of the finite elements; `least` is the greater if there is none */
    uint32_t nans, infinities;
    union {
        tr_name first_nan; /* its place, as "[1,0]" */
        tr_name resource;
    };
    tr_name first_infinity;
    uint32_t output;
    tr_name kind;
} tr_value_record;

/* Records from the middle of a long loop, which were left out. */
typedef struct {
    uint64_t step;
    tr_name node; /* whose runs they were, or TR_NO_NAME for messages */
    uint32_t unused;
    int64_t count, busy_ns, first_ns, last_ns;
    uint64_t reserved[2];
} tr_tally;

/* The process's memory, in bytes. */
typedef struct {
    int64_t first_resident, first_shared; /* when the trace began. Shared pages are code and mapped files */
    int64_t most_resident, shared;        /* after any node or turn */
    int64_t most_ever;                    /* as the system has seen it */
    /* The moment when most was needed, which is all but what is shared or idle. */
    int64_t time_ns;
    uint64_t step;
    int64_t needed;
    int64_t large; /* in the blocks that have holders */
    tr_name owner; /* the node or actor that had just run */
    tr_name stage; /* of a pipeline: the one that had `taken` most elements since it gave one */
    int64_t taken;
    uint64_t reserved[5];
} tr_peak;

typedef enum {
    TR_HELD_BY_PROGRAM,
    TR_HELD_BY_MAKER, /* a node or an actor */
    TR_HELD_BY_VARIABLE,
    TR_HELD_AS_SCRATCH,
    TR_HELD_IN_SMALL_BLOCKS, /* so much did they grow while that node or actor ran */
    TR_HELD_AS_WEIGHT,       /* a variable's packed form */
} tr_holder_kind;

typedef struct {
    uint32_t kind;
    tr_name name;
    uint64_t step; /* that took the oldest block */
    int64_t bytes, count;
} tr_holding;

typedef struct {
    tr_name name;
    uint32_t replicas; /* 0 once the model is closed */
    uint32_t ready, restarts;
    uint32_t reserved[12];
} tr_model_cell;

typedef enum {
    TR_WAIT_STEP = 1, /* for `node`, its first fetch. `other` lists its uses of queues, between NULs */
    TR_WAIT_TENSOR,   /* for the output of `node`, from device `other` */
    TR_WAIT_REQUEST,  /* `node` waits for actor `other` */
    TR_WAIT_LOOP,     /* loop `node` is in iteration `count` */
    TR_WAIT_FEED,     /* for `node` to be fed */
    TR_WAIT_KERNEL,   /* `node` is running */
    TR_WAIT_QUEUE,    /* `node` waits as the text says. `other` is its use of a queue */
    TR_WAIT_PEER,     /* for task `other`, whose address is `node` */
    TR_WAIT_LOST,     /* the same, but the task is lost, as the text says */
    TR_WAIT_STAGE,    /* stage `node` of iterator `other` has taken `count` elements since it gave one */
    TR_WAIT_KINDS,
} tr_wait_kind;

/* A stage may work ahead of any step. It holds up those that wait for its iterator. */
#define TR_ANY_STEP UINT64_MAX

/* A use of a queue is one of these, then the queue's name. */
enum {
    TR_GIVES = '+',
    TR_TAKES = '-'
};

/* In a cell that is wider than this, a text follows. */
typedef struct {
    uint64_t step; /* 0 while nothing waits */
    int64_t since_ns;
    int64_t failed_ns; /* 0, unless this is a copy that was kept when the step failed */
    int64_t count;
    uint64_t cause; /* the message that led to it */
    uint32_t kind;
    tr_name actor, node, other;
    uint64_t reserved;
} tr_wait_cell;

enum {
    TR_WAIT_TEXT_SIZE = 192
};

typedef enum {
    /* An actor takes up a message. Its key follows: the sender's and the receiver's names without their
     * numbers, the message's kind and its node, each ended by a NUL, and then "STEP:DETAIL". */
    TR_ENTRY_RECEIPT = 1,
    TR_ENTRY_ANSWER, /* a troupe.Answer follows, which that turn got from outside */
    TR_ENTRY_INPUT,  /* a troupe.Input follows */
    TR_ENTRY_END,    /* a loop has gone on for too long, and no more is written */
} tr_entry_kind;

/* The journal's blocks, joined, are a series of these, each with `size` more bytes. */
typedef struct {
    uint32_t kind, size;
    int64_t time_ns;
    uint64_t receiver, sender, sequence; /* the last two add up to the message's id */
} tr_journal_entry;

_Static_assert(sizeof(tr_trace_head) == 256 && sizeof(tr_trace_block) == 64 && sizeof(tr_record) == 64 &&
                   sizeof(tr_value_record) == 64 && sizeof(tr_wait_cell) == 64 && sizeof(tr_tally) == 64 &&
                   sizeof(tr_model_cell) == 64 && sizeof(tr_peak) == 128 && sizeof(tr_holding) == 32 &&
                   sizeof(tr_journal_entry) == 40,
               "the format is fixed");
