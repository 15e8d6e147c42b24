/* One spelling for a FunctionDef, whose maps and nodes may be serialized in any order. */
#pragma once

#include "base/text.h"

/* Appends bytes that are equal for equal definitions. They are only for comparing. */
tr_status *tr_canonical_function(tr_bytes definition, tr_text *out);
