/* A program as a graph, in the syntax of text_graph.h. Effects are ordered by a token, which each waits for
 * and passes on. Every function takes, and returns, all of `carried`. */
#include "base/memory.h"
#include "tests/actors/simulation/program.h"

enum {
    COUNTER,
    TOKEN,
    VARIABLE,
    WEIGHTS,
    FIFO,
    FIRST,
    SECOND,
    CARRIED_COUNT
};

typedef struct {
    const char *names[CARRIED_COUNT];
} carried;

#define PARAMETERS "k: int32, t: int32, v: resource, w: resource, q: resource, a: float, b: float"
#define RESULT_TYPES "Tout=[int32, int32, resource, resource, resource, float, float]"
#define BATCH_ATTRS                                                                                          \
    "Tin=[int32, int32, resource, resource, resource, float, float] Tcaptured=[] "                           \
    "num_batch_threads=1 max_batch_size=64 batch_timeout_micros=100 "

static const carried parameters = {{"k", "t", "v", "w", "q", "a", "b"}};
static const char *const types[] = {"int32", "int32", "resource", "resource", "resource", "float", "float"};

typedef struct {
    tr_arena *arena;
    uint64_t *dice;
    const char *const *devices;
    tr_text library;
    int names;
    int device, stay; /* a node moves on to another device once in `stay`; with 0, none asks for one */
} writer;

/* Where nodes are being written. */
typedef struct {
    writer *all;
    tr_text *text;
    bool in_function;
    const char *pivot; /* what constants wait for, as " ^name", between Switch and Merge */
    carried now;
    const char *device;         /* for all its nodes, or NULL */
    const char *counter_device; /* for the nodes that count a loop's iterations, or NULL */
} scope;

#define FORMAT(at, ...) tr_arena_format((at)->all->arena, __VA_ARGS__)
#define NODE(at, ...) add_node(at, new_name(at), FORMAT(at, __VA_ARGS__))

static const char *new_name(const scope *at) {
    return FORMAT(at, "n%d", at->all->names++);
}

static const char *add_node(const scope *at, const char *name, const char *definition) {
    writer *all = at->all;
    if (all->stay && !roll(all->dice, all->stay)) all->device = roll(all->dice, DEVICES);
    const char *device = at->device ? at->device : all->devices[all->device];
    tr_text_printf(at->text, "%s = %s%s\n", name, definition, all->stay ? FORMAT(at, " @%s", device) : "");
    return name;
}

static const char *constant(const scope *at, const char *tensor) {
    return NODE(at, "%s%s", tensor, at->pivot);
}

static const char *numbers(const scope *at, const statement *each, const char *sizes, int count) {
    const char *tensor = FORMAT(at, "float[%s]", sizes);
    for (int i = 0; i < count; i++) tensor = FORMAT(at, "%s %d", tensor, (int)each->numbers[i]);
    return constant(at, tensor);
}

static const char *apply(const scope *at, const char *op, const char *x, const char *tensor) {
    const char *y = constant(at, tensor);
    return NODE(at, "%s(%s, %s)", op, x, y);
}

static const char *choice_of(const scope *at, const char *x) {
    const char *rest = apply(at, "FloorMod", apply(at, "Sum", x, "int32[2] 0 1"), "float[] 3");
    return NODE(at, "Cast(%s) DstT=int32", rest);
}

static const char *is_positive(const scope *at, const char *x) {
    return apply(at, "Greater", x, "int32[] 0");
}

/* ---- Statements without blocks ---- */

static const char *pass_token(scope *at, const char *effect) {
    at->now.names[TOKEN] = NODE(at, "Identity(%s, ^%s)", at->now.names[TOKEN], effect);
    return effect;
}

static const char *write_product(const scope *at, const statement *each, const char *x) {
    if (each->variant == BY_CONVOLUTION) {
        const char *image = apply(at, "Reshape", x, "int32[4] 1 -1 1 4");
        const char *filter = numbers(at, each, "1,1,4,4", COLUMNS * COLUMNS);
        const char *y = NODE(at, "Conv2D(%s, %s) strides=[1,1,1,1] padding='SAME'", image, filter);
        return apply(at, "Reshape", y, "int32[2] -1 4");
    }
    const char *weights = each->variant >= BY_VARIABLE ? NODE(at, "ReadVariableOp(%s) dtype=float%s",
                                                              at->now.names[WEIGHTS], at->pivot)
                                                       : numbers(at, each, "4,4", COLUMNS * COLUMNS);
    if (each->variant == BY_TRANSPOSED_VARIABLE) weights = apply(at, "Transpose", weights, "int32[2] 1 0");
    return NODE(at, "MatMul(%s, %s) transpose_b=%s", x, weights,
                each->variant == BY_TRANSPOSED ? "true" : "false");
}

