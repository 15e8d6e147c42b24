/* troupe run: one step, whose outputs are printed, written or checked. */
#include "cli/model/step.h"
#include "cli/values/compare.h"
#include "cli/values/json.h"
#include "cli/values/npz.h"
#include "cli/values/numbers.h"
#include "proto/file.h"

static const double usual_tolerance = 1e-5;

/* ---- Files, checked before the step runs ---- */

static tr_status *check_file_name(const char *flag, const char *path, const tr_command_step *step) {
    if (step->fetches.count == 0) return tr_invalid("%s needs outputs; add --fetch", flag);
    if (tr_ends_with(path, ".npz") || (tr_ends_with(path, ".npy") && step->fetches.count == 1)) return NULL;
    return tr_invalid("%s takes a .npz file, or for one output a .npy, not '%s'", flag, path);
}

static tr_status *check_output_file(const char *path, const tr_command_step *step) {
    TR_TRY(check_file_name("-o", path, step));
    tr_output_file trial;
    TR_TRY(tr_output_open(path, &trial));
    tr_output_abandon(&trial);
    return NULL;
}

static tr_status *read_expected(const char *path, const tr_command_step *step, tr_named_tensors *out) {
    TR_TRY(check_file_name("--expect", path, step));
    const tr_words *fetched = &step->fetch_names;
    if (tr_ends_with(path, ".npy")) {
        tr_vec_push(out, (tr_named_tensor){fetched->items[0]});
        return tr_npy_read(path, &out->items[0].tensor);
    }
    TR_TRY(tr_npz_read(path, NULL, step->arena, out));
    for (int i = 0; i < out->count; i++) {
        int at = 0;
        while (at < fetched->count && !tr_streq(fetched->items[at], out->items[i].name)) at++;
        if (at < fetched->count) continue;
        const char *names = fetched->items[0];
        for (at = 1; at < fetched->count; at++)
            names = tr_arena_format(step->arena, "%.500s, %s", names, fetched->items[at]);
        return tr_invalid("'%s' has the array '%s', but the outputs are %s", path, out->items[i].name, names);
    }
    return NULL;
}

/* ---- Outputs ---- */

/* Unless a tolerance is asked for, integers must be equal: ids and counts that are close are still wrong. */
static double tolerance_for(const tr_options *options, tr_dtype dtype) {
    if (options->tolerance >= 0) return options->tolerance;
    return tr_kind_of(tr_part_type(dtype)) == TR_KIND_FLOAT ? usual_tolerance : 0;
}

static tr_status *compare_outputs(const tr_options *options, const tr_named_tensors *outputs,
                                  const tr_named_tensors *expected) {
    tr_text findings = {0};
    for (int i = 0; i < expected->count; i++) {
        const tr_named_tensor *wanted = &expected->items[i];
        const tr_tensor *got = tr_named_tensor_find(outputs, wanted->name);
        tr_status *difference = tr_compare_tensors(got, wanted->tensor, tolerance_for(options, got->dtype));
        if (difference) tr_text_printf(&findings, "\n  %s: %s", wanted->name, difference->message);
        tr_status_free(difference);
    }
    tr_status *err = NULL;
    if (findings.size > 0)
        err = tr_error(TR_FAILED_PRECONDITION, "the outputs do not match '%s':%s", options->expect,
                       findings.data);
    tr_text_free(&findings);
    return err;
}

static tr_status *put_as_json(const tr_named_tensors *outputs, bool with_values, tr_text *text) {
    tr_text_printf(text, "{\"outputs\":{");
    for (int i = 0; i < outputs->count; i++) {
        const tr_tensor *tensor = outputs->items[i].tensor;
        if (i > 0) tr_text_printf(text, ",");
        tr_put_json(text, tr_json_text(outputs->items[i].name));
        tr_text_printf(text, ":{\"dtype\":\"%s\",\"shape\":", tr_dtype_name(tensor->dtype));
        tr_put_json(text, tr_json_shape(&tensor->shape));
        if (with_values) {
            tr_text_printf(text, ",\"values\":");
            TR_TRY(tr_put_values(text, tensor, TR_VALUES_STRICT));
        }
        tr_text_printf(text, "}");
    }
    tr_text_printf(text, "}}\n");
    return NULL;
}

static tr_status *put_for_people(const tr_named_tensors *outputs, tr_text *text) {
    for (int i = 0; i < outputs->count; i++) {
        const tr_tensor *tensor = outputs->items[i].tensor;
        tr_text_printf(text, "%s%s %s%s\n", i ? "\n" : "", outputs->items[i].name,
                       tr_dtype_name(tensor->dtype), tr_shape_text(&tensor->shape).text);
        TR_TRY(tr_put_values(text, tensor, TR_VALUES_FOR_PEOPLE));
        tr_text_printf(text, "\n");
    }
    return NULL;
}

static tr_status *print_outputs(const tr_options *options, const tr_named_tensors *outputs) {
    tr_text text = {0};
    tr_status *err = NULL;
    if (options->json)
        err = put_as_json(outputs, !options->output, &text);
    else if (!options->output)
        err = put_for_people(outputs, &text);
    if (!err) fputs(tr_text_string(&text), stdout);
    tr_text_free(&text);
    return err;
}

static tr_status *run_step(tr_invocation *invocation, tr_named_tensors *expected, tr_named_tensors *outputs) {
    const tr_options *options = &invocation->options;
    tr_command_step *step;
    TR_TRY(tr_command_step_load(invocation, &step));
    TR_TRY(tr_command_step_prepare(step, false));
    if (options->output) TR_TRY(check_output_file(options->output, step));
    if (options->expect) TR_TRY(read_expected(options->expect, step, expected));

    invocation->is_working = true;
    TR_TRY(tr_command_step_initialise(step));
    TR_TRY(tr_command_step_run(step, outputs));
    if (options->output)
        TR_TRY(tr_ends_with(options->output, ".npy") ? tr_npy_write(options->output, outputs->items[0].tensor)
                                                     : tr_npz_write(options->output, outputs));
    TR_TRY(compare_outputs(options, outputs, expected));
    return print_outputs(options, outputs);
}

static tr_status *run(tr_invocation *invocation) {
    tr_named_tensors expected = {0}, outputs = {0};
    tr_status *err = run_step(invocation, &expected, &outputs);
    tr_named_tensors_free(&expected);
    tr_named_tensors_free(&outputs);
    return err;
}

const tr_command tr_run_command = {
    .name = "run",
    .operands = "MODEL",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Runs a model once, and prints, writes or checks its outputs.",
    .example = "troupe run my_model --feed x=inputs.npy -o outputs.npz",
    .flag_groups =
        TR_FLAGS_MODEL | TR_FLAGS_SPLIT | TR_FLAGS_CLUSTER | TR_FLAGS_SESSION | TR_FLAGS_STEP | TR_FLAGS_RUN,
    .run = run,
};
