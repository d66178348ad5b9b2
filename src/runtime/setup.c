#include "runtime/setup.h"

#include "base/system.h"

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
    if (setup->options.start == MT_RUN_TO_TRAIN && !setup->reads_collections)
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
    if (c->drop_last && setup->train_set.count > c->batch_size)
        stream.left_over = setup->train_set.count % c->batch_size;
    return (mt_loader_spec){stream, &setup->buckets, setup->config.batch_size, .survey = &setup->survey};
}

mt_loader_spec mt_setup_valid_loader(const mt_setup *setup)
{
    mt_stream_spec stream = stream_of(setup, &setup->valid_set, false);
    stream.watched_as = "valid_set_list";
    return (mt_loader_spec){stream, &setup->buckets, setup->micro_batch, true, &setup->survey};
}

mt_status mt_explain_bad_sample(const mt_setup *setup, mt_status status, mt_error *err)
{
    if (status == MT_BAD_INPUT && !setup->config.skip_bad_samples)
        mt_error_prefix(err, "a bad sample, which --skip_bad_samples true would leave out");
    return status;
}
