#include "tests/support/op_program.h"

#include "tests/support/op_attrs.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    MOST_ITEMS = 512
};

typedef struct {
    scanner in;
    declaration declared;
    TF_Graph *graph;
    TF_Status *status;
    int unnamed_count, feed_count, step_count;
    TF_Output feeds[MOST_ITEMS];
    TF_Tensor *fed[MOST_ITEMS];
    TF_Operation *steps[MOST_ITEMS];
} program;

bool library_is_troupe(void) {
    return strstr(TF_Version(), "troupe") != NULL;
}

static void require_ok(const program *self, const char *doing) {
    if (TF_GetCode(self->status) != TF_OK)
        fail_msg("%s gave code %d: %s\nin:\n%s", doing, TF_GetCode(self->status), TF_Message(self->status),
                 self->in.text);
}

static TF_OperationDescription *start_node(program *self, const char *op, word name) {
    if (!name.text[0]) snprintf(name.text, sizeof name.text, "node.%d", self->unnamed_count++);
    return TF_NewOperation(self->graph, op, name.text);
}

static TF_Output add_tensor(program *self, bool constant) {
    written_tensor tensor = scan_tensor(&self->in);
    if (!tensor.value || self->feed_count == MOST_ITEMS) scan_fail(&self->in, "a tensor to feed");
    TF_OperationDescription *node = start_node(self, constant ? "Const" : "Placeholder", (word){""});
    TF_SetAttrType(node, "dtype", tensor.dtype);
    if (constant) {
        set_tensor_attr(node, "value", tensor.value);
    } else if (self->declared != DECLARE_NOTHING) {
        for (int i = 0; i < tensor.rank && self->declared == DECLARE_RANKS; i++) tensor.dims[i] = -1;
        TF_SetAttrShape(node, "shape", tensor.dims, tensor.rank);
    }
    const TF_Output output = {TF_FinishOperation(node, self->status), 0};
    require_ok(self, "adding a tensor");
    if (!constant) {
        self->feeds[self->feed_count] = output;
        self->fed[self->feed_count++] = tensor.value;
    }
    return output;
}

static TF_Operation *scan_named(program *self) {
    TF_Operation *found = TF_GraphOperationByName(self->graph, scan_word(&self->in).text);
    if (!found) scan_fail(&self->in, "a tensor, or an earlier line's name,");
    return found;
}

static TF_Output scan_source(program *self) {
    const bool constant = scan_take_word(&self->in, "const");
    if (constant || scan_sees_tensor(&self->in)) return add_tensor(self, constant);
    TF_Output output = {scan_named(self), 0};
    if (scan_take(&self->in, ':')) output.index = (int)scan_int(&self->in);
    return output;
}

static void scan_input(program *self, TF_OperationDescription *node) {
    if (scan_take(&self->in, '^')) {
        TF_AddControlInput(node, scan_named(self));
    } else if (scan_take(&self->in, '{')) {
        TF_Output list[MOST_ITEMS];
        int count = 0;
        while (count < MOST_ITEMS && !scan_take(&self->in, '}')) {
            if (count) scan_expect(&self->in, ',');
            list[count++] = scan_source(self);
        }
        TF_AddInputList(node, list, count);
    } else {
        TF_AddInput(node, scan_source(self));
    }
}

static void scan_line(program *self) {
    scanner *in = &self->in;
    word name = {""}, op = scan_word(in);
    if (scan_take(in, '=')) {
        name = op;
        op = scan_word(in);
    }
    TF_OperationDescription *node = start_node(self, op.text, name);
    scan_expect(in, '(');
    for (int i = 0; !scan_take(in, ')'); i++) {
        if (i) scan_expect(in, ',');
        scan_input(self, node);
    }
    while (scan_peek(in) && !scan_take(in, '\n')) scan_attr(in, node);

    TF_Operation *added = TF_FinishOperation(node, self->status);
    const bool is_last = !scan_peek(in);
    if (!is_last) require_ok(self, op.text);
    if (self->step_count == MOST_ITEMS) scan_fail(in, "fewer lines");
    if (is_last || !name.text[0]) self->steps[self->step_count++] = added;
}

static void check_inferred_shape(program *self, TF_Output output, const TF_Tensor *tensor) {
    const int rank = TF_GraphGetTensorNumDims(self->graph, output, self->status);
    if (rank < 0) return;
    if (rank != TF_NumDims(tensor))
        fail_msg("output %d was inferred to have rank %d, but has %d in:\n%s", output.index, rank,
                 TF_NumDims(tensor), self->in.text);
    int64_t dims[MOST_DIMS];
    TF_GraphGetTensorShape(self->graph, output, dims, rank, self->status);
    for (int i = 0; i < rank; i++)
        if (dims[i] >= 0 && dims[i] != TF_Dim(tensor, i))
            fail_msg("size %d of output %d was inferred to be %" PRId64 ", but is %" PRId64 " in:\n%s", i,
                     output.index, dims[i], TF_Dim(tensor, i), self->in.text);
}

/* Fetches the step's outputs unless `played` is NULL. */
static void run_step(program *self, TF_Session *session, TF_Operation *step, outcome *played) {
    const int count = played ? TF_OperationNumOutputs(step) : 0;
    assert_in_range(count, 0, MOST_OUTPUTS);
    TF_Output fetches[MOST_OUTPUTS];
    for (int i = 0; i < count; i++) fetches[i] = (TF_Output){step, i};
    const TF_Operation *target = step;
    TF_SessionRun(session, NULL, self->feeds, self->fed, self->feed_count, fetches,
                  played ? played->outputs : NULL, count, &target, count == 0, NULL, self->status);
    if (!played) require_ok(self, TF_OperationOpType(step));
    if (!played || TF_GetCode(self->status) != TF_OK) return;
    played->count = count;
    for (int i = 0; i < count && library_is_troupe(); i++)
        check_inferred_shape(self, fetches[i], played->outputs[i]);
}

static void run_steps(program *self, outcome *played) {
    TF_SessionOptions *options = TF_NewSessionOptions();
    TF_Session *session = TF_NewSession(self->graph, options, self->status);
    TF_DeleteSessionOptions(options);
    require_ok(self, "opening a session");
    for (int i = 0; i < self->step_count; i++)
        run_step(self, session, self->steps[i], i == self->step_count - 1 ? played : NULL);
    TF_Status *closing = TF_NewStatus();
    TF_CloseSession(session, closing);
    TF_DeleteSession(session, closing);
    TF_DeleteStatus(closing);
}

outcome play_program(const char *text, declaration declared) {
    outcome played = {TF_NewStatus()};
    program self = {{text, text}, declared, TF_NewGraph(), played.status};
    while (scan_peek(&self.in)) scan_line(&self);
    if (TF_GetCode(self.status) == TF_OK) run_steps(&self, &played);
    for (int i = 0; i < self.feed_count; i++) TF_DeleteTensor(self.fed[i]);
    TF_DeleteGraph(self.graph);
    return played;
}

void free_outcome(outcome *played) {
    for (int i = 0; i < played->count; i++) TF_DeleteTensor(played->outputs[i]);
    TF_DeleteStatus(played->status);
}