static const char *write_update(scope *at, const statement *each, const char *x) {
    const char *axis = constant(at, "int32[] 0"), *token = at->now.names[TOKEN];
    const char *row = NODE(at, "Max(%s, %s) keep_dims=true", x, axis);
    const char *assign = each->variant ? "AssignAdd" : "Assign";
    if (each->kind == UPDATE) {
        pass_token(at, NODE(at, "%sVariableOp(%s, %s, ^%s)", assign, at->now.names[VARIABLE], row, token));
        return NODE(at, "Identity(%s)", row);
    }
    if (each->kind == REF_UPDATE) {
        const char *updated = NODE(at, "%s(ref, %s, ^%s)", assign, row, token);
        /* An Identity would go on showing later assignments. */
        return pass_token(at, NODE(at, "Snapshot(%s)", updated));
    }
    /* The dequeue may come first, and wait. */
    const char *fifo = at->now.names[FIFO];
    const char *taken = NODE(at, "QueueDequeueV2(%s, ^%s) component_types=[float]", fifo, token);
    pass_token(at, NODE(at, "QueueEnqueueV2(%s, %s, ^%s)", fifo, row, token));
    return pass_token(at, taken);
}

static const char *write_all_reduce(const scope *at, const char *x) {
    const char *size = NODE(at, "Abs(%s)", x), *members[DEVICES];
    const int instance = at->all->names;
    for (int i = 0; i < DEVICES; i++) {
        members[i] = new_name(at);
        tr_text_printf(at->text,
                       "%s = CollectiveReduce(%s) group_size=3 group_key=1 instance_key=%d merge_op='Add' "
                       "final_op='Id' subdiv_offsets=[0] @%s\n",
                       members[i], i ? size : x, instance, at->all->devices[i]);
    }
    const int chosen = roll(at->all->dice, DEVICES);
    return NODE(at, "Identity(%s, ^%s, ^%s)", members[chosen], members[(chosen + 1) % DEVICES],
                members[(chosen + 2) % DEVICES]);
}

static const char *write_simple(scope *at, const statement *each, const char *a, const char *b) {
    static const char *const unary[] = {"Neg", "Abs", "Relu", "Relu6", "Identity", "Square"};
    static const char *const binary[] = {"AddV2", "Mul", "BiasAdd", "Sub", "Maximum", "Minimum"};
    const char *token = at->now.names[TOKEN];
    switch (each->kind) {
    case CONSTANT: return numbers(at, each, "1,4", COLUMNS);
    case UNARY: return NODE(at, "%s(%s)", unary[each->variant], a);
    case BINARY:
        return each->variant == BIAS ? NODE(at, "Add(%s, %s)", b, a)
                                     : NODE(at, "%s(%s, %s)", binary[each->variant], a, b);
    case BY_COLUMN:
        b = numbers(at, each, "4", COLUMNS);
        return NODE(at, "%s(%s, %s)", binary[each->variant], a, b);
    case PRODUCT: return write_product(at, each, a);
    case WRAP: return apply(at, "FloorMod", a, "float[] 7");
    case ALL_REDUCE: return write_all_reduce(at, a);
    case READ:
        return pass_token(at,
                          NODE(at, "ReadVariableOp(%s, ^%s) dtype=float", at->now.names[VARIABLE], token));
    case ASSERTION:
        b = is_positive(at, choice_of(at, a));
        pass_token(at, NODE(at, "Assert(%s, %s, ^%s)", b, a, token));
        return NODE(at, "Identity(%s)", a);
    default: return write_update(at, each, a);
    }
}

