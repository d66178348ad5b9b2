#include "runtime/setup.h"

#include "base/system.h"

enum { SAMPLES_TRIED = 256 }; /* to find a good one, after a bad one */

void mt_setup_free(mt_setup *setup)
{
    mt_plan_free(&setup->plan);
    mt_set_free(&setup->valid_set);
    mt_set_free(&setup->train_set);
    for (int p = 0; p < setup->program_count; p++)
        mt_graph_free(&setup->graphs[p]);
    mt_model_spec_free(&setup->model_spec);
    mt_settings_destroy(setup->settings);
    mt_start_close(&setup->start);
    mt_folder_close(&setup->folder);
    mt_heap_free(&setup->heap);
}

void mt_setup_log_unused_keys(const mt_setup *setup)
{
    mt_config c = setup->options.start == MT_RUN_TO_EVALUATE
                      ? mt_start_named_by_user(&setup->config, setup->settings)
                      : setup->config;
    c.device = setup->backend ? setup->backend->name : c.device;
    c.valid_set_list = setup->options.awaits_arrays ? MT_PREDICTOR_SET : c.valid_set_list;
    /* For the conditions, valid_share says whether the validation samples are taken from train_set_list. */
    c.valid_share = c.valid_set_list ? c.valid_set_list == c.train_set_list
                                     : c.valid_share > 0 || setup->valid_set.count > 0;
    const mt_used_keys tables[] = {
        {mt_model_keys(setup->model), setup->model_state, setup->model->settings.uses},
        {setup->keys, &c, mt_config_uses}};
    if (setup->options.job)
        mt_log_unused_keys(setup->settings, setup->options.job, tables, MT_COUNT(tables),
                           &setup->options.logger);
}

int mt_setup_ranks(const mt_setup *setup)
{
    return setup->options.ranks > 0 ? setup->options.ranks : mt_world.count;
}

int64_t mt_setup_share(const mt_setup *setup, const mt_set *set)
{
    const int64_t batch = setup->config.batch_size;
    return mt_ceil_div(set->count > 0 ? mt_min(batch, set->count) : batch, mt_setup_ranks(setup));
}

bool mt_setup_gives_tokens(const mt_setup *setup)
{
    return setup->options.gives_arrays && setup->config.with_tokens;
}

bool mt_setup_is_run_output(const void *setup, const char *path, bool is_folder)
{
    const mt_setup *s = setup;
    if (is_folder) /* save_dir counts before it holds a run, so that a resumed run finds the same files */
        return mt_folder_is_ours(path) ||
               (s->options.start == MT_RUN_TO_TRAIN && mt_is_same_file(path, s->config.save_dir));
    char folder[MT_PATH_MAX];
    mt_error too_long;
    return (strcmp(mt_path_name(path), MT_RUN_LOG) == 0 || strcmp(mt_path_name(path), MT_RUN_SKIPPED) == 0) &&
           mt_path_folder(folder, path, &too_long) == MT_OK && mt_folder_is_ours(folder);
}

static mt_stream_spec stream_of(const mt_setup *setup, const mt_set *set, bool shuffle)
{
    const mt_config *c = &setup->config;
    return (mt_stream_spec){set,
                            &setup->model_spec.layout,
                            &setup->model->data.reader,
                            setup->model_state,
                            shuffle,
                            (uint64_t)c->seed,
                            setup->workers,
                            .skips_bad = c->skip_bad_samples,
                            .batch_size = c->batch_size};
}

mt_stream_spec mt_setup_survey_stream(const mt_setup *setup, const mt_set *set, bool shuffle)
{
    mt_stream_spec stream = stream_of(setup, set, shuffle);
    stream.workers = (int)mt_max(setup->workers, mt_min(mt_usable_cores(), 16));
    if ((setup->options.start == MT_RUN_TO_TRAIN || mt_world.count > 1) && !setup->reads_collections)
        stream.records = setup->model->data.records;
    return stream;
}

mt_loader_spec mt_setup_train_loader(const mt_setup *setup)
{
    const mt_config *c = &setup->config;
    mt_stream_spec stream = stream_of(setup, &setup->train_set, setup->options.trains && c->shuffle);
    stream.augment = setup->options.trains;
    stream.first_position = setup->first_position;
    stream.watched_as = "train_set_list";
    stream.rank = mt_world.rank;
    stream.ranks = mt_setup_ranks(setup);
    if (c->drop_last && setup->train_set.count > c->batch_size)
        stream.left_over = setup->train_set.count % c->batch_size;
    return (mt_loader_spec){stream, &setup->buckets, setup->config.batch_size, .survey = &setup->survey};
}

mt_loader_spec mt_setup_valid_loader(const mt_setup *setup)
{
    mt_stream_spec stream = stream_of(setup, &setup->valid_set, false);
    stream.watched_as = "valid_set_list";
    stream.rank = mt_world.rank;
    stream.ranks = mt_setup_ranks(setup);
    stream.batch_size = setup->micro_batch * stream.ranks;
    return (mt_loader_spec){stream, &setup->buckets, stream.batch_size, true, &setup->survey};
}

mt_status mt_explain_bad_sample(const mt_setup *setup, mt_status status, mt_error *err)
{
    if (status == MT_BAD_INPUT && !setup->config.skip_bad_samples)
        mt_error_prefix(err, "a bad sample, which --skip_bad_samples true would leave out");
    return status;
}

mt_status mt_setup_survey(const mt_setup *setup, mt_stream_spec stream, int64_t most, mt_survey *survey,
                          mt_error *err)
{
    mt_status status = mt_survey_stream(survey, &stream, most, err);
    if (status != MT_BAD_INPUT || stream.skips_bad)
        return status;
    /* Skipping is a way out only if it leaves some samples. */
    mt_error last;
    stream.skips_bad = true;
    if (survey->samples > 0 || mt_survey_stream(survey, &stream, SAMPLES_TRIED, &last) == MT_OK)
        return mt_explain_bad_sample(setup, status, err);
    return survey->bad_samples > 1 ? mt_error_prefix(err, "all %lld samples tried are bad; the first",
                                                     (long long)survey->bad_samples)
                                   : status;
}
