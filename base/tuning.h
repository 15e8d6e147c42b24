/* The constants that trade speed against memory or CPU time, each with its reason. None changes a result,
 * and none is a limit that users meet: those are in limits.h. */
#pragma once

#include <stdint.h>

/* ---- Memory ---- */

/* From this size on a block is a mapping, so freeing it returns it to the system. glibc starts here too. */
#define TR_MAPPED_BYTES (128 << 10)
#define TR_HUGE_PAGE_BYTES (2 << 20)
/* The budget: live and idle blocks together may pass the recent peak of the live ones by so much. A step
 * needs some slack, as its blocks of different sizes are not all live at once. */
#define TR_BUDGET_SLACK_BYTES (64 << 20)
/* A block that is idle for one whole period goes back to the system. */
#define TR_IDLE_SECONDS 2
/* So little is not worth the thread that would give it back. */
#define TR_IDLE_FLOOR_BYTES (4 << 20)
/* Small blocks pass between threads in lists of so much, which spreads the cost of the lock. */
#define TR_BLOCK_LIST_BYTES (32 << 10)
/* What a thread keeps for itself of blocks between small and mapped: about one core's L2 cache. */
#define TR_THREAD_CACHE_BYTES (1 << 20)

/* A worker that cannot get at the replicas' shared weights for so long keeps that weight to itself. */
#define TR_INTERNING_PATIENCE_MS 3000

/* ---- Threads ---- */

/* Before an idle thread sleeps: a few times what a wake-up costs. */
#define TR_SPIN_NS 50000
/* Outlasts an interrupt of the thread that has the session. Yielding to another client costs far more. */
#define TR_CALLER_PATIENCE_NS 30000
/* Then an actor goes to the back of the line. */
#define TR_TURN_MESSAGES 64
/* A pool's thread follows one actor's messages for so many turns while other actors wait. */
#define TR_FAIR_TURNS 16
/* Turns that a caller still gives others once it has its answer. */
#define TR_PARTING_TURNS 8
/* Reads that overlap keep a disk busy; more only queue there. */
#define TR_FILE_THREADS 4

/* ---- Parallel loops ---- */

/* Less would be lost in claiming a piece and moving its data to another core. */
#define TR_PIECE_CYCLES 8000
/* Enough to even out threads that start late. */
#define TR_PIECES_A_THREAD 8
/* A helper that is woken for less work than this spends more on waking and waiting than it takes over. */
#define TR_WAKE_CYCLES 400000
/* Loops that follow each other this closely count as one stretch of work. */
#define TR_BUSY_GAP_NS 300000

/* ---- Executors ---- */

/* A turn ends after about so many instructions, so that an abort is heard. */
#define TR_TURN_INSTRUCTIONS 8192
/* Long kernels that run side by side. */
#define TR_MOST_BRANCHES 16
/* Of one part of a plan: enough for every connection of a busy server. */
#define TR_MOST_IDLE_EXECUTORS 2048
/* Threads that each have a step of a plan to themselves; finding one is a walk through them. */
#define TR_MOST_REGULAR_STEPS 128

/* ---- Links ---- */

/* A packet up to this size goes whole, and may overtake the pieces of others. */
#define TR_SMALL_PACKET_BYTES (32 << 10)
/* A smaller tensor travels with its envelope, which is cheaper than a region of shared memory. */
#define TR_LEAST_SHARED_BYTES (32 << 10)
/* A collective's chunks: large beside the cost of a message, and small enough to overlap with each other. */
#define TR_COLLECTIVE_CHUNK_BYTES (2 << 20)

/* ---- Restarting workers ---- */

/* A replica that fails again and again waits twice as long each time, between these two. */
#define TR_FIRST_BACK_OFF_NS 50000000
#define TR_LONGEST_BACK_OFF_NS INT64_C(2000000000)
/* One that has been ready for so long is restarted at once. */
#define TR_STEADY_NS 1000000000
/* ---- Products and convolutions ---- */

