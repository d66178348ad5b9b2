#include "checkpoint/start.h"

#include "checkpoint/folder.h"
#include "settings/diff.h"

/* What DataParallel, DistributedDataParallel and torch.compile add to the names of the module that they wrap.
 */
static const char *const wrappers[] = {"module.", "_orig_mod."};

/* Removes each part of a dotted name that is a wrapper's, and notes which were seen. */
static void strip_wrappers(void *start, char *name)
{
    while (*name) {
        int w = 0;
        while (w < MT_COUNT(wrappers) && strncmp(name, wrappers[w], strlen(wrappers[w])) != 0)
            w++;
        char *next = name + strcspn(name, ".");
        next += *next == '.';
        if (w < MT_COUNT(wrappers)) {
            ((mt_start *)start)->wrappers |= 1U << w;
            memmove(name, next, strlen(next) + 1);
        } else {
            name = next;
        }
    }
}

void mt_start_log_wrappers(const mt_start *start, const mt_logger *logger)
{
    for (int w = 0; w < MT_COUNT(wrappers); w++)
        if (start->wrappers >> w & 1)
            mt_log(logger, "%s: its tensors' names are read without \"%s\", which a PyTorch wrapper added",
                   start->path, wrappers[w]);
}

int64_t mt_recorded_ranks(const json_t *recipe)
{
    return mt_max(1, json_integer_value(json_object_get(recipe, "ranks")));
}

void mt_start_close_file(mt_start *start)
{
    mt_tensor_file_close(start->file);
    start->file = NULL;
}

void mt_start_close(mt_start *start)
{
    mt_start_close_file(start);
    json_decref(start->recipe);
    json_decref(start->normalization);
    *start = (mt_start){.saw_latest = start->saw_latest};
}

static mt_status open_file(mt_start *start, mt_start_kind kind, const char *path, mt_error *err)
{
    start->kind = kind;
    start->lends_settings = true;
    MT_TRY(mt_path_join(start->path, "", path, err));
    MT_TRY(mt_tensor_file_open(&start->file, path, err));
    if (mt_tensor_file_rename(start->file, strip_wrappers, start, err) != MT_OK)
        return mt_error_prefix(err, "%s: without PyTorch's wrappers in its names", path);
    start->origin_checksum = mt_tensor_file_checksum(start->file);
    if (mt_checkpoint_parse(start->file, &start->progress, &start->recipe, err) != MT_OK)
        return mt_error_prefix(err, "%s", path);
    const char *text = start->recipe ? NULL : mt_tensor_file_metadata(start->file, MT_NORMALIZATION_KEY);
    start->normalization =
        text ? json_loads(text, 0, NULL) : json_incref(json_object_get(start->recipe, "normalization"));
    if (text && !json_is_object(start->normalization))
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: its " MT_NORMALIZATION_KEY " is no JSON object: save the weights again", path);
    if (kind != MT_START_WEIGHTS && !start->recipe)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: holds only weights, so no run can go on from it: give it as init_model_path, "
                       "with a new save_dir",
                       path);
    return MT_OK;
}

mt_status mt_start_from_weights(mt_start *start, const mt_config *c, mt_error *err)
{
    const char *path = c->resume_model_path ? c->resume_model_path : c->init_model_path;
    return path ? open_file(start, MT_START_WEIGHTS, path, err) : MT_OK;
}

/* Opens the latest checkpoint in save_dir. One of step 0 is passed over, since it holds nothing that the
 * settings would not give again. */
static mt_status open_latest(mt_start *start, mt_start_kind kind, const char *save_dir, mt_error *err)
{
    char path[MT_PATH_MAX];
    MT_TRY(mt_path_join(path, save_dir, MT_LATEST_CHECKPOINT, err));
    start->saw_latest = mt_folder_is_ours(save_dir) && mt_file_exists(path);
    if (start->saw_latest)
        MT_TRY(open_file(start, kind, path, err));
    if (start->progress.step == 0)
        mt_start_close(start);
    return MT_OK;
}

