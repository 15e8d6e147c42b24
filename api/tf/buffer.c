#include "api/tf/buffer.h"

#include "base/memory.h"
#include "proto/message.h"

static void free_data(void *data, size_t length) {
    (void)length;
    free(data);
}

tr_status *tr_buffer_give(TF_Buffer *buffer, void *taken, size_t size) {
    if (!buffer || buffer->data) {
        free(taken);
        return tr_invalid("the result needs an empty TF_Buffer");
    }
    *buffer = (TF_Buffer){taken, size, free_data};
    return NULL;
}

tr_status *tr_buffer_fill(TF_Buffer *buffer, tr_bytes bytes) {
    return tr_buffer_give(buffer, tr_memdup(bytes.data, bytes.size), bytes.size);
}

tr_status *tr_buffer_pack(TF_Buffer *buffer, const void *message) {
    tr_text text = {0};
    tr_status *status = tr_message_pack(message, &text);
    if (!status) status = tr_buffer_fill(buffer, tr_text_bytes(&text));
    tr_text_free(&text);
    return status;
}

TF_Buffer *TF_NewBuffer(void) {
    return tr_alloc(sizeof(TF_Buffer));
}

TF_Buffer *TF_NewBufferFromString(const void *proto, size_t proto_len) {
    TF_Buffer *buffer = TF_NewBuffer();
    *buffer = (TF_Buffer){tr_memdup(proto, proto_len), proto_len, free_data};
    return buffer;
}

void TF_DeleteBuffer(TF_Buffer *buffer) {
    if (buffer && buffer->data_deallocator) buffer->data_deallocator((void *)buffer->data, buffer->length);
    free(buffer);
}

TF_Buffer TF_GetBuffer(TF_Buffer *buffer) {
    return *buffer;
}
