/* What the files of one variant give each other. */
#pragma once

#include "base/memory.h"
#include "graph/math/isa.h"
#include "graph/math/variants/lanes.h"

extern const tr_vector_loops VARIANT(tr_vector_loops);
