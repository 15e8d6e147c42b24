/* One copy of each weight for all the replicas on a host. Their workers inherit one file without a name, put
 * their weights in it unless equal bytes are there already, and map those. Nothing in it ever changes, so it
 * outlasts any worker, and it goes with the last process that has it. */
#pragma once

#include "base/tensor.h"

/* An empty file, as a descriptor that closes on exec. */
tr_status *tr_interned_file_new(int *out);
/* Has this process use one. Before any thread starts. */
void tr_intern_weights_in(int file);

/* Replaces a large tensor of numbers with its shared copy. It stays as it is if this process has no such
 * file, or if there is no room. Any thread. */
void tr_intern_weight(tr_tensor **tensor);
