/* From internal statuses to a program's TF_Status. */
#pragma once

#include "base/status.h"
#include "tensorflow/c/tf_status.h"

#include <stdbool.h>

/* Puts the outcome in `out`, which may be NULL, and returns whether it is a success. */
bool tr_report(TF_Status *out, tr_status *taken);
/* The other way. Deletes the status. */
tr_status *tr_outcome_of(TF_Status *status);
