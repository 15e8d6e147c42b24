#include "actors/tracing/names.h"
#include "graph/ops/roles.h"

#include <inttypes.h>

enum {
    MOST_LISTED_INPUTS = 1024,
    MOST_LISTED_MEMBERS = 64,
    MOST_LISTED_GOALS = 3,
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
    const tr_flow flow = tr_flow_of(node);
    return flow == TR_FLOW_ENTER || flow == TR_FLOW_EXIT || flow == TR_FLOW_NEXT;
}

static void end_field(tr_text *text) {
    tr_text_add(text, "", 1);
}

static uint64_t key_from(const char *name, const char *device, int64_t number) {
    const uint64_t parts[] = {tr_hash(tr_bytes_of(name)), tr_hash(tr_bytes_of(device ? device : "")),
                              (uint64_t)number};
    return tr_hash((tr_bytes){(const char *)parts, sizeof parts});
}

/* Names do not tell nodes apart: all that a pass makes of one node may have its name. A _Send has the key of
 * its edge, which the _Recv in another process can tell too. */
static uint64_t key_of(const tr_node *node) {
    if (tr_flow_of(node) == TR_FLOW_SEND)
        return key_from("", tr_attr_string(node, "recv_device"), tr_attr_int(node, "edge"));
    return key_from(node->name, node->placed, node->id);
}

static tr_port source_of(tr_port input, const tr_calls *calls) {
    for (int hops = 0, depth = 0; hops < MOST_HOPS; hops++) {
        const tr_node *call = depth < TR_NAMED_CALLS ? calls->outward[depth] : NULL;
        const int64_t argument =
            call && tr_flow_of(input.node) == TR_FLOW_ARGUMENT ? tr_attr_int(input.node, "index") : -1;
        if (argument >= 0 && argument < call->input_count) {
            input = call->inputs[argument];
            depth++;
        } else if (is_unseen(input.node)) {
            input = input.node->inputs[0];
        } else {
            break;
        }
    }
    return input;
}

static void add_port(tr_text *text, tr_port port) {
    tr_text_printf(text, "%" PRIx64 ":%d", key_of(port.node), port.index);
}

/* A loop's variable leaves no record either, and has two sources. */
static void add_input(tr_text *text, tr_port input, const tr_calls *calls) {
    const tr_port source = source_of(input, calls), *merged = source.node->inputs;
    const bool merges = source.node->input_count == 2 && tr_flow_of(source.node) == TR_FLOW_MERGE;
    const int again = merges && tr_flow_of(merged[1].node) == TR_FLOW_NEXT;
    end_field(text);
    if (!merges || source.index || tr_flow_of(merged[again].node) != TR_FLOW_NEXT) {
        add_port(text, source);
        return;
    }
    add_port(text, source_of(merged[!again], calls));
    tr_text_printf(text, "%c", TR_LATER_SOURCE);
    add_port(text, source_of(merged[again], calls));
}

static void add_key_and_inputs(tr_text *text, const tr_node *node, const tr_calls *calls) {
    end_field(text);
    tr_text_printf(text, "%c%" PRIx64, TR_FIELD_KEY, key_of(node));
    if (tr_flow_of(node) == TR_FLOW_RESULT && !calls->outward[0]) tr_text_printf(text, "%c", TR_OUTERMOST);
    if (tr_flow_of(node) == TR_FLOW_RECV) {
        end_field(text);
        tr_text_printf(text, "%" PRIx64 ":0", key_from("", node->placed, tr_attr_int(node, "edge")));
    }
    for (int i = 0; i < tr_min(node->input_count, MOST_LISTED_INPUTS); i++)
        add_input(text, node->inputs[i], calls);
}

static void add_members(tr_text *text, const tr_node *node, const tr_node *call, int *room) {
    for (const tr_absorbed *member = node->absorbed; member && *room; member = member->next) {
        --*room;
        end_field(text);
        tr_text_printf(text, "%c", TR_FIELD_MEMBER);
        add_name(text, member->node, call);
        add_members(text, member->node, call, room);
    }
}

/* A prologue has no name that a user knows. It takes that of a member, other than a pass's "name/_role". */
static const tr_node *namesake_of(const tr_node *node) {
    if (tr_role_of(node) != TR_ROLE_PROLOGUE) return node;
    for (const tr_absorbed *member = node->absorbed; member; member = member->next)
        if (!strstr(member->node->name, "/_")) return member->node;
    return node->absorbed ? node->absorbed->node : node;
}

tr_name tr_trace_node(tr_ctx *ctx, const tr_node *node, const tr_calls *calls) {
    const tr_node *call = calls->outward[0], *named = namesake_of(node);
    tr_text text = {0};
    add_name(&text, named, call);
    end_field(&text);
    tr_text_add(&text, node->op_name, strlen(node->op_name) + 1);
    add_calls(&text, named, call ? strlen(call->name) + 1 : 0, function_prefix(named, call));
    if (call) add_calls(&text, call, 0, 0);
    if (tr_trace_level_of(ctx) >= TR_TRACE_STEPS) {
        add_members(&text, node, call, &(int){MOST_LISTED_MEMBERS});
        add_key_and_inputs(&text, node, calls);
    }
    return intern_and_free(ctx, &text);
}

/* Inlining puts "N/" before a frame's name, and lowering "#N" after it. */
tr_name tr_trace_loop(tr_ctx *ctx, const tr_node *node) {
    const char *name = node->frame ? node->frame->name : node->name;
    for (size_t digits; (digits = strspn(name, "0123456789")) && name[digits] == '/';) name += digits + 1;
    return tr_intern(ctx, (tr_bytes){name, strcspn(name, "#")});
}

static void add_queue_use(tr_text *text, const tr_node *node) {
    const bool takes = tr_role_of(node) == TR_ROLE_DEQUEUE;
    if (!takes && tr_role_of(node) != TR_ROLE_ENQUEUE) return;
    for (int hops = 0; hops < MOST_HOPS && node->input_count; hops++) node = node->inputs[0].node;
    const char *shared = tr_attr_string(node, "shared_name");
    if (text->size) end_field(text);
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

tr_name tr_trace_goals(tr_ctx *ctx, const tr_run_key *key) {
    const int count = key->fetch_count + key->target_count;
    tr_text text = {0};
    for (int i = 0; i < tr_min(count, MOST_LISTED_GOALS); i++)
        tr_text_printf(&text, "%s%s", i ? ", " : "", key->endpoints[key->feed_count + i].node->name);
    if (count > MOST_LISTED_GOALS) tr_text_printf(&text, " and %d more", count - MOST_LISTED_GOALS);
    return intern_and_free(ctx, &text);
}
