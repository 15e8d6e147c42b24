/* The script of a code point, by ICU's numbers. */
#pragma once

#include "graph/ops/op.h"

typedef struct {
    const void *first;  /* of libunistring's scripts */
    uint8_t codes[256]; /* in its order */
} tr_scripts;

/* For params that begin with a tr_scripts. */
tr_status *tr_scripts_prepare(const tr_node *node, void *params);
/* -1 for a number that is no code point. */
int tr_script_of(const tr_scripts *self, int32_t code);
