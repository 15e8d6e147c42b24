/* A node's attribute "_class" lists the nodes that it is to be placed with, each as "loc:@name". */
#pragma once

#include "base/text.h"

#define TR_COLOCATION_PREFIX "loc:@"

/* The node that an entry names, or NULL for an entry of another form. */
static inline const char *tr_colocated_name(tr_bytes entry) {
    return tr_starts_with(entry.data, TR_COLOCATION_PREFIX) ? entry.data + strlen(TR_COLOCATION_PREFIX)
                                                            : NULL;
}
