/* other_readers.c - each model of the registry is tried under each of its formats, with its default settings.
 * Every format that reads the set's first file is advised: an array of three axes may be images as well as
 * sequences. If none does, the file may need more settings, so its name decides, unless the failed format
 * takes that name too. */
#include "runtime/other_readers.h"

#include "format/packed.h"
#include "runtime/datasets.h"
#include "runtime/resolve.h"

#include <stdio.h>

typedef struct trial {
    const mt_setup *failed;
    bool is_for_training;          /* which of the failed job's sets is tried */
    const mt_data_format *advised; /* the format that was advised last; NULL if none was */
    bool goes_by_name;             /* no format has read the file */
    bool has_arrays;               /* that set is a program's arrays */
    mt_settings *settings;
    mt_setup setup;
    mt_file_list found; /* by the other format, in a folder where the failed one found nothing */
    mt_error ignored;
} trial;

static const mt_data_format *format_of(const mt_setup *setup)
{
    return setup->model->data.format ? setup->model->data.format(setup->model_state) : NULL;
}

static const char *first_file(trial *t, const mt_data_format *format)
{
    const mt_setup *failed = t->failed;
    const mt_set *set = t->is_for_training ? &failed->train_set : &failed->valid_set;
    const char *where = t->is_for_training ? failed->config.train_set_list : failed->config.valid_set_list;
    if (set->files.count > 0)
        return mt_file_list_path(&set->files, 0);
    if (!where || !mt_file_exists(where))
        return NULL;
    return mt_file_list_search(&t->found, where, &format->filter, NULL, NULL, &t->ignored) == MT_OK
               ? mt_file_list_path(&t->found, 0)
               : where;
}

static bool reads(trial *t, const char *path)
{
    mt_setup *setup = &t->setup;
    const mt_set *set = t->is_for_training ? &setup->train_set : &setup->valid_set;
    *(t->is_for_training ? &setup->config.train_set_list : &setup->config.valid_set_list) = path;
    mt_status status = mt_open_datasets(setup, &t->ignored);
    if (status != MT_OK || setup->reads_collections)
        return set->common.collection != NULL;
    mt_stream_spec stream = mt_setup_survey_stream(setup, set, false);
    return mt_survey_stream(&setup->survey, &stream, 1, &t->ignored) == MT_OK;
}

/* Hands the trial the failed job's arrays, if it has any. A source is not called just for advice. */
static bool takes_arrays(trial *t)
{
    const char *key = t->is_for_training ? "train_set_list" : "valid_set_list";
    mt_memory_set given;
    return mt_settings_memory_set(t->failed->settings, key, &given) && !given.source &&
           mt_settings_set_arrays(t->setup.settings, key, &given.arrays, &t->ignored) == MT_OK;
}

/* Returns the format that `model` has under `choice`, if it reads what the failed job could not; else NULL.
 */
static const mt_data_format *try_reader(trial *t, const mt_model *model, const mt_setting *choice)
{
    t->setup.options = (mt_job_options){t->failed->options.registry, .train_set = MT_OPTIONAL,
                                        .valid_set = MT_OPTIONAL, .only_predicts = true};
    if (mt_settings_create(&t->settings, &t->ignored) != MT_OK ||
        mt_settings_set(t->settings, "model", model->name, &t->ignored) != MT_OK ||
        (choice->key && mt_settings_set(t->settings, choice->key, choice->value, &t->ignored) != MT_OK) ||
        mt_resolve_settings(&t->setup, t->settings, &t->ignored) != MT_OK)
        return NULL;
    const mt_data_format *ours = format_of(t->failed);
    const mt_data_format *theirs = format_of(&t->setup);
    if (!theirs || theirs == ours || theirs == t->advised)
        return NULL;
    t->has_arrays = takes_arrays(t);
    if (t->has_arrays)
        return reads(t, MT_IN_MEMORY) ? theirs : NULL;
    const char *path = first_file(t, theirs);
    if (!path)
        return NULL;
    if (mt_is_packed(path))
        return (!theirs->collect || theirs->pack) && reads(t, path) ? theirs : NULL;
    if (!theirs->filter.accepts(path))
        return NULL;
    return (t->goes_by_name ? !ours || !ours->filter.accepts(path) : reads(t, path)) ? theirs : NULL;
}

static bool advise(const mt_setup *failed, const mt_model *model, const mt_setting *choice, bool goes_by_name,
                   const mt_data_format **advised, mt_error *err)
{
    trial t = {failed, failed->options.train_set != MT_UNUSED && failed->config.train_set_list, *advised,
               goes_by_name};
    const mt_data_format *format = try_reader(&t, model, choice);
    char flag[128] = "";
    size_t used = strlen(err->message);
    if (choice->key)
        snprintf(flag, sizeof flag, " --%s %s", choice->key, choice->value);
    if (format)
        snprintf(err->message + used, sizeof err->message - used,
                 ". For %s%s of this kind, give --model %s%s", t.has_arrays ? "arrays" : format->filter.kinds,
                 t.has_arrays ? "" : " files", model->name, flag);
    mt_file_list_free(&t.found);
    mt_setup_free(&t.setup);
    mt_settings_destroy(t.settings);
    *advised = format ? format : *advised;
    return format != NULL;
}

/* Returns whether any model was advised. */
static bool advise_all(const mt_setup *setup, bool goes_by_name, mt_error *err)
{
    static const mt_setting only_format[] = {{NULL}, {NULL}};
    const mt_data_format *advised = NULL;
    for (const mt_model *const *model = setup->options.registry->models; *model; model++) {
        const mt_setting *choice =
            (*model)->data.format_choices ? (*model)->data.format_choices : only_format;
        while (!advise(setup, *model, choice, goes_by_name, &advised, err) && choice[1].key)
            choice++;
    }
    return advised != NULL;
}

mt_status mt_advise_other_reader(const mt_setup *setup, mt_status status, mt_error *err)
{
    if (status == MT_BAD_INPUT && setup->survey.samples == 0 && !advise_all(setup, false, err))
        advise_all(setup, true, err);
    return status;
}
