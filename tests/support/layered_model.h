/* A table and two layers, large enough for `--split layers` to cut each. All its numbers are whole, so every
 * split gives the same bits. */
#pragma once

#include "troupe.h"

/* Writes its GraphDef file, and gives the path. Not for several threads at once. */
const char *write_layered_model(void);
/* Adds the node that fills its weights to the options. */
troupe_model *load_layered_model(const char *path, troupe_options options, TF_Status *status);
/* Runs a step on so many rows, which `first` picks. A wrong answer fails the test. */
TF_Code try_layered_model(troupe_model *model, int first, int rows, TF_Status *status);
