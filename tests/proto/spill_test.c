#include "proto/spill.h"
#include "tests/support/check.h"

#include <stdlib.h>

static tr_tensor *spilled_in(const char *folder) {
    tr_tensor *tensor = NULL;
    assert_ok(tr_tensor_new(TR_FLOAT, &TR_SHAPE(3, 5000), &tensor));
    for (int i = 0; i < 15000; i++) ((float *)tensor->data)[i] = (float)i;
    setenv("TMPDIR", folder, 1);
    tr_spill(&tensor);
    tr_unload_spilled(tensor);
    assert_true(tr_shape_equal(&tensor->shape, &TR_SHAPE(3, 5000)));
    for (int i = 0; i < 15000; i++) assert_int_equal(tr_int_at(tensor, i), i);
    return tensor;
}

static void a_spilled_tensor_keeps_its_values_and_is_copied_to_be_changed(void **state) {
    (void)state;
    tr_tensor *tensor = spilled_in("/dev/shm");
    assert_non_null(tensor->foreign);
    assert_false(tr_tensor_is_unique(tensor));
    tr_tensor_release(tensor);
}

static void without_a_folder_it_stays_in_memory(void **state) {
    (void)state;
    tr_tensor *tensor = spilled_in("/no/such/folder");
    assert_null(tensor->foreign);
    tr_tensor_release(tensor);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_spilled_tensor_keeps_its_values_and_is_copied_to_be_changed),
        cmocka_unit_test(without_a_folder_it_stays_in_memory)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
