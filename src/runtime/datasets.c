#include "runtime/datasets.h"

#include "base/system.h"
#include "data/array_set.h"
#include "data/open.h"
#include "data/watch.h"
#include "runtime/host_memory.h"
#include "runtime/split.h"
#include "runtime/validation.h"

static mt_status refuse_unset(const char *key, const mt_data_format *format, mt_error *err)
{
    if (!format)
        return mt_fail(err, MT_BAD_INPUT, "%s is not set: give " MT_SYNTHETIC_PREFIX "COUNT", key);
    return mt_fail(err, MT_BAD_INPUT,
                   "%s is not set: give a folder of %s files or a JSON list of them, in the settings file or "
                   "as --%s PATH",
                   key, format->filter.kinds, key);
}

int mt_bulk_threads(const mt_setup *setup)
{
    const bool is_flag = mt_settings_source(setup->settings, "num_workers") == MT_BY_FLAG;
    return is_flag && setup->config.num_workers > 0 ? (int)setup->config.num_workers : mt_usable_cores();
}

/* Whether the job continues a run whose set had the samples that a list's sidecars now mark. */
static bool began_with_marked(const mt_setup *setup, const mt_set *set, const mt_set_spec *spec)
{
    const json_t *recorded = json_object_get(json_object_get(setup->start.recipe, "data"), spec->key);
    const int64_t samples = json_integer_value(json_object_get(recorded, "samples"));
    return setup->start.kind == MT_START_CONTINUE && set->files.folder_length == 0 && !spec->trusts_lists &&
           samples != mt_ceil_div(set->count, spec->subsample_step) &&
           samples == mt_ceil_div(set->count + set->files.marked, spec->subsample_step);
}

static mt_status open_on_disk(const mt_setup *setup, mt_set *set, const char *where, mt_set_spec *spec,
                              mt_error *err)
{
    MT_TRY(mt_set_open(set, where, spec, err));
    if (!began_with_marked(setup, set, spec))
        return MT_OK;
    mt_log(spec->logger,
           "%s: the run in save_dir began with the marked samples, so it goes on as with filter_lists false",
           spec->key);
    spec->trusts_lists = true;
    mt_set_free(set);
    return mt_set_open(set, where, spec, err);
}

static mt_set_spec spec_of(mt_setup *setup, const mt_data_format *format, bool for_training)
{
    const mt_model *model = setup->model;
    return (mt_set_spec){format,
                         model->data.records,
                         model->name,
                         setup->model_state,
                         for_training ? "train_set_list" : "valid_set_list",
                         for_training,
                         &setup->options.logger,
                         .only_predicts = setup->options.only_predicts,
                         .runs = {mt_setup_is_run_output, setup},
                         .threads = mt_bulk_threads(setup),
                         .trusts_lists = !setup->config.filter_lists,
                         .draws_by_weight = for_training &&
                                            (setup->options.trains || setup->options.job == MT_JOB_NORMALIZE),
                         .split = MT_SPLIT_TRAIN,
                         .skips_bad = setup->config.skip_bad_samples,
                         .only_packs = setup->options.job == MT_JOB_PACK,
                         .training = setup->train_set.common.collection,
                         .shares_series = mt_shares_files(setup),
                         .normalization = setup->start.lends_settings ? setup->start.normalization : NULL};
}

/* Leaves a set that has just been opened with the samples that the job takes. */
static mt_status choose_samples(mt_setup *setup, mt_set *set, const mt_set_spec *spec, mt_error *err)
{
    mt_set *held = NULL;
    if (mt_holds_out_share(setup) && spec->split == MT_SPLIT_TRAIN) {
        if (setup->options.valid_set != MT_UNUSED && strcmp(setup->config.split, "train") != 0)
            held = &setup->valid_set;
        MT_TRY(mt_hold_out_share(setup, set, held, err));
    }
    if (held != set)
        mt_set_thin(set, spec->subsample_step);
    return MT_OK;
}

