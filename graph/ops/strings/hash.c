/* Hashing strings into buckets, and tensors into fingerprints. */
#include "graph/ops/strings/elements.h"
#include "graph/ops/strings/fingerprint.h"

#include <sodium/crypto_shorthash_siphash24.h>

/* The steps of MurmurHash64A. */
static const uint64_t MULTIPLIER = 0xC6A4A7935BD1E995;

static uint64_t fold(uint64_t value) {
    return value ^ value >> 47;
}

static uint64_t absorb(uint64_t hash, uint64_t word) {
    return (hash ^ fold(word * MULTIPLIER) * MULTIPLIER) * MULTIPLIER;
}

static uint64_t finish(uint64_t hash) {
    return fold(fold(hash) * MULTIPLIER);
}

uint64_t tr_fingerprint_pair(uint64_t first, uint64_t second) {
    return finish(absorb(first ^ MULTIPLIER, second));
}

uint64_t tr_murmur_hash(tr_bytes text) {
    const uint64_t seed = 0xDECAFCAFFE;
    uint64_t hash = seed ^ text.size * MULTIPLIER;
    while (text.size) {
        uint64_t word = 0;
        const size_t size = text.size < sizeof word ? text.size : sizeof word;
        memcpy(&word, text.data, size);
        hash = size == sizeof word ? absorb(hash, word) : (hash ^ word) * MULTIPLIER;
        text = tr_bytes_from(text, size);
    }
    return finish(hash);
}

typedef enum {
    MURMUR,
    FARM,
    SIP
} hash_kind;

typedef struct {
    hash_kind kind;
    uint64_t buckets;
    const int64_t *key;
} bucketing;

static tr_status *bucket_prepare(const tr_node *node, void *params) {
    const tr_attr *key = tr_attr_list(node, "key", TR_ATTR_INT);
    if (node->op->variant == SIP && key->count != 2)
        return tr_invalid("key must have 2 elements, but has %d", key->count);
    *(bucketing *)params =
        (bucketing){(hash_kind)node->op->variant, (uint64_t)tr_attr_int(node, "num_buckets"), key->ints};
    return NULL;
}

static tr_status *find_bucket(const void *context, tr_bytes text, void *element) {
    const bucketing *self = context;
    uint64_t hash = 0;
    switch (self->kind) {
    case MURMUR: hash = tr_murmur_hash(text); break;
    case FARM: hash = tr_fingerprint(text.data, text.size); break;
    case SIP:
        crypto_shorthash_siphash24((uint8_t *)&hash, (const uint8_t *)text.data, text.size,
                                   (const uint8_t *)self->key);
        break;
    }
    *(int64_t *)element = (int64_t)(hash % self->buckets);
    return NULL;
}

static tr_status *bucket_run(tr_call *call) {
    return tr_map_strings(call, find_bucket, call->params);
}

static tr_status *fingerprint_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank_at_least(shapes->in[0], 1, "data"));
    TR_TRY(tr_expect_rank(shapes->in[1], 0, "method"));
    shapes->out[0] = TR_SHAPE(tr_size_at(shapes->in[0], 0), sizeof(uint64_t));
    return NULL;
}

/* A row of several strings has the fingerprint of their fingerprints. */
static tr_status *fingerprint_run(tr_call *call) {
    const tr_tensor *data = call->in[0];
    const int64_t rows = data->shape.dims[0];
    uint64_t *out = call->out[0]->data;
    if (!tr_bytes_equal(tr_string_at(call->in[1], 0), tr_bytes_of("farmhash64")))
        return tr_invalid("the only method is 'farmhash64'");
    if (tr_kind_of(data->dtype) == TR_KIND_OBJECT) return tr_unsupported_type(data->dtype);
    if (data->dtype == TR_STRING) {
        tr_tensor *prints = call->out[0];
        if (data->count != rows) TR_TRY(tr_temporary(call, TR_UINT64, &data->shape, &prints));
        for (int64_t i = 0; i < data->count; i++)
            ((uint64_t *)prints->data)[i] =
                tr_fingerprint(tr_string_at(data, i).data, tr_string_at(data, i).size);
        if (data->count == rows) return NULL;
        data = prints;
    }
    const size_t size = rows ? tr_tensor_bytes(data) / (size_t)rows : 0;
    for (int64_t i = 0; i < rows; i++)
        out[i] = tr_fingerprint((const char *)data->data + (size_t)i * size, size);
    return NULL;
}

#define BUCKETS "num_buckets: int >= 1"
#define BUCKET_OP                                                                                            \
    .outputs = "output: int64", .params_size = sizeof(bucketing), .prepare = bucket_prepare,                 \
    .shape = tr_shape_of_first_input, .run = bucket_run

static const tr_op ops[] = {
    {.name = "Fingerprint",
     .inputs = "data: T; method: string",
     .outputs = "fingerprint: uint8",
     .attrs = "T: type",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = fingerprint_shape,
     .run = fingerprint_run},
    {.name = "StringToHashBucket",
     .inputs = "string_tensor: string",
     .attrs = BUCKETS,
     BUCKET_OP,
     .variant = MURMUR},
    {.name = "StringToHashBucketFast",
     .inputs = "input: string",
     .attrs = BUCKETS,
     BUCKET_OP,
     .variant = FARM},
    {.name = "StringToHashBucketStrong",
     .inputs = "input: string",
     .attrs = BUCKETS "; key: list(int)",
     BUCKET_OP,
     .variant = SIP},
};
TR_REGISTER_OPS(ops);
