#include "graph/plan/splitting.h"

#include "graph/plan/plan.h"

/* The main step as it would be partitioned. Free the draft even if this fails. */
static tr_status *draft_main_step(const tr_survey *survey, const tr_split *split, tr_draft *out) {
    tr_pass_options options = survey->draft.options;
    options.split = split;
    options.partial = options.only_packs = options.keep_nodes = false;
    options.fold_constants = options.soft_placement = true;
    tr_draft_init(out, survey->draft.library, &options);
    const tr_plan_request request = {survey->ends.items, 0, survey->fetch_count,
                                     survey->ends.count - survey->fetch_count};
    TR_TRY(tr_draft_request(out, &request, NULL));
    return tr_optimise(out);
}

/* NULL unless some weight is cut. A main step that cannot be compiled fails when it is asked for. */
static const tr_sharding *choose_sharding(const tr_survey *survey, const tr_split_wish *wish) {
    tr_sharding *sharding = tr_find_candidates(survey, wish);
    if (!sharding) return NULL;
    tr_split *unsharded = tr_split_of(survey, NULL);
    tr_draft draft;
    tr_status *status = draft_main_step(survey, unsharded, &draft);
    if (!status) tr_choose_layouts(&draft, sharding);
    tr_status_free(status);
    tr_draft_free(&draft);
    tr_object_release(unsharded);
    for (int i = 0; i < sharding->layouts.count; i++)
        if (((const tr_weight_layout *)sharding->layouts.entries[i].value)->kind == TR_CUT) return sharding;
    tr_object_release(sharding);
    return NULL;
}

/* The stages are cut a second time, without the weights that turn out to be sharded. */
static tr_status *survey_all(const tr_graph *graph, const tr_pass_options *options, const tr_split_wish *wish,
                             const tr_split *earlier, tr_survey *out) {
    TR_TRY(tr_survey_split(graph, options, wish, earlier, earlier ? tr_split_sharding(earlier) : NULL, out));
    const tr_sharding *sharding = earlier ? NULL : choose_sharding(out, wish);
    if (!sharding) return NULL;
    tr_survey_free(out);
    tr_status *status = tr_survey_split(graph, options, wish, NULL, sharding, out);
    tr_object_release(sharding);
    return status;
}

tr_status *tr_plan_split(const tr_graph *graph, const tr_pass_options *options, const tr_split_wish *wish,
                         const tr_split *earlier, tr_split **out) {
    tr_survey survey;
    tr_status *status = survey_all(graph, options, wish, earlier, &survey);
    if (!status) *out = tr_split_of(&survey, earlier);
    tr_survey_free(&survey);
    return status;
}

tr_status *tr_plan_survey(const tr_graph *graph, const tr_pass_options *options, const tr_split_wish *wish,
                          tr_survey *out) {
    TR_TRY(survey_all(graph, options, wish, NULL, out));
    if (!out->sharding) return NULL;
    tr_split *split = tr_split_of(out, NULL);
    tr_draft draft;
    tr_status *status = draft_main_step(out, split, &draft);
    tr_survey_free(out);
    tr_survey_of_placed(&draft, out);
    tr_object_release(split);
    return status;
}