mt_status mt_start_to_train(mt_start *start, const mt_config *c, mt_error *err)
{
    if (c->save_dir && open_latest(start, MT_START_CONTINUE, c->save_dir, err) != MT_OK)
        return mt_error_prefix(err, "cannot go on with the run in save_dir (another of its checkpoints can, "
                                    "if copied over this one)");
    if (start->kind == MT_START_CONTINUE) {
        /* The checkpoint stands in for the file that the run began with, which may be gone by now. */
        start->lends_settings = c->init_model_path || c->resume_model_path;
        return MT_OK;
    }
    return c->resume_model_path ? open_file(start, MT_START_BRANCH, c->resume_model_path, err)
                                : mt_start_from_weights(start, c, err);
}

mt_config mt_start_named_by_user(const mt_config *config, const mt_settings *settings)
{
    mt_config named = *config;
    if (mt_settings_is_recorded(settings, "init_model_path"))
        named.init_model_path = NULL;
    if (mt_settings_is_recorded(settings, "resume_model_path"))
        named.resume_model_path = NULL;
    return named;
}

mt_status mt_start_to_evaluate(mt_start *start, const mt_config *c, const mt_settings *settings,
                               mt_error *err)
{
    const mt_config named = mt_start_named_by_user(c, settings);
    if (named.init_model_path || named.resume_model_path || !c->save_dir)
        return mt_start_from_weights(start, &named, err);
    char best[MT_PATH_MAX];
    MT_TRY(mt_path_join(best, c->save_dir, MT_BEST_CHECKPOINT, err));
    if (mt_file_exists(best))
        return open_file(start, MT_START_WEIGHTS, best, err);
    MT_TRY(open_latest(start, MT_START_WEIGHTS, c->save_dir, err));
    return start->file ? MT_OK : mt_start_from_weights(start, c, err);
}

json_t *mt_start_settings(const mt_start *start, const mt_model *model)
{
    json_t *offered = json_object();
    if (model->settings.read_sizes)
        model->settings.read_sizes(start->file, offered);
    json_object_update_missing(offered, json_object_get(start->recipe, "settings"));
    return offered;
}

/* Returns the new JSON value that the start gives a key which has a `former` value, or NULL. */
static json_t *value_under_way(const mt_start *start, const mt_key *key)
{
    if (start->kind < MT_START_BRANCH)
        return NULL;
    json_t *recorded = json_object_get(json_object_get(start->recipe, "settings"), key->name);
    return recorded ? json_incref(recorded) : mt_key_unrecorded(key);
}

mt_status mt_start_complete(const mt_start *start, const mt_model *model, mt_settings **settings,
                            const mt_logger *logger, mt_error *err)
{
    mt_settings *given = *settings;
    json_t *offered = start->lends_settings ? mt_start_settings(start, model) : NULL;
    json_t *taken = json_object();
    mt_settings_diff diff = {0};
    for (const mt_key *key = mt_model_keys(model); key->name; key++) {
        json_t *value =
            key->former ? value_under_way(start, key) : json_incref(json_object_get(offered, key->name));
        json_t *fallback = mt_key_default(key);
        if (value && !key->is_incidental && !mt_settings_has(given, key->name) &&
            !json_equal(value, fallback)) {
            json_object_set(taken, key->name, value);
            mt_settings_diff_add(&diff, key->name, value, NULL);
        }
        json_decref(fallback);
        json_decref(value);
    }
    if (diff.count > 0)
        mt_log(logger, "%s gives what the settings leave out: %s", start->path, diff.text);
    *settings = NULL;
    mt_status status = mt_settings_complete(settings, given, taken, start->path, err);
    mt_settings_destroy(given);
    json_decref(taken);
    json_decref(offered);
    return status;
}

const char *mt_start_model(const mt_start *start)
{
    if (!start->lends_settings)
        return NULL;
    const char *name =
        json_string_value(json_object_get(json_object_get(start->recipe, "settings"), "model"));
    return name ? name : mt_tensor_file_metadata(start->file, "model");
}

bool mt_start_has_prefix(const mt_start *start, const char *prefix)
{
    for (int64_t i = 0; start->file && i < mt_tensor_file_count(start->file); i++)
        if (strncmp(mt_tensor_file_name(start->file, i), prefix, strlen(prefix)) == 0)
            return true;
    return false;
}

bool mt_start_has_frozen(const mt_start *start)
{
    return json_is_string(json_object_get(json_object_get(start->recipe, "settings"), "freeze"));
}

bool mt_start_has_ema(const mt_start *start)
{
    return mt_start_has_prefix(start, MT_EMA_TENSOR_PREFIX);
}
