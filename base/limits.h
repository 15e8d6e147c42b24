/* Every limit of size and nesting. docs/limits.md tells users about them. */
#pragma once

#include <stdint.h>

enum {
    TR_MAX_RANK = 16,
    TR_MAX_PROTO_DEPTH = 100,           /* nested messages, binary or text */
    TR_MAX_NODE_PORTS = 1 << 20,        /* inputs, or outputs, of one node */
    TR_MAX_ATTRS = 1024,                /* of one node or function */
    TR_MAX_CALL_DEPTH = 10000,          /* function calls in progress, one inside the other */
    TR_MAX_LOOP_NESTING = 100,          /* loops, one inside the other */
    TR_MAX_VARIANT_NESTING = 100,       /* tensor lists and optionals, one inside the other */
    TR_MAX_DATASET_NESTING = 1000,      /* datasets, one over or inside the other */
    TR_MAX_INTERLEAVED = 1 << 16,       /* the cycle length of an interleave */
    TR_MAX_INLINED_NODES = 1 << 21,     /* past this, calls stay calls */
    TR_MAX_INLINED_DEPTH = 200,         /* and past this, as names grow with the depth */
    TR_MAX_TEXT_WORD_BYTES = 512,       /* of a name or a number in a text proto */
    TR_MAX_EAGER_KEY_BYTES = 1 << 14,   /* a longer one holds a tensor, and its op is not kept */
    TR_MAX_PREPARED_OPS = 1024,         /* a context's; the least recently used goes first */
    TR_MAX_CACHED_PLANS = 256,          /* a session's; the least recently used goes first */
    TR_MAX_OBSERVED_NODES = 1 << 20,    /* runs of nodes in a step's statistics, for each device */
    TR_MAX_DEVICES = 1024,              /* in one process */
    TR_MAX_THREADS = 1024,              /* in one pool */
    TR_MAX_SAVED_SLICES = 1 << 14,      /* parts of one tensor in a checkpoint */
    TR_MAX_IMAGE_BYTES = 1 << 29,       /* of one decoded image file */
    TR_MAX_JPEG_SCANS = 500,            /* in one progressive file */
    TR_MAX_EMPTY_ELEMENTS = 1 << 20,    /* enqueued at once: each takes memory, but their batch none */
    TR_MAX_FFT_LENGTH = 1 << 27,        /* along one axis */
    TR_MAX_SLICE_ENTRIES = 31,          /* of a StridedSlice, whose masks have a bit for each */
    TR_MAX_LIST_ELEMENTS = INT32_MAX,   /* of a tensor list, tensor array or stack */
    TR_MAX_QUEUED_ELEMENTS = INT32_MAX, /* also the capacity of a queue that states none */
    TR_MAX_NGRAM_TOKENS = INT32_MAX,    /* in all the n-grams that one op makes */
    TR_MAX_UNIQUE_ITEMS = INT32_MAX,    /* that one Unique compares */
    TR_MAX_PARALLEL_CALLS = 256,        /* of one dataset's function; more are not started */
    TR_MAX_INFERRED_CALL_DEPTH = 64, /* past these two, the shapes that calls give stay unknown until a run */
    TR_MAX_INFERRED_CALL_NODES = 1 << 19,
    TR_MAX_INFERRED_OUTPUTS = 1 << 12,    /* of a node; this keeps inference linear in the graph's size */
    TR_MAX_SOCKETS = 16384,               /* of one ZeroMQ context */
    TR_MAX_OUTLINE_BYTES = 1 << 30,       /* of the command's list of a model's nodes, with calls unfolded */
    TR_MAX_PRINTED_EMPTY_LISTS = 1 << 24, /* in the JSON of a tensor without elements */
    /* Unpacking a message may take this much memory, and so much more for each of its bytes. */
    TR_MAX_UNPACKED_BYTES = 64 << 20,
    TR_MAX_UNPACKED_PER_BYTE = 48,
    /* The same for a checkpoint's index. Snappy copies at most 64 bytes for 3, and keys that share a prefix
     * are a few times their stored size. */
    TR_MAX_INDEX_BYTES = 64 << 20,
    TR_MAX_INDEX_PER_BYTE = 64,
    TR_MAX_TRACE_BYTES = 1 << 30,        /* of one process's file; then only the latest records are kept */
    TR_MAX_COLLECTED_BYTES = 1 << 26,    /* of records that a worker holds for traced sessions */
    TR_MAX_TRACE_NAME_BYTES = 1 << 25,   /* of all the names in one recorder */
    TR_MAX_KEPT_WAITS = 4096,            /* of failed steps, in one recorder; the oldest go first */
    TR_MAX_KEPT_WAITS_OF_STEP = 64,      /* of each kind */
    TR_MAX_TRACE_BLOCK_BYTES = 64 << 20, /* of a block that is read from a file */
    TR_MAX_PAGE_RECORDS = 250000,        /* in an exported page, which has the latest */
    TR_MAX_TASKS = 4096,                 /* in one cluster */
    TR_MAX_LOCAL_WORKERS = 256,          /* that one session starts */
    TR_MAX_CLUSTER_DEVICES = 1 << 16,
    TR_MAX_CUT_EDGES = 1 << 22,         /* into one device, in one plan */
    TR_MAX_SILENCE_MS = 5000,           /* of a peer, before it counts as lost */
    TR_MAX_LINK_FRAMES = 8,             /* of one message; no sound one has so many */
    TR_MAX_LINK_FRAME_BYTES = 30 << 20, /* from 32 MiB on, glibc would map fresh pages for each */
    TR_MAX_ENCRYPTED_FRAME_BYTES = 1 << 20,
    TR_MIN_KEY_BYTES = 32,
    TR_MAX_KEY_BYTES = 1 << 16,
    TR_MIN_HEADROOM_BYTES = 16 << 20, /* that inputs must leave for bookkeeping */
};

