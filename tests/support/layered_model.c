#include "tests/support/layered_model.h"

#include "tests/support/scratch.h"
#include "tests/support/text_graph.h"

enum {
    WORDS = 200,
    WIDTH = 16,
    HIDDEN = 192,
};

static int weight_at(int row, int column, int columns) {
    return (row * columns + column) % 7 - 3;
}

static void add_weight(tr_text *text, const char *name, int rows, int columns) {
    tr_text_printf(text, "%s = VarHandleOp() dtype=float shape=<%d,%d> shared_name='%s'\n", name, rows,
                   columns, name);
    tr_text_printf(text, "first_%s = float[%d,%d]", name, rows, columns);
    for (int i = 0; i < rows * columns; i++) tr_text_printf(text, " %d", weight_at(0, i, columns));
    tr_text_printf(text, "\nset_%s = AssignVariableOp(%s, first_%s)\n", name, name, name);
}

const char *write_layered_model(void) {
    tr_text text = {0}, graph_def = {0};
    add_weight(&text, "table", WORDS, WIDTH);
    add_weight(&text, "up", WIDTH, HIDDEN);
    add_weight(&text, "down", HIDDEN, WIDTH);
    tr_text_printf(&text, "set = NoOp(^set_table, ^set_up, ^set_down)\n"
                          "ids = Placeholder() dtype=int32 shape=<?>\n"
                          "x = ResourceGather(table, ids) dtype=float\n"
                          "u = ReadVariableOp(up) dtype=float\n"
                          "d = ReadVariableOp(down) dtype=float\n"
                          "wide = MatMul(x, u)\n"
                          "bent = Relu(wide)\n"
                          "y = MatMul(bent, d)\n");
    graph_def_of_text(text.data, &graph_def);
    const char *path = scratch_file("layered.pb", tr_text_bytes(&graph_def));
    tr_text_free(&text);
    tr_text_free(&graph_def);
    return path;
}

troupe_model *load_layered_model(const char *path, troupe_options options, TF_Status *status) {
    options.init = (const char *[]){"set", NULL};
    return troupe_load(path, &options, status);
}

static void check_row(int word, const float *got) {
    int want[WIDTH] = {0};
    for (int unit = 0; unit < HIDDEN; unit++) {
        int sum = 0;
        for (int i = 0; i < WIDTH; i++) sum += weight_at(word, i, WIDTH) * weight_at(i, unit, HIDDEN);
        for (int i = 0; sum > 0 && i < WIDTH; i++) want[i] += sum * weight_at(unit, i, WIDTH);
    }
    for (int i = 0; i < WIDTH; i++) assert_true(got[i] == (float)want[i]);
}

TF_Code try_layered_model(troupe_model *model, int first, int rows, TF_Status *status) {
    troupe_value in = {"ids", TF_AllocateTensor(TF_INT32, (int64_t[]){rows}, 1, (size_t)rows * 4)},
                 out = {"y"};
    int32_t *ids = TF_TensorData(in.tensor);
    for (int i = 0; i < rows; i++) ids[i] = (first + 67 * i) % WORDS;
    troupe_run(model, &(troupe_step){NULL, &in, 1, &out, 1}, status);
    if (out.tensor) assert_int_equal(TF_TensorElementCount(out.tensor), rows * WIDTH);
    for (int i = 0; out.tensor && i < rows; i += 1 + i / 8)
        check_row(ids[i], (const float *)TF_TensorData(out.tensor) + i * WIDTH);
    TF_DeleteTensor(in.tensor);
    TF_DeleteTensor(out.tensor);
    return TF_GetCode(status);
}