/* At most, so that they are still cached for the next block of columns. */
#define TR_PRODUCT_TASK_ROWS 512
/* A shorter task would be lost in moving its operands to another core. */
#define TR_PRODUCT_TASK_CYCLES 12000
/* Each cut of a product reads an operand once more, so there are fewer than a plain loop has pieces. */
#define TR_PRODUCT_TASKS_A_THREAD 4
/* Fewer rows take hardly longer to multiply than the right operand does to pack. */
#define TR_ROWS_A_PACKING 64
/* A result of so few elements has too few tasks, so a long depth is cut into slices that are summed later.
 * Changing either changes how sums are rounded. */
#define TR_SLICED_RESULT 20000
#define TR_MOST_SLICES 32
/* Weights that one thread takes of a single row's product. Fewer are read sooner than another core hears of
 * them, and more would not fit a core's own caches. */
#define TR_LEAST_ROW_SHARE (48 << 10)
#define TR_MOST_ROW_SHARE (256 << 10)
/* Of a block of queries: they stay in a core's own caches, beside the keys or values that pass through. */
#define TR_ATTENTION_SCORES (48 << 10)
/* A thread's share of an image up to this size stays in its cache from one layer to the next. */
#define TR_CACHED_IMAGE_BYTES (128 << 10)
/* Of the filters and rows of layers that run row by row, which all must stay in that cache. */
#define TR_MOST_STREAMED_BYTES (512 << 10)

/* ---- Weights ---- */

/* A packed variable that has been read or updated keeps its plain form for so many uses of a packed one. So a
 * table that each step also gathers from is unpacked once, and a save costs memory only for a while. */
#define TR_PLAIN_WEIGHT_USES 16
/* A lower precision is given only to so many weights or more, with so many rows and columns. */
#define TR_FEWEST_NARROWED_WEIGHTS 32768
#define TR_SHORTEST_NARROWED_SIDE 64

/* ---- Tokenizers ---- */

/* A block of rows has buffers of its own, which less work than this would not pay for. */
#define TR_TOKEN_BLOCK_CYCLES 100000
/* Rows differ in length, and several blocks for each thread even that out. */
#define TR_TOKEN_BLOCKS_A_THREAD 8
/* ---- Serving ---- */

/* Decoding or encoding more would take the server's loop a good part of a millisecond, so another thread
 * does. */
#define TR_INLINE_JSON_BYTES (64 << 10)
#define TR_INLINE_PROTOBUF_BYTES (1 << 20)
#define TR_INLINE_COMPRESSED_BYTES (1 << 10)
/* Of one version, at once. Steps that wait for workers or queues take no core, so there are more than cores.
 */
#define TR_SERVED_STEPS_A_CORE 2
#define TR_FEWEST_SERVED_STEPS 8
#define TR_MOST_SERVED_STEPS 128

/* ---- Batching: the defaults ---- */

/* TensorFlow Serving's. */
#define TR_BATCH_ROWS 1000
/* Long enough for clients on one network to send their next requests, once they have their answers. */
#define TR_BATCH_TIMEOUT_NS 1000000
/* A batch starts beside another only if it is full, or has waited this long and twice the last one's time. */
#define TR_BATCH_PATIENCE_NS 10000000
#define TR_BATCHES_AT_ONCE 8
/* ---- Splitting a model ---- */

/* How far a stage may pass its share, for the sake of a cheaper cut. */
#define TR_STAGE_SLACK 1.1
/* Weights of this size are not sent in each step. With `--split layers` they are cut. */
#define TR_HEAVY_WEIGHT_BYTES 4096
/* Below this, a weight or a loop that is more than a worker's share is not worth the crossings. */
#define TR_LARGE_WEIGHT_BYTES (1 << 20)
/* A weight that cannot be cut is copied to every worker, up to this size. */
#define TR_MOST_COPIED_WEIGHT_BYTES (8 << 20)
/* Pieces are multiples of this where they can be: the usual size of a head of attention. */
#define TR_SHARD_UNIT 64
/* What one op reads of a checkpoint that goes to workers. The session's process holds about two such. */
#define TR_RESTORED_BYTES_AT_ONCE (16 << 20)
