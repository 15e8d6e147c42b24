/* Sounds as WAV files. */
#pragma once

#include "base/tensor.h"

/* Samples in [-1, 1], frame by frame, become 16-bit PCM. */
tr_status *tr_encode_wav(const float *samples, int64_t frames, int64_t channels, int64_t rate,
                         tr_string *out);
