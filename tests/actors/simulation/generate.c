#include "base/memory.h"
#include "tests/actors/simulation/program.h"

#include <math.h>

enum {
    DEEPEST = 3,
    MOST_PASSED = 100,    /* the size of what enters or leaves a block, or a variable */
    MOST_READ = 1000000,  /* more than all of a trial's updates add up to */
    MOST_EXACT = 8000000, /* float32 holds every whole number up to here */
    LARGEST_NUMBER = 3,
};

typedef struct {
    program *made;
    uint64_t *dice;
    int budget;       /* statements to come */
    uint32_t kinds;   /* each program has only some, so that those meet often */
    bool spans_tasks; /* so functions must leave resources alone, which may be in another process */
} generator;

int roll(uint64_t *dice, int count) {
    *dice = *dice * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (int)(((*dice >> 32) ^ (*dice >> 47)) % (uint64_t)count);
}

void roll_numbers(uint64_t *dice, float *numbers, int count) {
    for (int i = 0; i < count; i++) numbers[i] = (float)(roll(dice, 2 * LARGEST_NUMBER + 1) - LARGEST_NUMBER);
}

static statement_kind pick_kind(generator *self, int depth, bool uses_resources) {
    for (;;) {
        const statement_kind kind = (statement_kind)roll(self->dice, KIND_COUNT);
        if ((kind > LIST && depth == DEEPEST) || ((kind == REF_UPDATE || kind == ALL_REDUCE) && depth))
            continue;
        if (kind >= READ && kind <= QUEUE && !uses_resources) continue;
        if (kind == BINARY || kind == PRODUCT || (self->kinds >> kind & 1)) return kind;
    }
}

static int pick_value(generator *self, const block *so_far, bool likely_last) {
    const int count = 2 + 2 * so_far->count;
    return likely_last && roll(self->dice, 4) ? count - 1 - roll(self->dice, 2) : roll(self->dice, count);
}

/* How large its values can be, given how large its operands are. Infinite if it must not have them. */
static double bound_of(const statement *each, double a, double b) {
    switch (each->kind) {
    case CONSTANT:
    case WRAP: return MODULUS;
    case UNARY: return each->variant == SQUARE ? a * a : a;
    case BINARY: return each->variant == MULTIPLY ? a * b : a + b;
    case BY_COLUMN: return a * LARGEST_NUMBER;
    case PRODUCT: return a * LARGEST_NUMBER * COLUMNS;
    case ALL_REDUCE: return a * DEVICES;
    case READ: return MOST_READ;
    case REF_UPDATE: return a <= MOST_PASSED ? MOST_READ : INFINITY;
    default: return a <= MOST_PASSED && b <= MOST_PASSED ? MOST_PASSED : INFINITY;
    }
}

static int variant_count(statement_kind kind) {
    if (kind == UNARY) return UNARY_COUNT;
    if (kind == BINARY || kind == BY_COLUMN) return BINARY_COUNT;
    return kind == PRODUCT ? PRODUCT_COUNT : 2;
}

static int block_count(statement_kind kind) {
    if (kind == CASE) return CHOICES;
    return kind == SWITCHES || kind == IF ? 2 : kind > LIST;
}

/* Makes it a step that the fusions look for after a product. */
static void continue_layer(generator *self, statement *each, int result) {
    static const struct {
        statement_kind kind;
        int variant;
    } steps[] = {{BY_COLUMN, MULTIPLY}, {BY_COLUMN, MULTIPLY}, {BY_COLUMN, BIAS}, {BY_COLUMN, ADD},
                 {BINARY, ADD},         {BINARY, ADD},         {UNARY, RELU},     {UNARY, RELU6}};
    const int step = roll(self->dice, TR_COUNT(steps));
    each->kind = steps[step].kind;
    each->variant = steps[step].variant;
    each->a = result;
    each->b = roll(self->dice, 2);
}

