#include "tests/support/waiting.h"

#include "tests/support/check.h"

void latch_raise(latch *self) {
    latch_done(self, NULL);
}

void latch_done(void *context, const TF_Status *status) {
    latch *self = context;
    pthread_mutex_lock(&self->lock);
    if (status && TF_GetCode(status)) self->code = TF_GetCode(status);
    self->count++;
    pthread_cond_broadcast(&self->raised);
    pthread_mutex_unlock(&self->lock);
}

void latch_wait(latch *self, int count) {
    pthread_mutex_lock(&self->lock);
    while (self->count < count) pthread_cond_wait(&self->raised, &self->lock);
    pthread_mutex_unlock(&self->lock);
}

int latch_count(latch *self) {
    pthread_mutex_lock(&self->lock);
    const int count = self->count;
    pthread_mutex_unlock(&self->lock);
    return count;
}

TF_Tensor *float_scalar(float value) {
    TF_Tensor *tensor = TF_AllocateTensor(TF_FLOAT, NULL, 0, sizeof value);
    *(float *)TF_TensorData(tensor) = value;
    return tensor;
}

float take_float(TF_Tensor *tensor) {
    assert_non_null(tensor);
    const float value = *(float *)TF_TensorData(tensor);
    TF_DeleteTensor(tensor);
    return value;
}

static void run_gate(void *state, const troupe_invocation *call, TF_Status *status) {
    (void)status;
    gate *self = state;
    pthread_mutex_lock(&self->entered.lock);
    pthread_getname_np(pthread_self(), self->thread, sizeof self->thread);
    self->threads = call->threads;
    const int turn = ++self->entered.count;
    pthread_cond_broadcast(&self->entered.raised);
    pthread_mutex_unlock(&self->entered.lock);
    latch_wait(&self->opened, turn);
    call->outputs[0] = float_scalar(*(const float *)TF_TensorData(call->inputs[0]));
}

gate *use_gate(int open) {
    static gate only = {LATCH, LATCH};
    troupe_register_op(
        &(troupe_op){"Gate", "x: float", "y: float", .stateful = 1, .kernel = {run_gate, .context = &only}},
        NULL);
    only.entered.count = 0;
    only.opened.count = open ? INT32_MAX : 0;
    return &only;
}
