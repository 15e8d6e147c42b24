#include "mailbox/message.h"

#include "base/block.h"
#include "base/memory.h"

#include <string.h>

void *tr_msg_new(const tr_msg_type *type, uint64_t step, size_t extra) {
    const size_t size = type->size + extra;
    tr_msg *message = memset(tr_allocated(tr_block_alloc(size)), 0, size);
    message->type = type;
    message->size = size;
    message->step = step;
    return message;
}

void tr_msg_free(void *message) {
    tr_msg *self = message;
    if (!self) return;
    if (self->type->clear) self->type->clear(self);
    tr_block_free(self, self->size);
}
