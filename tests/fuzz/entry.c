/* Where libFuzzer enters a target. */
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    try_input((tr_bytes){(const char *)data, size});
    return 0;
}