static void write_list(scope *at) {
    const char *any = constant(at, "int32[] -1"), **values = &at->now.names[FIRST];
    const char *list = NODE(at, "EmptyTensorList(%s, %s) element_dtype=float", any, any);
    for (int i = 0; i < 2; i++) list = NODE(at, "TensorListPushBack(%s, %s)", list, values[i]);
    for (int i = 0; i < 2; i++) {
        list = NODE(at, "TensorListPopBack(%s, %s) element_dtype=float", list, any);
        values[i] = FORMAT(at, "%s:1", list);
    }
}

/* ---- Dataflow control ---- */

static void write_block(scope *at, const block *body, const char **values);

/* Where the nodes go that pass on one of `carried`. */
static const scope *lane(const scope *at, int which) {
    scope *narrowed = tr_arena_copy(at->all->arena, at, sizeof *at);
    if (which == COUNTER) narrowed->device = at->counter_device;
    return narrowed;
}

/* The block, on one output of a Switch for each of `forks`. */
static carried write_side(const scope *outer, const block *body, const carried *forks, int side) {
    scope at = *outer;
    for (int i = 0; i < CARRIED_COUNT; i++)
        if (forks->names[i]) at.now.names[i] = NODE(lane(&at, i), "Identity(%s:%d)", forks->names[i], side);
    at.pivot = FORMAT(&at, " ^%s", at.now.names[COUNTER]);
    if (!forks->names[SECOND])
        at.now.names[SECOND] = NODE(&at, "Identity(%s)%s", at.now.names[SECOND], at.pivot);
    write_block(&at, body, NULL);
    at.now.names[COUNTER] = apply(lane(&at, COUNTER), "Sub", at.now.names[COUNTER], "int32[] 1");
    return at.now;
}

static bool is_resource(int which) {
    return which >= VARIABLE && which <= FIFO;
}

static void write_switches(scope *at, const statement *each) {
    const char *predicate = is_positive(at, at->now.names[COUNTER]);
    carried forks = {0};
    for (int i = 0; i < CARRIED_COUNT; i++)
        if (each->variant || !is_resource(i))
            forks.names[i] = NODE(at, "Switch(%s, %s)", at->now.names[i], predicate);
    const carried no = write_side(at, each->blocks[0], &forks, 0);
    const carried yes = write_side(at, each->blocks[1], &forks, 1);
    for (int i = TOKEN; i < CARRIED_COUNT; i++)
        if (!is_resource(i)) at->now.names[i] = NODE(at, "Merge(%s, %s)", no.names[i], yes.names[i]);
}

static void write_frame(scope *at, const statement *each) {
    const char *frame = new_name(at);
    scope inside = *at;
    /* A device that only counts can run ahead, so that its values queue up at the others. */
    inside.counter_device = roll(at->all->dice, 2) ? at->all->devices[roll(at->all->dice, DEVICES)] : NULL;
    carried forks = {0}, next = {0};
    for (int i = 0; i < CARRIED_COUNT; i++) {
        const bool invariant = is_resource(i) || (i == SECOND && each->blocks[0]->results[1] == 1);
        const char *entered = inside.now.names[i] =
            NODE(lane(&inside, i), "Enter(%s) frame_name='%s' is_constant=%s", at->now.names[i], frame,
                 invariant ? "true" : "false");
        if (invariant) continue;
        next.names[i] = new_name(at);
        inside.now.names[i] = NODE(lane(&inside, i), "Merge(%s, %s%s) T=%s N=2", entered, next.names[i],
                                   at->in_function ? ":output:0" : "", types[i]);
    }
    inside.pivot = FORMAT(at, " ^%s", inside.now.names[COUNTER]);
    const char *more = is_positive(lane(&inside, COUNTER), inside.now.names[COUNTER]);
    const char *goes_on = NODE(lane(&inside, COUNTER), "LoopCond(%s)", more);
    for (int i = 0; i < CARRIED_COUNT; i++)
        if (next.names[i])
            forks.names[i] = NODE(lane(&inside, i), "Switch(%s, %s)", inside.now.names[i], goes_on);
    const carried last = write_side(&inside, each->blocks[0], &forks, 1);
    for (int i = 0; i < CARRIED_COUNT; i++) {
        if (!next.names[i]) continue;
        add_node(lane(&inside, i), next.names[i], FORMAT(at, "NextIteration(%s)", last.names[i]));
        at->now.names[i] = NODE(at, "Exit(%s)", forks.names[i]);
    }
    if (!next.names[SECOND]) at->now.names[SECOND] = NODE(at, "Identity(%s)", at->now.names[SECOND]);
}

