/* Feeds every op in the registry hostile attributes and inputs. It must give a status or sound outputs: no
 * crash, overrun, leak or endless loop, and nothing that contradicts its shape rule.
 *
 * A trial is made from genes. One that succeeds, or fails with new words, is kept and mutated further, which
 * leads past an op's checks to its kernel. For a longer search: graph.ops.hostile TRIALS [OP...] */
#include "graph/ops/kernel.h"
#include "graph/ops/variables/variable.h"
#include "tests/support/check.h"
#include "tests/support/dataset_probe.h"
#include "tests/support/hostile_values.h"

#include <ctype.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    USUAL_TRIALS = 300, /* for each op, once one has succeeded */
    PATIENCE = 8,       /* times as many, to find that one */
    MOST_GENES = 48,    /* ports past this share them */
    MOST_KEPT = 32,
    MOST_OUTCOMES = 64,
    POOL_SIZE = 512,
    SECONDS_AN_OP = 60,
    MOST_MEGABYTES = 512,
};

#define DEVICE "/job:localhost/replica:0/task:0/device:CPU:0"
#define SANITIZER_OPTIONS "allocator_may_return_null=1:max_allocation_size_mb=64:abort_on_error=1"

/* The theme's gene, then those of the attributes and of the inputs. */
typedef struct {
    gene genes[MOST_GENES];
    int used;
    uint64_t blamed; /* bit i: the trial's failure names what gene i made */
} genome;

/* It stands for a plan, so a dataset that points to its node keeps it. */
typedef struct {
    tr_object object;
    tr_arena arena;
    theme shared;
    tr_node node;
    tr_tensor **in, **out;
    uint64_t dice; /* for choices that are not inherited */
} trial;

static void clear_trial(tr_object *object) {
    tr_arena_free(&((trial *)object)->arena);
}

static const tr_class trial_class = {"trial", sizeof(trial), clear_trial};

typedef struct {
    const char *maker;
    tr_tensor *tensor;
} pooled;

/* What outlives a trial, so that one op meets the queues, tables and lists that others made. */
static struct {
    tr_resources resources;
    pooled pool[POOL_SIZE];
    const trial *current;
    int faults, trials;
    char **only;
} world = {.trials = USUAL_TRIALS};

/* NOLINTBEGIN(bugprone-reserved-identifier): the sanitizers look for these names. */
const char *__asan_default_options(void) {
    return SANITIZER_OPTIONS ":allow_user_segv_handler=0";
}

const char *__tsan_default_options(void) {
    return SANITIZER_OPTIONS;
}

