/* Keeps docs/ops.md true to the registry. With --rewrite, it writes the page instead. */
#include "base/limits.h"
#include "graph/ir/signature.h"
#include "graph/passes/gradients/rules.h"
#include "proto/file.h"
#include "tests/support/check.h"

static const char page_path[] = "docs/ops.md";

typedef uint32_t type_set; /* a bit for each dtype */

#define ONLY(dtype) ((type_set)1 << (dtype))

/* A set of types is spelt with those groups that it holds whole. */
static const struct {
    const char *name;
    type_set types;
} groups[] = {
    {"floats", ONLY(TR_HALF) | ONLY(TR_BFLOAT16) | ONLY(TR_FLOAT) | ONLY(TR_DOUBLE)},
    {"complex", ONLY(TR_COMPLEX64) | ONLY(TR_COMPLEX128)},
    {"signed", ONLY(TR_INT8) | ONLY(TR_INT16) | ONLY(TR_INT32) | ONLY(TR_INT64)},
    {"unsigned", ONLY(TR_UINT8) | ONLY(TR_UINT16) | ONLY(TR_UINT32) | ONLY(TR_UINT64)},
    {"quantized", ONLY(TR_QINT8) | ONLY(TR_QUINT8) | ONLY(TR_QINT16) | ONLY(TR_QUINT16) | ONLY(TR_QINT32)},
};

static void put_dtypes(tr_text *page, type_set types) {
    for (tr_dtype dtype = TR_FLOAT; dtype < TR_DTYPE_COUNT; dtype++)
        if (types & ONLY(dtype)) tr_text_printf(page, " %s", tr_dtype_name(dtype));
}

static void put_allowed(tr_text *page, const tr_attr *allowed) {
    type_set types = 0;
    for (int i = 0; i < allowed->count; i++) types |= ONLY(allowed->types[i]);
    if (!types) tr_text_printf(page, " any");
    for (size_t i = 0; i < TR_COUNT(groups); i++) {
        if ((types & groups[i].types) != groups[i].types) continue;
        tr_text_printf(page, " %s", groups[i].name);
        types &= ~groups[i].types;
    }
    put_dtypes(page, types);
}

static void put_op(tr_text *page, const tr_op *op) {
    tr_arena arena = {0};
    const tr_signature *signature;
    assert_ok(tr_signature_parse(op, &arena, &signature));
    tr_text_printf(page, "| %s |", op->name);
    const char *separator = "";
    for (const tr_attr_def *attr = signature->attrs; attr < signature->attrs + signature->attr_count;
         attr++) {
        if (attr->kind != TR_ATTR_TYPE) continue;
        tr_text_printf(page, "%s `%s`", separator, attr->name);
        put_allowed(page, &attr->allowed);
        separator = ";";
    }
    tr_text_printf(page, " |%s |\n", tr_has_gradient(op) ? " yes" : "");
    tr_arena_free(&arena);
}

static tr_text make_page(void) {
    int count, listed = 0;
    const tr_op *const *ops = tr_all_ops(&count);
    tr_text rows = {0}, page = {0};
    for (int i = 0; i < count; i++) {
        if (ops[i]->name[0] == '_') continue;
        put_op(&rows, ops[i]);
        listed++;
    }
    tr_text_printf(
        &page,
        "# Ops\n\n"
        "Troupe has these %d ops. `troupe inspect MODEL` names those that a model needs and Troupe "
        "lacks.\n`./dev ops` writes this page from the ops' declarations.\n\n"
        "The second column gives each type attribute and the dtypes that it accepts; an op with "
        "none has fixed types.\nThe third tells whether `TF_AddGradients` can differentiate the op. "
        "Gradients that a model already holds are\nordinary ops.\n\n"
        "| group | dtypes |\n| --- | --- |\n",
        listed);
    for (size_t i = 0; i < TR_COUNT(groups); i++) {
        tr_text_printf(&page, "| %s |", groups[i].name);
        put_dtypes(&page, groups[i].types);
        tr_text_printf(&page, " |\n");
    }
    tr_text_printf(&page, "\n| op | types | gradient |\n| --- | --- | --- |\n%s", rows.data);
    tr_text_free(&rows);
    return page;
}

static void the_page_is_current(void **state) {
    (void)state;
    tr_text wanted = make_page(), found;
    assert_ok(tr_read_file(page_path, TR_MAX_PROTO_BYTES, &found));
    if (!tr_bytes_equal(tr_text_bytes(&found), tr_text_bytes(&wanted)))
        fail_msg("%s is stale: run ./dev ops", page_path);
    tr_text_free(&found);
    tr_text_free(&wanted);
}

int main(int argc, char **argv) {
    if (argc > 1 && tr_streq(argv[1], "--rewrite")) {
        tr_text page = make_page();
        assert_ok(tr_write_file(page_path, tr_text_bytes(&page)));
        tr_text_free(&page);
        return 0;
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_page_is_current)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
