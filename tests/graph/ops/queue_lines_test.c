/* How calls wait on a queue, with this test in the place of the device. */
#include "graph/ops/queues/queue.h"
#include "tests/support/check.h"

typedef struct {
    tr_call call;
    tr_tensor *in[2], *out[1];
} client;

static tr_resources resources;

static tr_queue *new_queue(void) {
    resources = (tr_resources){0};
    return tr_queue_new(
        "jobs", &(tr_queue_spec){
                    .components = 1, .types = &(tr_dtype){TR_INT32}, .shapes = &TR_SCALAR, .capacity = 2});
}

/* An enqueue gives `number`, and a dequeue asks for that many. */
static void submit(tr_queue *queue, client *self, tr_queue_action action, int number) {
    static const tr_dtype types[] = {TR_INT32};
    static const tr_node node = {.output_types = types};
    *self = (client){.in = {NULL, tr_scalar_int(TR_INT32, number)}};
    self->call = (tr_call){.node = &node,
                           .input_count = 2,
                           .output_count = 1,
                           .in = self->in,
                           .out = self->out,
                           .resources = &resources};
    assert_ok(tr_queue_submit(queue, &self->call, action, action == TR_ENQUEUE ? 1 : number));
}

static void dismiss(client *clients, int count) {
    for (int i = 0; i < count; i++) {
        tr_call_clear(&clients[i].call);
        tr_tensor_release(clients[i].in[1]);
        tr_tensor_release(clients[i].out[0]);
    }
}

static void assert_waits_for(const client *self, const char *words) {
    tr_text text = {0};
    assert_non_null(self->call.wait);
    self->call.wait->describe(&self->call, &text);
    assert_string_equal(tr_text_string(&text), words);
    tr_text_free(&text);
}

static void a_cancelled_dequeue_leaves_its_elements_to_the_next(void **state) {
    (void)state;
    tr_queue *queue = new_queue();
    client clients[4], *greedy = &clients[0], *next = &clients[1];
    submit(queue, greedy, TR_DEQUEUE_MANY, 3);
    submit(queue, next, TR_DEQUEUE_MANY, 2);
    submit(queue, &clients[2], TR_ENQUEUE, 7);
    submit(queue, &clients[3], TR_ENQUEUE, 8);
    assert_waits_for(greedy, "1 element of queue 'jobs', which holds 0 of 2");
    assert_null(resources.finished);

    greedy->call.wait->withdraw(&greedy->call);
    assert_ptr_equal(resources.finished, &next->call);
    assert_ok(next->call.outcome);
    assert_memory_equal(next->out[0]->data, ((int32_t[]){7, 8}), 2 * sizeof(int32_t));
    dismiss(clients, 4);
    tr_object_release(queue);
}

static void a_close_waits_behind_earlier_enqueues(void **state) {
    (void)state;
    tr_queue *queue = new_queue();
    client clients[5], *blocked = &clients[2], *closer = &clients[3];
    for (int i = 0; i < 3; i++) submit(queue, &clients[i], TR_ENQUEUE, i);
    submit(queue, closer, TR_CLOSE, 0);
    assert_waits_for(blocked, "room for 1 element in queue 'jobs', which holds 2 of 2");
    assert_waits_for(closer, "the earlier enqueues to queue 'jobs', which holds 2 of 2");

    submit(queue, &clients[4], TR_DEQUEUE, 1);
    assert_ptr_equal(resources.finished, &closer->call);
    assert_ptr_equal(closer->call.next_finished, &blocked->call);
    assert_ok(blocked->call.outcome);
    assert_true(queue->closed);
    assert_int_equal(queue->store.count, 2);
    dismiss(clients, 5);
    tr_object_release(queue);
}

static void destroying_a_queue_fails_those_who_wait(void **state) {
    (void)state;
    tr_queue *queue = new_queue();
    client waiter;
    submit(queue, &waiter, TR_DEQUEUE, 1);
    tr_object_release(queue);
    assert_ptr_equal(resources.finished, &waiter.call);
    assert_fails(waiter.call.outcome, TR_CANCELLED, "queue 'jobs' was destroyed");
    dismiss(&waiter, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cancelled_dequeue_leaves_its_elements_to_the_next),
        cmocka_unit_test(a_close_waits_behind_earlier_enqueues),
        cmocka_unit_test(destroying_a_queue_fails_those_who_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
