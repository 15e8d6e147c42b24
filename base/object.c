#include "base/object.h"

#include "base/block.h"
#include "base/memory.h"

#include <string.h>

void *tr_object_new(const tr_class *class) {
    tr_object *object = memset(tr_allocated(tr_block_alloc(class->size)), 0, class->size);
    atomic_init(&object->refs, 1);
    object->class = class;
    return object;
}

void *tr_object_retain(const void *object) {
    if (object) tr_ref(&((const tr_object *)object)->refs);
    return (void *)object;
}

void tr_object_release(const void *object) {
    tr_object *self = (tr_object *)object;
    if (!self || !tr_unref(&self->refs)) return;
    if (self->class->clear) self->class->clear(self);
    tr_block_free(self, self->class->size);
}
