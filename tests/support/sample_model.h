/* Steps on the SavedModel in tests/data/files. */
#pragma once

#include "tests/support/text_graph.h"
#include "troupe.h"

#define SAMPLE_MODEL TEST_DATA "/files/model"

/* Runs the signature that reads its variables, and then the one that reads its table. Returns the first
 * failure's code. A wrong answer fails the test. */
TF_Code try_sample_model(troupe_model *model, TF_Status *status);