static mt_status open_set(mt_setup *setup, const mt_data_format *format, bool for_training, mt_error *err)
{
    const char *where = for_training ? setup->config.train_set_list : setup->config.valid_set_list;
    mt_need need = for_training ? setup->options.train_set : setup->options.valid_set;
    mt_set *set = for_training ? &setup->train_set : &setup->valid_set;
    mt_set_spec spec = spec_of(setup, format, for_training);
    const char *key = spec.key;
    if (!for_training)
        MT_TRY(mt_follow_split(setup, &spec, &where, err));
    if (!where && need == MT_REQUIRED)
        return refuse_unset(key, format, err);
    if (!where || need == MT_UNUSED)
        return MT_OK;
    const bool thins =
        spec.split == MT_SPLIT_TRAIN && !spec.needs_named_split && setup->options.job != MT_JOB_PACK;
    spec.subsample_step = thins ? setup->config.train_subsample_step : 1;
    const bool is_in_memory = strcmp(where, MT_IN_MEMORY) == 0;
    mt_status status = MT_OK;
    if (!set->is_borrowed) { /* else it has been held out of the training set */
        status = is_in_memory ? mt_open_memory_set(set, setup->settings, &spec, err)
                              : open_on_disk(setup, set, where, &spec, err);
        status = status == MT_OK ? choose_samples(setup, set, &spec, err) : status;
    }
    if (status == MT_OK)
        return for_training || is_in_memory ? MT_OK : mt_set_watch(set, where, &spec, err);
    if (err->status == MT_NO_MEMORY && setup->reads_collections)
        mt_advise_smaller_data(err);
    return mt_error_prefix(err, "%s", spec.key);
}

static mt_status declare_layout(mt_setup *setup, mt_error *err)
{
    const mt_start *start = &setup->start;
    const char *head = setup->model->graph.optional_prefix;
    mt_declaration from = {setup->settings,
                           &setup->options.logger,
                           &setup->train_set,
                           &setup->valid_set,
                           .normalization = start->lends_settings ? start->normalization : NULL,
                           .resumed = start->kind == MT_START_CONTINUE ? start->normalization : NULL,
                           .bare_weights = start->file && !start->normalization ? start->path : NULL,
                           .weights_with_head = head && mt_start_has_prefix(start, head) ? start->path : NULL,
                           .with_probe_inputs = setup->options.with_probe_inputs,
                           .only_packs = setup->options.only_packs,
                           .awaits_arrays = setup->options.awaits_arrays,
                           .with_tokens = mt_setup_gives_tokens(setup),
                           .weights = start->file,
                           .weights_path = start->file ? start->path : NULL,
                           .fine_tunes = setup->options.trains && start->kind == MT_START_WEIGHTS};
    mt_model_spec_start(&setup->model_spec, setup->config.use_amp ? MT_BF16 : MT_F32);
    return setup->model->graph.declare(setup->model_state, &from, &setup->model_spec, err);
}

mt_status mt_open_datasets(mt_setup *setup, mt_error *err)
{
    const mt_config *c = &setup->config;
    const mt_model_data *data = &setup->model->data;
    const mt_data_format *format = data->format ? data->format(setup->model_state) : NULL;
    setup->reads_collections = format && format->collect;
    const mt_set_spec spec = spec_of(setup, format, true);
    MT_TRY(mt_choose_validation(setup, &spec, err));
    MT_TRY(open_set(setup, format, true, err));
    MT_TRY(open_set(setup, format, false, err));
    const mt_collection *train = setup->train_set.common.collection;
    const mt_collection *valid = setup->valid_set.common.collection;
    if (train && valid && train != valid && train->count == valid->count &&
        train->checksum == valid->checksum)
        mt_log(&setup->options.logger,
               "valid_set_list has the very samples of train_set_list, so nothing is held out");
    if (setup->options.start == MT_RUN_TO_TRAIN && c->drop_last && setup->train_set.count < c->batch_size)
        return mt_fail(
            err, MT_BAD_INPUT,
            "train_set_list gives %lld samples, so with drop_last an epoch has no batch of %lld: lower "
            "batch_size, or set drop_last to false",
            (long long)setup->train_set.count, (long long)c->batch_size);
    return declare_layout(setup, err);
}
