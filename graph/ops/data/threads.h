/* The resource that ThreadPoolHandle makes. Only its device touches it. */
#pragma once

#include "base/object.h"

typedef struct {
    tr_object object;
    char *name;
    int threads, cap;   /* as in a tr_placement */
    tr_object *started; /* the pool itself, once a pipeline has needed it */
} tr_thread_pool;

extern const tr_class tr_thread_pool_class;
