/* Functional control flow as dataflow control around calls. */
#pragma once

#include "graph/passes/rewrite.h"

/* Adds the nodes that replace an If, Case, While or For, and redirects its outputs to them. Each new call has
 * a control input that is live just when the call is to run. A branch's has the attribute "_branch". */
tr_status *tr_lower(tr_draft *draft, tr_node *node);