#define TR_MAX_PROTO_BYTES ((int64_t)INT32_MAX)
#define TR_MAX_STRING_BYTES ((size_t)INT32_MAX) /* of a string that an op builds */
/* A tensor must also fit in the machine's memory. */
#define TR_MAX_TENSOR_BYTES (INT64_C(1) << 40)
#define TR_MAX_MATRIX_ELEMENTS (1 << 28) /* of one that is solved or decomposed: LAPACK counts in 32 bits */
/* Of one step's records, in one process, that only repeat what it has done: its first and its latest. */
#define TR_MAX_TRACED_LOOP_BYTES (8 << 20)
#define TR_MAX_JOURNALED_LOOP_BYTES (2 << 20) /* of such a step's receipts, once it loses records */
#define TR_MAX_SHARED_REGIONS 128 /* that a process sends tensors in; each takes a file descriptor */
#define TR_MAX_IDLE_SHARED_BYTES (256 << 20)
#define TR_MAX_REPLICA_WAIT_MS 30000 /* of a step, while no replica is ready */
#define TR_MAX_CRASHES_OF_STEP 2     /* replicas that may die under one step */
#define TR_MAX_TRIES_OF_STEP 16
#define TR_MAX_COMPUTATION_VALUES 1024 /* of the function that an XLA reduction, scatter or sort applies */
#define TR_MAX_WINDOW_OVERHANG 65536   /* by which a window of XLA's may exceed twice its axis */
#define TR_MAX_MODULE_NESTING 200      /* regions and calls of a StableHLO module, one inside the other */
#define TR_MAX_JSON_DEPTH 100          /* of a value that is passed over */
#define TR_MAX_WAITING_ROWS 65536      /* in a batcher, unless it is given another limit */

/* Of troupe serve. Flags change the first three. */
#define TR_MAX_REQUEST_BYTES (256 << 20)    /* of one body */
#define TR_MAX_HELD_REQUEST_BYTES (1 << 30) /* of all bodies, their tensors and unread answers */
#define TR_MAX_SERVED_REQUESTS 4096         /* running, or waiting to */
#define TR_MAX_BRIEF_REQUEST_BYTES 4096     /* of a body that runs no step */
#define TR_MAX_KEPT_HEADER_BYTES 8192       /* of a path, or a header that we read */
#define TR_MAX_FAILURE_BYTES 2048           /* of a message that a client gets */
#define TR_MAX_TOKEN_BYTES 4096
#define TR_MAX_HTTP_CONNECTIONS 4096
#define TR_MAX_GRPC_CALLS 1024   /* at once on one connection */
#define TR_MAX_IDLE_SECONDS 60   /* of a connection */
#define TR_MAX_STALLED_SECONDS 5 /* the same, while others lack memory or a connection */
#define TR_MAX_SERVED_MODELS 4096
#define TR_MAX_CONFIG_BYTES (16 << 20)
#define TR_MAX_WARMUP_REQUESTS 1000