static const block *generate_block(generator *self, int depth, bool uses_resources) {
    block *made = tr_arena_array(&self->made->arena, 1, sizeof *made);
    double bounds[MOST_VALUES] = {MOST_PASSED, MOST_PASSED};
    const int room = MOST_STATEMENTS - 2, count = depth ? roll(self->dice, 6) : 1 + roll(self->dice, room);
    bool in_layer = false;
    for (; made->count < count && self->budget > 0; made->count++, self->budget--) {
        statement *each = &made->statements[made->count];
        each->kind = pick_kind(self, depth, uses_resources);
        each->variant = roll(self->dice, variant_count(each->kind));
        if (each->kind == PRODUCT && !uses_resources) each->variant %= BY_VARIABLE;
        each->a = pick_value(self, made, true);
        each->b = pick_value(self, made, false);
        in_layer = in_layer && roll(self->dice, 5);
        if (in_layer) continue_layer(self, each, 2 * made->count);
        /* Nor can the placer tell where a resource lives that a function has returned. */
        if (self->spans_tasks && each->kind >= WHILE && each->kind != CALL) each->variant = 0;
        in_layer = each->kind == PRODUCT || (in_layer && each->kind != UNARY);
        roll_numbers(self->dice, each->numbers, TR_COUNT(each->numbers));
        if (bound_of(each, bounds[each->a], bounds[each->b]) > MOST_EXACT) each->kind = WRAP;
        bounds[2 + 2 * made->count] = bounds[3 + 2 * made->count] =
            bound_of(each, bounds[each->a], bounds[each->b]);
        const bool keeps_resources = !self->spans_tasks || each->kind == SWITCHES || each->kind == FRAME;
        for (int i = 0; i < block_count(each->kind); i++)
            each->blocks[i] = generate_block(self, depth + 1, uses_resources && keeps_resources);
        self->made->has_effects |= each->kind >= UPDATE && each->kind <= ASSERTION;
    }
    made->results[0] = pick_value(self, made, true);
    made->results[1] = roll(self->dice, 3) ? pick_value(self, made, false) : 1;
    for (int i = 0; i < 2; i++) {
        if (bounds[made->results[i]] <= MOST_PASSED) continue;
        made->statements[made->count] = (statement){WRAP, .a = made->results[i]};
        made->results[i] = 2 + 2 * made->count++;
    }
    return made;
}

static program generate(uint64_t *dice, const char *const *devices, int budget, bool spans_tasks) {
    program made = {.devices = devices};
    generator self = {&made, dice, 2 + roll(dice, budget), .spans_tasks = spans_tasks};
    for (int kind = 0; kind < KIND_COUNT; kind++)
        self.kinds |= (uint32_t)(roll(dice, kind == ASSERTION ? 6 : 2) == 0) << kind;
    made.main = generate_block(&self, 0, true);
    return made;
}

program generate_program(uint64_t *dice) {
    static const char *const devices[DEVICES] = {"/cpu:0", "/cpu:1", "/cpu:2"};
    return generate(dice, devices, 40, false);
}

program generate_cluster_program(uint64_t *dice) {
    static const char *const layouts[][DEVICES] = {
        {"/job:worker/task:0/cpu:0", "/job:worker/task:0/cpu:1", "/job:worker/task:0/cpu:2"},
        {"/job:worker/task:0/cpu:0", "/job:worker/task:1/cpu:0", "/job:worker/task:1/cpu:1"},
        {"/job:worker/task:0/cpu:0", "/job:worker/task:1/cpu:0", "/job:troupe_session/cpu:0"},
        {"/job:worker/task:0/cpu:0", "/job:worker/task:1/cpu:0", "/job:worker/task:2/cpu:0"},
        {"/job:worker/task:2/cpu:1", "/job:worker/task:1/cpu:2", "/job:worker/task:0/cpu:0"},
    };
    const int layout = roll(dice, TR_COUNT(layouts));
    return generate(dice, layouts[layout], 16, layout > 0);
}