/* ---- Functions ---- */

static const char *argument_list(const scope *at) {
    const char *list = at->now.names[0];
    for (int i = 1; i < CARRIED_COUNT; i++) list = FORMAT(at, "%s, %s", list, at->now.names[i]);
    return list;
}

static void take_results(scope *at, const char *call, bool resources_too) {
    for (int i = 0; i < CARRIED_COUNT; i++)
        if (resources_too || !is_resource(i)) at->now.names[i] = FORMAT(at, "%s:%d", call, i);
    at->now.names[TOKEN] = NODE(at, "Identity(%s)", at->now.names[TOKEN]);
}

typedef struct {
    const char *name;
    const block *body;
    bool noinline, takes_index;
    const char *then_calls;      /* a function, after the body */
    const char *if_counter_left; /* a function; the other branch does nothing */
} function_spec;

static const char *write_function(const scope *outer, function_spec spec) {
    tr_text text = {0};
    scope at = {outer->all, &text, true, "", parameters};
    if (!spec.name) spec.name = FORMAT(&at, "F%s", new_name(&at));
    if (spec.body) write_block(&at, spec.body, NULL);
    if (spec.body) at.now.names[COUNTER] = apply(&at, "Sub", "k", "int32[] 1");
    const char *arguments = argument_list(&at), *call = NULL;
    if (spec.then_calls)
        call = NODE(&at, "StatefulPartitionedCall(%s) f=&%s " RESULT_TYPES, arguments, spec.then_calls);
    if (spec.if_counter_left)
        call = NODE(&at, "If(k, %s) then_branch=&%s else_branch=&Same " RESULT_TYPES, arguments,
                    spec.if_counter_left);
    if (call) take_results(&at, call, false);
    tr_text *library = &at.all->library;
    tr_text_printf(library, "%sdef %s(%s" PARAMETERS ") -> (", spec.noinline ? "noinline " : "", spec.name,
                   spec.takes_index ? "i: int32, " : "");
    for (int i = 0; i < CARRIED_COUNT; i++)
        tr_text_printf(library, "%s%s: %s", i ? ", " : "", at.now.names[i], types[i]);
    tr_text_printf(library, ") {\n%s}\n", tr_text_string(&text));
    tr_text_free(&text);
    return spec.name;
}

static const char *write_call(scope *at, const statement *each) {
    const char *functions[CHOICES] = {0}, *counter = at->now.names[COUNTER], *arguments = argument_list(at);
    const char *again = each->kind == RECURSION ? FORMAT(at, "R%s", new_name(at)) : NULL;
    for (int i = 0; i < CHOICES && each->blocks[i]; i++)
        functions[i] = write_function(at, (function_spec){NULL, each->blocks[i], each->kind == NOINLINE_CALL,
                                                          each->kind == FOR, again});
    const char *f =
        again ? write_function(at, (function_spec){again, .if_counter_left = functions[0]}) : functions[0];
    switch (each->kind) {
    case IF:
        return NODE(at, "If(%s, %s) then_branch=&%s else_branch=&%s " RESULT_TYPES, counter, arguments,
                    functions[1], f);
    case CASE:
        return NODE(at, "Case(%s, %s) branches=[&%s, &%s, &%s] " RESULT_TYPES, counter, arguments, f,
                    functions[1], functions[2]);
    case WHILE: return NODE(at, "While(%s) cond=&GoesOn body=&%s", arguments, f);
    case FOR: {
        const char *zero = constant(at, "int32[] 0"), *one = constant(at, "int32[] 1");
        return NODE(at, "For(%s, %s, %s, %s) body=&%s", zero, counter, one, arguments, f);
    }
    case REMOTE_CALL: {
        const char *device = at->all->devices[roll(at->all->dice, DEVICES)];
        /* A worker that only other workers have called has no connection to the session's process. */
        if (at->in_function && strstr(device, "troupe_session")) device = at->all->devices[0];
        const char *target = constant(at, FORMAT(at, "string[] '%s'", device));
        return NODE(at, "RemoteCall(%s, %s) f=&%s " RESULT_TYPES, target, arguments, f);
    }
    default:
        if (each->kind == NOINLINE_CALL && each->a % 2)
            return NODE(at, "BatchFunction(%s) f=&%s " BATCH_ATTRS RESULT_TYPES, arguments, f);
        return !at->in_function && roll(at->all->dice, 2)
                   ? NODE(at, "%s(%s)", f, arguments)
                   : NODE(at, "StatefulPartitionedCall(%s) f=&%s " RESULT_TYPES, arguments, f);
    }
}

