/* The one bound on the memory that requests hold: their bodies, their tensors and their unread answers. */
#pragma once

#include "base/status.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* Any thread may use it. */
typedef struct {
    size_t limit;
    atomic_size_t used;
    atomic_bool has_refused; /* since the connections were last swept */
} tr_request_budget;

/* What one request or connection has taken. */
typedef struct {
    tr_request_budget *budget;
    size_t bytes;
} tr_charge;

/* UNAVAILABLE while others hold too much, and RESOURCE_EXHAUSTED if it could never fit. */
tr_status *tr_charge_add(tr_charge *self, size_t bytes, const char *what);
/* Gives back all but so much. */
void tr_charge_reduce(tr_charge *self, size_t bytes);
