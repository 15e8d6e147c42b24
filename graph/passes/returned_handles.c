/* A call that is not inlined hides where a handle that it returns came from. Where it only passes one of its
 * arguments on, the readers get that argument instead, and so are placed beside the resource. */
#include "graph/passes/callee.h"
#include "graph/passes/passes.h"

static bool returns_a_handle(const tr_node *call) {
    for (int i = 0; i < call->output_count; i++)
        if (call->output_types[i] == TR_RESOURCE) return true;
    return false;
}

void tr_bypass_returned_handles(tr_draft *draft, tr_node *call, const tr_func *func, int first_argument) {
    if (!returns_a_handle(call)) return;
    tr_instance body;
    tr_status *status = tr_function_instantiate(draft->library, func, &body);
    if (status) {
        tr_status_free(status); /* the call will say so, if it ever runs */
        return;
    }
    for (int i = 0; i < call->output_count && i < body.results.count; i++) {
        const int argument = call->output_types[i] == TR_RESOURCE ? tr_argument_behind(&body, i, true) : -1;
        const int input = first_argument + argument;
        if (argument < 0 || input >= call->input_count || call->input_types[input] != TR_RESOURCE) continue;
        tr_node *handle = tr_add_identity(draft, call, "handle", call->inputs[input]);
        tr_add_control(draft, handle, call);
        tr_redirect(draft, tr_out(call, i), tr_out(handle, 0));
    }
    tr_instance_free(&body);
}