/* ---- Blocks ---- */

static void write_statement(scope *at, const statement *each) {
    const char **names = at->now.names, *counter = names[COUNTER];
    if (each->kind > LIST) names[COUNTER] = choice_of(at, names[FIRST]);
    if (each->kind < LIST)
        names[FIRST] = names[SECOND] = write_simple(at, each, names[FIRST], names[SECOND]);
    else if (each->kind == LIST)
        write_list(at);
    else if (each->kind == SWITCHES)
        write_switches(at, each);
    else if (each->kind == FRAME)
        write_frame(at, each);
    else
        take_results(at, write_call(at, each), each->variant && each->kind >= WHILE);
    names[COUNTER] = counter;
}

/* `values` may be NULL. */
static void write_block(scope *at, const block *body, const char **values) {
    if (!values) values = tr_arena_array(at->all->arena, MOST_VALUES, sizeof *values);
    const char **pair = &at->now.names[FIRST];
    memcpy(values, pair, 2 * sizeof *pair);
    for (int i = 0; i < body->count; i++) {
        pair[0] = values[body->statements[i].a];
        pair[1] = values[body->statements[i].b];
        write_statement(at, &body->statements[i]);
        memcpy(&values[2 + 2 * i], pair, 2 * sizeof *pair);
    }
    for (int i = 0; i < 2; i++) pair[i] = values[body->results[i]];
}

static void write_surroundings(scope *at) {
    static const char *const declared[] = {"<...>", "<?,4>", "<2,4>", "<1,4>"};
    static const char *const nodes[][2] = {
        {"start", "int32[] 0"},
        {"v", "VarHandleOp() dtype=float shape=<1,4> shared_name='v'"},
        {"w", "VarHandleOp() dtype=float shape=<4,4> shared_name='w'"},
        {"q", "FIFOQueueV2() component_types=[float] shapes=[<1,4>] shared_name='q'"},
        {"ref", "VariableV2() dtype=float shape=<1,4>"},
        {"row", "Placeholder() dtype=float"},
        {"weights", "Placeholder() dtype=float"},
        {"set_v", "AssignVariableOp(v, row)"},
        {"set_w", "AssignVariableOp(w, weights)"},
        {"set_ref", "Assign(ref, row)"},
        {"left", "QueueSizeV2(q)"},
        {"drain", "QueueDequeueManyV2(q, left) component_types=[float]"},
        {"reset", "NoOp(^set_v, ^set_w, ^set_ref, ^drain)"},
    };
    for (int i = FIRST; i <= SECOND; i++)
        add_node(at, at->now.names[i],
                 FORMAT(at, "Placeholder() dtype=float shape=%s",
                        declared[roll(at->all->dice, TR_COUNT(declared))]));
    for (size_t i = 0; i < TR_COUNT(nodes); i++) add_node(at, nodes[i][0], nodes[i][1]);
    tr_text_printf(&at->all->library, "def GoesOn(" PARAMETERS ") -> (k: int32) {\n}\n");
    write_function(at, (function_spec){"Same"});
}

written_program write_program(program *source, uint64_t *dice) {
    static const int stays[] = {0, 1, 4, 16};
    writer all = {&source->arena, dice, source->devices, .stay = stays[roll(dice, TR_COUNT(stays))]};
    tr_text text = {0};
    scope at = {&all, &text, false, "", {{"start", "start", "v", "w", "q", "x", "y"}}};
    written_program written = {0};
    write_surroundings(&at);
    write_block(&at, source->main, written.values);
    written.end = at.now.names[TOKEN];
    written.text = FORMAT(&at, "%s%s", all.library.data, text.data);
    tr_text_free(&all.library);
    tr_text_free(&text);
    return written;
}
