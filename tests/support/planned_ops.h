#pragma once

/* Of the plan that feeds one node of a text graph and fetches `y`: the ops of its nodes in order, but for
 * constants and ends. */
const char *planned_ops(const char *text, const char *feed);
/* The same for a plan that only packs weights. */
const char *packing_ops(const char *text, const char *feed);
