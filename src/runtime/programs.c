#include "runtime/programs.h"

typedef enum program_kind { WITHOUT_DROPOUT, WITH_DROPOUT, PREDICTING, PREDICTING_WITH_EMA } program_kind;

static int add_program(mt_setup *setup, program_kind kind)
{
    mt_scope root =
        mt_graph_start(&setup->graphs[setup->program_count], &setup->model_spec, kind == WITH_DROPOUT);
    root.graph->predicts = kind >= PREDICTING;
    if (kind == PREDICTING_WITH_EMA)
        mt_use_ema(root);
    setup->model->graph.build(setup->model_state, root);
    return setup->program_count++;
}

static mt_status output_tokens(mt_setup *setup, mt_error *err)
{
    mt_scope root = {&setup->graphs[setup->forward_program], ""};
    mt_value tokens = root.graph->encoding.tokens;
    MT_TRY(mt_graph_check(root.graph, err));
    if (!tokens.id)
        return mt_fail(err, MT_BAD_INPUT, "%s: with_tokens is true, but model %s has no tokens: leave it out",
                       mt_settings_origin(setup->settings, "with_tokens"), setup->model->name);
    int axis = mt_shape_of(root, tokens).axis;
    setup->tokens_output = root.graph->output_count;
    mt_mark_output(root, "encoding", mt_convert(root, tokens, MT_F32),
                   axis == MT_SAMPLES ? MT_ONE_PER_SAMPLE : setup->model_spec.layout.axes[axis].most);
    return MT_OK;
}

/* Ranks exchange their gradients before the update, so theirs is a program of its own. */
static void add_update(mt_setup *setup)
{
    const mt_config *c = &setup->config;
    mt_scope root = {&setup->graphs[setup->gradient_program], ""};
    if (mt_setup_ranks(setup) > 1) {
        setup->update_program = setup->program_count++;
        root = mt_graph_start(&setup->graphs[setup->update_program], &setup->model_spec, true);
        root.graph->exchanging_ranks = mt_setup_ranks(setup);
    }
    mt_optimize(root, (mt_adamw){c->adam_beta1, c->adam_beta2, c->adam_epsilon, c->weight_decay,
                                 c->max_grad_norm, c->use_ema ? 1 - c->ema_decay : 0});
}

mt_status mt_build_programs(mt_setup *setup, const mt_fusion *fusion, mt_error *err)
{
    const mt_config *c = &setup->config;
    const mt_job_options *job = &setup->options;
    bool evaluates = setup->valid_set.count > 0 || job->awaits_arrays;
    bool has_ema = job->trains ? c->use_ema : mt_start_has_ema(&setup->start) && !c->use_ema_weights;
    program_kind with_gradients = job->trains || job->dropout ? WITH_DROPOUT : WITHOUT_DROPOUT;
    while (setup->program_count > 0)
        mt_graph_free(&setup->graphs[--setup->program_count]);
    setup->model_spec.fusion = fusion;
    setup->gradient_program = job->trains || job->differentiates ? add_program(setup, with_gradients) : -1;
    setup->forward_program = evaluates ? add_program(setup, PREDICTING) : -1;
    setup->ema_program =
        evaluates && has_ema && !job->without_ema ? add_program(setup, PREDICTING_WITH_EMA) : -1;
    setup->update_program = setup->tokens_output = -1;
    if (evaluates && mt_setup_gives_tokens(setup))
        MT_TRY(output_tokens(setup, err));
    if (setup->gradient_program >= 0)
        mt_differentiate((mt_scope){&setup->graphs[setup->gradient_program], ""});
    if (job->trains)
        add_update(setup);
    for (int p = 0; p < setup->program_count; p++) {
        mt_scope root = {&setup->graphs[p], ""};
        if (job->without_metrics)
            mt_prune(root);
        mt_fuse(root);
        mt_group(root);
        mt_defer_sums(root);
        MT_TRY(mt_graph_check(&setup->graphs[p], err));
    }
    return MT_OK;
}
