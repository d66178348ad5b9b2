#include "runtime/validation.h"

#include "data/open.h"

#include <math.h>

/* An evaluation holds out the samples that its weights' run did. Any others would have been trained on. */
static void follow_run(mt_setup *setup)
{
    mt_config *c = &setup->config;
    const json_t *recorded = json_object_get(setup->start.recipe, "settings");
    if (c->valid_share < 0)
        c->valid_share = json_number_value(json_object_get(recorded, "valid_share"));
    if (!mt_settings_has(setup->settings, "valid_seed"))
        c->valid_seed = json_integer_value(json_object_get(recorded, "valid_seed"));
}

/* A set that cannot be listed has none. Opening it will say why. */
static mt_usual_validation usual_validation(const char *where, mt_set_spec spec)
{
    mt_usual_validation usual = {false};
    mt_set listed;
    mt_error ignored;
    if (!spec.format || !spec.format->usual_validation || strcmp(where, MT_IN_MEMORY) == 0)
        return usual;
    spec.only_lists = true;
    spec.logger = &(mt_logger){0};
    if (mt_set_open(&listed, where, &spec, &ignored) == MT_OK && listed.files.count > 0)
        usual = spec.format->usual_validation(&listed.files);
    mt_set_free(&listed);
    return usual;
}

bool mt_shares_files(const mt_setup *setup)
{
    const mt_config *c = &setup->config;
    return c->train_set_list && mt_file_exists(c->train_set_list) &&
           (!c->valid_set_list || mt_is_same_file(c->train_set_list, c->valid_set_list));
}

static mt_status refuse_share(const mt_setup *setup, mt_error *err)
{
    return mt_fail(err, MT_BAD_INPUT,
                   "%s: valid_share is set, but this data is split in time order: give split_sizes instead",
                   mt_settings_origin(setup->settings, "valid_share"));
}

mt_status mt_choose_validation(mt_setup *setup, const mt_set_spec *spec, mt_error *err)
{
    mt_config *c = &setup->config;
    const bool evaluates = setup->options.start == MT_RUN_TO_EVALUATE;
    if (c->valid_share < 0 && c->valid_share != -1)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: valid_share is %g; expected 0 to 0.99, or -1 to leave it to the data",
                       mt_settings_origin(setup->settings, "valid_share"), c->valid_share);
    if (c->valid_set_list || !c->train_set_list || setup->options.job == MT_JOB_PACK)
        return MT_OK;
    if (spec->format && spec->format->splits_in_time)
        return c->valid_share < 0 ? MT_OK : refuse_share(setup, err);
    if (evaluates)
        follow_run(setup);
    if (c->valid_share >= 0)
        return MT_OK;
    const mt_usual_validation usual = usual_validation(c->train_set_list, *spec);
    if (usual.has_split && setup->options.valid_set != MT_UNUSED) {
        c->valid_set_list = c->train_set_list;
        mt_log(spec->logger, "valid_set_list is not set, so it is train_set_list, which has a second split");
    } else if (usual.share > 0 && !evaluates) {
        c->valid_share = usual.share;
    }
    return MT_OK;
}

bool mt_holds_out_share(const mt_setup *setup)
{
    const mt_config *c = &setup->config;
    return c->valid_share > 0 && c->train_set_list && !c->valid_set_list && setup->options.job != MT_JOB_PACK;
}

/* The draw depends on the number of samples, so a set that has grown or shrunk holds out other ones. */
static void warn_of_other_draw(const mt_setup *setup, int64_t samples, int64_t held)
{
    const json_t *settings = json_object_get(setup->start.recipe, "settings");
    const json_t *data = json_object_get(setup->start.recipe, "data");
    const int64_t step = mt_max(1, json_integer_value(json_object_get(settings, "train_subsample_step")));
    const int64_t trained =
        json_integer_value(json_object_get(json_object_get(data, "train_set_list"), "samples"));
    if (setup->options.start != MT_RUN_TO_EVALUATE || trained == 0 ||
        trained == mt_ceil_div(samples - held, step))
        return;
    mt_log(
        &setup->options.logger,
        "warning: the weights were trained on %lld samples, but this division leaves %lld for training. So "
        "it is not their run's, and may hold out samples that they were trained on. To take all of a set, "
        "give it as --valid_set_list",
        (long long)trained, (long long)mt_ceil_div(samples - held, step));
}

mt_status mt_hold_out_share(const mt_setup *setup, mt_set *set, mt_set *held, mt_error *err)
{
    const mt_config *c = &setup->config;
    const int64_t count = mt_max(1, mt_min(llround(c->valid_share * (double)set->count), set->count - 1));
    if (set->count < 2 || set->mix.count > 0)
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s: %s, so no share of it can be held out: give a valid_set_list, or set valid_share to 0",
            c->train_set_list, set->count < 2 ? "has only one sample" : "is drawn by weight");
    mt_log(
        &setup->options.logger,
        "valid_set_list is not set, so valid_share %g holds out %lld of the %lld samples of train_set_list%s",
        c->valid_share, (long long)count, (long long)set->count,
        setup->options.trains ? "; --valid_share 0 trains on all" : "");
    warn_of_other_draw(setup, set->count, count);
    return mt_set_divide(set, held, count, (uint64_t)c->valid_seed, err);
}
