/* Goes through a dataset without actors: all on the caller's thread, and every function fails. */
#pragma once

#include "graph/ops/resource.h"

/* Asks for the first few elements and drops them, if the tensor holds a dataset. `device` stands for its. */
void probe_dataset(const tr_tensor *tensor, tr_resources *device);