const char *__ubsan_default_options(void) {
    return "abort_on_error=1";
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* NOLINTBEGIN(bugprone-signal-handler): the test has failed by then, and this only helps to say where. */
static void report(const char *fault) {
    const trial *self = world.current;
    world.faults++;
    if (!self) return;
    tr_text text = {0};
    for (int i = 0; i < self->node.input_count; i++)
        if (self->in && self->in[i]) describe_hostile(&text, self->in[i]);
    for (int i = 0; i < self->node.attrs.count; i++) describe_attr(&text, &self->node.attrs.items[i]);
    fprintf(stderr, "%s %s:%s\n", self->node.op_name, fault, tr_text_string(&text));
    tr_text_free(&text);
}
/* NOLINTEND(bugprone-signal-handler) */

static void report_death(int signal_number) {
    report(signal_number == SIGALRM ? "does not end" : "crashes");
    _exit(EXIT_FAILURE);
}

static gene next_gene(genome *from) {
    return from->genes[from->used++ % MOST_GENES];
}

static bool counts_ports(const tr_signature *signature, const char *name) {
    const tr_arg_defs sides[] = {signature->inputs, signature->outputs};
    for (int side = 0; side < 2; side++)
        for (int i = 0; i < sides[side].count; i++)
            if (sides[side].items[i].number_attr && tr_streq(sides[side].items[i].number_attr, name))
                return true;
    return false;
}

static tr_status *make_node(trial *self, const tr_signature *signature, genome *from) {
    tr_attr *attrs = tr_arena_array(&self->arena, (size_t)signature->attr_count + 1, sizeof *attrs);
    for (int i = 0; i < signature->attr_count; i++) {
        const tr_attr_def *def = &signature->attrs[i];
        attrs[i] =
            make_attr(next_gene(from), &self->shared, def, counts_ports(signature, def->name), &self->arena);
    }
    tr_node *node = &self->node;
    *node = (tr_node){.name = signature->name,
                      .op_name = signature->name,
                      .op = signature->op,
                      .device = "",
                      .attrs = {attrs, signature->attr_count},
                      .signature = signature,
                      .placed = DEVICE};
    TR_TRY(
        tr_arg_types(signature->inputs, node->attrs, &self->arena, &node->input_types, &node->input_count));
    TR_TRY(tr_arg_types(signature->outputs, node->attrs, &self->arena, &node->output_types,
                        &node->output_count));
    return tr_node_check_constraints(node);
}

static tr_tensor *make_variable(const trial *self, gene from, tr_dtype dtype) {
    tr_variable *variable = tr_object_new(&tr_variable_class);
    theme uniform = self->shared;
    uniform.is_uniform = true;
    variable->value = make_tensor(from, &uniform, dtype);
    return tr_handle_owning(DEVICE, variable);
}

/* The type that a variable among the node's inputs is likely to have. */
static tr_dtype element_type(const tr_node *node) {
    const tr_dtype named = tr_attr_type(node, "dtype") ? tr_attr_type(node, "dtype") : TR_FLOAT;
    const tr_attr *type = tr_attrs_find(node->attrs, "T");
    return type && !type->is_list && !tr_attr_type(node, "dtype") ? type->types[0] : named;
}

/* Ops that share a word, such as Queue or Table, are likely to work on the same objects. */
static bool share_a_word(const char *a, const char *b) {
    enum {
        WORD = 5
    };
    for (; strlen(a) >= WORD; a++)
        if (*a >= 'A' && *a <= 'Z' && memmem(b, strlen(b), a, WORD)) return true;
    return false;
}

/* NULL if the pool has none. */
static tr_tensor *find_object(const char *user, gene from, tr_dtype dtype) {
    const int first = draw_below(&from.seed, POOL_SIZE);
    for (int i = 0; i < POOL_SIZE; i++) {
        const pooled *entry = &world.pool[(first + i) % POOL_SIZE];
        if (entry->tensor && entry->tensor->dtype == dtype &&
            (from.twist || share_a_word(entry->maker, user)))
            return tr_tensor_retain(entry->tensor);
    }
    return NULL;
}

static tr_tensor *make_input(const trial *self, gene from, tr_dtype declared) {
    const tr_dtype dtype = tr_dtype_is_ref(declared) ? TR_RESOURCE : declared;
    if (tr_kind_of(dtype) != TR_KIND_OBJECT || from.twist % 4 == 1)
        return make_tensor(from, &self->shared, dtype);
    tr_tensor *found = from.twist % 4 == 3 ? NULL : find_object(self->node.op_name, from, dtype);
    if (found) return found;
    if (dtype == TR_VARIANT) return make_tensor(from, &self->shared, dtype);
    return make_variable(self, from, declared == dtype ? element_type(&self->node) : tr_dtype_base(declared));
}

/* Goes through the stages here, whatever their sites. A call that would wait is withdrawn. */
static tr_status *run_stages(trial *self, const tr_kernel *kernel) {
    tr_call call = {.node = &self->node,
                    .params = kernel->params,
                    .input_count = self->node.input_count,
                    .output_count = self->node.output_count,
                    .in = self->in,
                    .out = self->out,
                    .spare = (uint32_t)draw(&self->dice),
                    .resources = &world.resources,
                    .next = kernel->start};
    tr_status *status = NULL;
    while (call.next && !call.wait && !status) {
        tr_stage_fn *stage = call.next;
        call.next = NULL;
        status =
            call.next_site == TR_ON_ITERATOR ? tr_error(TR_CANCELLED, "it needs an actor") : stage(&call);
    }
    if (call.wait) {
        tr_text words = {0};
        call.wait->describe(&call, &words);
        tr_text_free(&words);
        call.wait->withdraw(&call);
        status = tr_status_first(status, tr_error(TR_CANCELLED, "it would wait"));
    }
    world.resources.finished = NULL;
    status = tr_status_first(status, call.outcome);
    tr_call_clear(&call);
    return status;
}

/* Applies the shape rule to what might be known of the inputs before a run. */
static tr_status *infer_partly(trial *self, const tr_kernel *kernel, tr_shape *out) {
    const tr_node *node = &self->node;
    const size_t count = (size_t)node->input_count + 1;
    tr_shape *partial = tr_arena_array(&self->arena, 2 * count, sizeof *partial);
    const tr_shape **in = tr_arena_array(&self->arena, 2 * count, sizeof(tr_shape *)), **hints = in + count;
    const tr_tensor **values = tr_arena_array(&self->arena, count, sizeof(tr_tensor *));
    for (int i = 0; i < node->input_count; i++) {
        const tr_tensor *input = self->in[i];
        const int known = tr_kind_of(input->dtype) == TR_KIND_OBJECT ? 0 : draw_below(&self->dice, 4);
        partial[i] = known ? input->shape
                           : blur_shape(&self->dice, &input->shape, node->op->flags & TR_OP_TAKES_ANY_RANK);
        in[i] = &partial[i];
        if (known > 1) values[i] = input;
        if (known != 1 || input->shape.rank != 1 || input->dtype != TR_INT32) continue;
        tr_shape *hint = &partial[count + (size_t)i];
        tr_status *no_shape = tr_tensor_as_shape(input, hint);
        if (!no_shape) *hint = blur_shape(&self->dice, hint, false);
        hints[i] = no_shape ? NULL : hint;
        tr_status_free(no_shape);
    }
    for (int i = 0; i < node->output_count; i++) out[i] = TR_ANY_SHAPE;
    return node->op->shape(
        &(tr_shapes){node, kernel->params, node->input_count, node->output_count, in, values, hints, out});
}

/* What comes from state or objects may differ from what attributes promise of it. */
static bool follows_from_inputs(const trial *self) {
    const tr_op *op = self->node.op;
    for (int i = 0; i < self->node.input_count; i++)
        if (tr_kind_of(self->in[i]->dtype) == TR_KIND_OBJECT) return false;
    return !tr_op_is_stateful(op) && !op->flow && !(op->flags & TR_OP_IS_IDENTITY);
}

static void check_outputs(const trial *self, const tr_shape *inferred) {
    for (int i = 0; i < self->node.output_count; i++) {
        const tr_dtype dtype = self->node.output_types[i];
        if (!self->out[i])
            report("leaves an output unset");
        else if (self->out[i]->dtype != (tr_dtype_is_ref(dtype) ? TR_RESOURCE : dtype))
            report("gives an output of the wrong type");
        else if (inferred && follows_from_inputs(self) &&
                 !tr_shape_compatible(&inferred[i], &self->out[i]->shape))
            report("contradicts its shape rule");
    }
}

static bool makes_objects(const tr_signature *signature) {
    const tr_arg_defs outputs = signature->outputs;
    return outputs.count && (tr_kind_of(outputs.items[0].type) == TR_KIND_OBJECT || outputs.items[0].is_ref);
}

/* Each op has a few places in the pool. */
static void share_object(trial *self) {
    if (!makes_objects(self->node.signature) || !self->node.output_count) return;
    const tr_tensor *output = self->out[0];
    if (!output || output->count == 0 || !tr_object_at(output, 0)) return;
    if (self->node.input_count && output == self->in[0]) return;
    const uint64_t place =
        tr_hash(tr_bytes_of(self->node.op_name)) + 37 * (uint64_t)draw_below(&self->dice, 4);
    pooled *entry = &world.pool[place % POOL_SIZE];
    tr_tensor_release(entry->tensor);
    *entry = (pooled){self->node.op_name, tr_tensor_retain(output)};
}

static tr_status *try_kernel(trial *self, genome *from) {
    const tr_node *node = &self->node;
    self->in = tr_arena_array(&self->arena, (size_t)node->input_count + 1, sizeof(tr_tensor *));
    self->out = tr_arena_array(&self->arena, (size_t)node->output_count + 1, sizeof(tr_tensor *));
    tr_kernel kernel;
    TR_TRY(tr_kernel_prepare(node, &self->arena, &kernel));
    for (int i = 0; i < node->input_count; i++)
        self->in[i] = make_input(self, next_gene(from), node->input_types[i]);
    tr_shape *inferred = tr_arena_array(&self->arena, (size_t)node->output_count + 1, sizeof *inferred);
    tr_status *refusal = node->op->shape ? infer_partly(self, &kernel, inferred) : NULL;
    if (refusal || !node->op->shape) inferred = NULL;
    if (!kernel.start) return refusal;
    tr_status_free(refusal);
    TR_TRY(run_stages(self, &kernel));
    check_outputs(self, inferred);
    if (node->output_count && self->out[0]) probe_dataset(self->out[0], &world.resources);
    share_object(self);
    return NULL;
}

static bool names(const char *message, const char *name) {
    const char *found = strstr(message, name);
    return found && (found == message || found[-1] == ' ') && !isalpha((unsigned char)found[strlen(name)]);
}

/* Only a hint: it takes each input for one tensor. */
static uint64_t blamed_genes(const tr_signature *signature, const char *message) {
    uint64_t blamed = 0;
    for (int i = 0; i < signature->attr_count + signature->inputs.count && i + 1 < MOST_GENES; i++) {
        const int input = i - signature->attr_count;
        if (names(message, input < 0 ? signature->attrs[i].name : signature->inputs.items[input].name))
            blamed |= UINT64_C(2) << i;
    }
    return blamed;
}

/* Returns 0 for success, and otherwise a hash of the failure's words, without its numbers and shapes. */
static uint64_t run_trial(const tr_signature *signature, genome *from, uint64_t dice) {
    from->used = 0;
    trial *self = tr_object_new(&trial_class);
    world.current = self;
    self->shared = make_theme(next_gene(from));
    self->dice = dice;
    world.resources.plan = &self->object;
    tr_status *status = make_node(self, signature, from);
    if (!status) status = try_kernel(self, from);
    world.current = NULL;
    if (self->in) tr_tensors_release(self->in, self->node.input_count);
    if (self->out) tr_tensors_release(self->out, self->node.output_count);
    tr_object_release(self);
    from->blamed = status ? blamed_genes(signature, status->message) : 0;
    uint64_t outcome = status != NULL;
    for (const char *letter = status ? status->message : ""; *letter; letter++)
        if (*letter >= 'a' && *letter <= 'z') outcome = outcome * 31 + (uint64_t)*letter;
    tr_status_free(status);
    return outcome;
}

static void mutate(genome *child, bool twists, uint64_t *dice) {
    const size_t used = (size_t)tr_min(child->used, MOST_GENES);
    int place = draw_below(dice, used);
    if (child->blamed && draw_below(dice, 3))
        while (!(child->blamed >> place & 1)) place = (place + 1) % MOST_GENES;
    gene *changed = &child->genes[place];
    *changed = twists ? (gene){changed->seed, draw(dice)} : (gene){draw(dice)};
    /* Neighbours often want the same shape. */
    for (size_t i = (size_t)place + 1; place > 0 && i < used && !draw_below(dice, 3); i++)
        child->genes[i] = *changed;
}

typedef struct {
    genome items[MOST_KEPT];
    int count; /* of all that were ever kept; the latest replace the oldest */
} genomes;

static void keep(genomes *kept, const genome *fit) {
    kept->items[kept->count++ % MOST_KEPT] = *fit;
}

/* Later ones have got further, so they are likelier. */
static genome pick(const genomes *kept, uint64_t *dice) {
    const size_t reach = (size_t)tr_min(kept->count, draw_below(dice, 4) ? 2 : MOST_KEPT);
    return kept->items[(kept->count - 1 - draw_below(dice, reach)) % MOST_KEPT];
}

/* The latest trial to fail with each outcome. */
typedef struct {
    genome items[MOST_OUTCOMES];
    uint64_t outcomes[MOST_OUTCOMES];
    int children[MOST_OUTCOMES];
    int count;
} failures;

static void note_failure(failures *seen, uint64_t outcome, const genome *failed) {
    int place = 0;
    while (place < seen->count && seen->outcomes[place] != outcome) place++;
    if (place == MOST_OUTCOMES) return;
    if (place == seen->count) seen->outcomes[seen->count++] = outcome;
    seen->items[place] = *failed;
}

/* The failure that has had the least attention. */
static genome pick_failure(failures *seen) {
    int least = 0;
    for (int i = 1; i < seen->count; i++)
        if (seen->children[i] <= seen->children[least]) least = i;
    seen->children[least]++;
    return seen->items[least];
}

static genome breed(const genomes *passing, failures *failing, uint64_t *dice) {
    genome child = {0};
    if (passing->count && draw_below(dice, 4)) {
        child = pick(passing, dice);
        for (int n = 1 + draw_below(dice, 2); n > 0; n--) mutate(&child, draw_below(dice, 3), dice);
    } else if (failing->count && draw_below(dice, 8)) {
        child = pick_failure(failing);
        mutate(&child, passing->count && draw_below(dice, 2), dice);
    } else {
        for (int i = 0; i < MOST_GENES; i++) child.genes[i].seed = draw(dice);
    }
    return child;
}

/* Returns whether any trial succeeded. */
static bool search(const tr_signature *signature, int trials, uint64_t dice) {
    genomes passing = {0};
    failures failing = {0};
    const int faults = world.faults;
    for (int left = trials * PATIENCE; left > 0 && world.faults == faults; left--) {
        genome child = breed(&passing, &failing, &dice);
        const uint64_t outcome = run_trial(signature, &child, draw(&dice));
        if (outcome) {
            note_failure(&failing, outcome, &child);
        } else {
            if (!passing.count) left = trials;
            keep(&passing, &child);
        }
    }
    return passing.count > 0;
}

static bool is_wanted(const tr_op *op) {
    for (char **name = world.only; name && *name; name++)
        if (tr_streq(*name, op->name)) return true;
    return !world.only || !*world.only;
}

static void every_op_withstands_hostile_input(void **state) {
    (void)state;
    const int deaths[] = {SIGABRT, SIGALRM, SIGSEGV, SIGFPE, SIGBUS};
    for (size_t i = 0; i < TR_COUNT(deaths); i++) signal(deaths[i], report_death);
    int count = 0, tried = 0, reached = 0;
    const tr_op *const *ops = tr_all_ops(&count);
    tr_arena arena = {0}; /* the pool's datasets point into the signatures */
    /* The first round only fills the pool. */
    for (int i = 0; i < 2 * count; i++) {
        const tr_op *op = ops[i % count];
        const tr_signature *signature = NULL;
        assert_ok(tr_signature_parse(op, &arena, &signature));
        const uint64_t seed = tr_hash(tr_bytes_of(op->name)) + (uint64_t)world.trials;
        alarm(SECONDS_AN_OP);
        if (i < count && makes_objects(signature)) search(signature, USUAL_TRIALS / 8, seed);
        if (i >= count && is_wanted(op)) {
            tried++;
            reached += search(signature, world.trials, seed);
        }
    }
    tr_arena_free(&arena);
    alarm(0);
    fprintf(stderr, "%d of %d ops got through a trial\n", reached, tried);
    assert_int_equal(world.faults, 0);
    assert_true(reached * 3 >= tried * 2);
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

static int enter_world(void **state) {
    static char folder[] = "/tmp/troupe-hostile-XXXXXX";
    *state = mkdtemp(folder);
    if (!*state || chdir(folder) != 0) return -1;
#if !defined(TR_SANITIZE_ADDRESS) && !defined(TR_SANITIZE_THREAD)
    const rlim_t most = (rlim_t)MOST_MEGABYTES << 20;
    if (setrlimit(RLIMIT_DATA, &(struct rlimit){most, most}) != 0) return -1;
#endif
    return 0;
}

static int leave_world(void **state) {
    for (int i = 0; i < POOL_SIZE; i++) tr_tensors_release(&world.pool[i].tensor, 1);
    tr_resources_clear(&world.resources);
    return nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

int main(int argc, char **argv) {
    if (argc > 1) {
        world.trials = (int)strtol(argv[1], NULL, 10);
        world.only = argv + 2;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(every_op_withstands_hostile_input, enter_world, leave_world),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
