#pragma once

/* Of the plan that feeds one node of a text graph and fetches `y`: the ops of its nodes in order, but for
 * constants and ends. */
void expect_planned_ops(const char *text, const char *feed, const char *want);
