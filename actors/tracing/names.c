#include "actors/tracing/names.h"

enum {
    MOST_LISTED_INPUTS = 64,
    MOST_HOPS = 256, /* back along an edge, through nodes that only pass a value on */
};

static tr_name intern_and_free(tr_ctx *ctx, tr_text *text) {
    const tr_name name = tr_intern(ctx, tr_text_bytes(text));
    tr_text_free(text);
    return name;
}

/* The nodes of a function that stays a call have its name before theirs. The call's takes its place. */
static size_t function_prefix(const tr_node *node, const tr_node *call) {
    const char *slash = call ? strchr(node->name, '/') : NULL;
    return slash ? (size_t)(slash + 1 - node->name) : 0;
}

static void add_name(tr_text *text, const tr_node *node, const tr_node *call) {
    tr_text_printf(text, "%s%s%s", call ? call->name : "", call ? "/" : "",
                   node->name + function_prefix(node, call));
}

/* The places in the full name where the name inside each call begins, innermost first. */
static void add_calls(tr_text *text, const tr_node *node, size_t start, size_t left_out) {
    for (const tr_node *call = node->caller; call; call = call->caller) {
        const size_t size = strlen(call->name);
        if (tr_starts_with(node->name, call->name) && node->name[size] == '/' && node->name[size + 1] != '_')
            tr_text_printf(text, "%zu ", start + size + 1 - left_out);
    }
    if (start) tr_text_printf(text, "%zu ", start);
}

/* These leave no record, so their consumers name what is behind them. */
static bool is_unseen(const tr_node *node) {
    return node->input_count == 1 &&
           (tr_ends_with(node->op_name, "Enter") || tr_ends_with(node->op_name, "Exit") ||
            tr_ends_with(node->op_name, "NextIteration"));
}

static void add_input(tr_text *text, tr_port input, const tr_node *call) {
    for (int hops = 0; hops < MOST_HOPS; hops++) {
        const int64_t argument = call && tr_is_op(input.node, "_Arg") ? tr_attr_int(input.node, "index") : -1;
        if (argument >= 0 && argument < call->input_count) {
            input = call->inputs[argument];
            call = NULL;
        } else if (is_unseen(input.node)) {
            input = input.node->inputs[0];
        } else {
            break;
        }
    }
    tr_text_add(text, "", 1);
    add_name(text, input.node, call);
    /* A _Recv has its source's name, but not its output's number. */
    if (!tr_is_op(input.node, "_Recv")) tr_text_printf(text, ":%d", input.index);
}

tr_name tr_trace_node(tr_ctx *ctx, const tr_node *node, const tr_node *call) {
    tr_text text = {0};
    add_name(&text, node, call);
    tr_text_add(&text, "", 1);
    tr_text_add(&text, node->op_name, strlen(node->op_name) + 1);
    add_calls(&text, node, call ? strlen(call->name) + 1 : 0, function_prefix(node, call));
    if (call) add_calls(&text, call, 0, 0);
    if (tr_trace_level_of(ctx) == TR_TRACE_VALUES)
        for (int i = 0; i < tr_min(node->input_count, MOST_LISTED_INPUTS); i++)
            add_input(&text, node->inputs[i], call);
    return intern_and_free(ctx, &text);
}

/* Inlining puts "N/" before a frame's name, and lowering "#N" after it. */
tr_name tr_trace_loop(tr_ctx *ctx, const tr_node *node) {
    const char *name = node->frame ? node->frame->name : node->name;
    for (size_t digits; (digits = strspn(name, "0123456789")) && name[digits] == '/';) name += digits + 1;
    return tr_intern(ctx, (tr_bytes){name, strcspn(name, "#")});
}

static void add_queue_use(tr_text *text, const tr_node *node) {
    if (!tr_starts_with(node->op_name, "Queue")) return;
    const bool takes = tr_starts_with(node->op_name, "QueueDequeue");
    if (!takes && !tr_starts_with(node->op_name, "QueueEnqueue")) return;
    for (int hops = 0; hops < MOST_HOPS && node->input_count; hops++) node = node->inputs[0].node;
    const char *shared = tr_attr_string(node, "shared_name");
    if (text->size) tr_text_add(text, "", 1);
    tr_text_printf(text, "%c%s", takes ? TR_TAKES : TR_GIVES, *shared ? shared : node->name);
}

tr_name tr_trace_queue_use(tr_ctx *ctx, const tr_node *node) {
    tr_text text = {0};
    add_queue_use(&text, node);
    return intern_and_free(ctx, &text);
}

tr_name tr_trace_queue_uses(tr_ctx *ctx, const tr_plan *plan) {
    tr_text text = {0};
    for (const tr_part *part = plan->parts; part < plan->parts + plan->part_count; part++)
        for (int id = 0; id < part->draft.graph->nodes.count; id++)
            add_queue_use(&text, part->draft.graph->nodes.items[id]);
    return intern_and_free(ctx, &text);
}

tr_name tr_trace_goal(tr_ctx *ctx, const tr_plan *plan) {
    const tr_node *goal = plan->fetch_count ? plan->fetches[0] : NULL;
    for (int i = 0; !goal && i < plan->part_count; i++)
        if (plan->parts[i].draft.targets.count && plan->parts[i].draft.targets.items[0]->op_name[0] != '_')
            goal = plan->parts[i].draft.targets.items[0];
    return goal ? tr_intern(ctx, tr_bytes_of(goal->name)) : TR_NO_NAME;
}
