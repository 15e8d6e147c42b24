/* Tensors that live as long as an arena. */
#pragma once

#include "base/arena.h"
#include "base/tensor.h"

/* Takes the reference, and releases it when the arena is freed. Returns the tensor, which may be NULL. */
tr_tensor *tr_arena_hold(tr_arena *arena, tr_tensor *taken);
