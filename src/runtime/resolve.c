#include "runtime/resolve.h"

#include "format/windows_path.h"
#include "settings/unknown.h"

#include <stdio.h>

/* The keys that every model has are parsed in three groups, since each group decides where the next one's
 * values may come from. */
typedef enum key_group { START_KEYS, MODEL_KEY, OTHER_KEYS } key_group;

static key_group group_of(const mt_key *key)
{
    if (key->offset == offsetof(mt_config, save_dir) || key->offset == offsetof(mt_config, init_model_path) ||
        key->offset == offsetof(mt_config, resume_model_path))
        return START_KEYS;
    return key->offset == offsetof(mt_config, model) ? MODEL_KEY : OTHER_KEYS;
}

static mt_status parse_group(mt_setup *setup, key_group group, mt_error *err)
{
    for (const mt_key *key = setup->keys; key->name; key++)
        if (group_of(key) == group)
            MT_TRY(mt_settings_bind(setup->settings, (mt_key[]){*key, {NULL}}, &setup->config, &setup->heap,
                                    err));
    return MT_OK;
}

static mt_status open_start(mt_setup *setup, mt_error *err)
{
    mt_config *c = &setup->config;
    MT_TRY(parse_group(setup, START_KEYS, err));
    /* Weights that the user names win over the checkpoint that an args.json says its run branched from. */
    if (c->init_model_path && !mt_settings_is_recorded(setup->settings, "init_model_path") &&
        mt_settings_is_recorded(setup->settings, "resume_model_path"))
        c->resume_model_path = NULL;
    if (setup->options.start == MT_RUN_TO_EVALUATE)
        return mt_start_to_evaluate(&setup->start, c, setup->settings, err);
    if (setup->options.start == MT_NAMED_WEIGHTS)
        return setup->options.only_packs ? MT_OK : mt_start_from_weights(&setup->start, c, err);
    /* The lock comes first, so that no other run replaces the checkpoint once it has been read. */
    if (mt_world.rank == 0)
        MT_TRY(mt_folder_inspect(&setup->folder, c->save_dir, &setup->options.logger, err));
    return mt_start_to_train(&setup->start, c, err);
}

static mt_status choose_model(mt_setup *setup, mt_error *err)
{
    const char *of_weights = mt_start_model(&setup->start);
    for (const mt_model *const *model = setup->options.registry->models; *model; model++)
        if ((*model)->settings.claims && (*model)->settings.claims(setup->settings))
            MT_TRY(mt_settings_suggest(setup->settings, "model", (*model)->name, "defaults", err));
    if (of_weights)
        MT_TRY(mt_settings_suggest(setup->settings, "model", of_weights, setup->start.path, err));
    MT_TRY(parse_group(setup, MODEL_KEY, err));
    setup->model = mt_registry_find(setup->options.registry, setup->config.model);
    if (!setup->model)
        return mt_fail(err, MT_INTERNAL, "model %s needs a name in lower case", setup->config.model);
    return MT_OK;
}

/* Suggests the keys that decide how the run that wrote the starting file computed. */
static mt_status suggest_arithmetic(mt_setup *setup, mt_error *err)
{
    static const char *const keys[] = {"use_amp", "use_fusion", "cpu_instructions"};
    const json_t *recorded = json_object_get(setup->start.recipe, "settings");
    for (int i = 0; i < MT_COUNT(keys); i++) {
        const json_t *value = json_object_get(recorded, keys[i]);
        const char *text = json_is_true(value)    ? "true"
                           : json_is_false(value) ? "false"
                                                  : json_string_value(value);
        if (text)
            MT_TRY(mt_settings_suggest(setup->settings, keys[i], text, setup->start.path, err));
    }
    return MT_OK;
}

/* Suggests the seed of the run that wrote the starting file, from which `predict` would draw its noise. */
static mt_status suggest_seed(mt_setup *setup, mt_error *err)
{
    const json_t *seed = json_object_get(json_object_get(setup->start.recipe, "settings"), "seed");
    char text[24];
    if (!json_is_integer(seed))
        return MT_OK;
    snprintf(text, sizeof text, "%lld", (long long)json_integer_value(seed));
    return mt_settings_suggest(setup->settings, "seed", text, setup->start.path, err);
}

/* Adds the model's keys that a checkpoint leaves out, from the args.json beside it. Those that name files, or
 * say what files hold, are of no use without the files. */
static mt_status complete_from_folder(mt_setup *setup, mt_error *err)
{
    char path[MT_PATH_MAX];
    json_t *args = NULL;
    MT_TRY(mt_folder_load_args(setup->config.save_dir, path, &args, err));
    if (!args)
        return MT_OK;
    json_t *taken = json_object();
    for (const mt_key *key = mt_model_keys(setup->model); key->name; key++)
        if (key->is_incidental && !mt_key_is_path(key) && key->type != MT_KEY_OBJECT &&
            key->type != MT_KEY_WORDS && json_object_get(args, key->name))
            json_object_set(taken, key->name, json_object_get(args, key->name));
    mt_settings *given = setup->settings;
    setup->settings = NULL;
    const mt_status status = mt_settings_complete(&setup->settings, given, taken, path, err);
    mt_settings_destroy(given);
    json_decref(taken);
    json_decref(args);
    return status;
}

/* A predictor is opened without a settings file, so it takes from the run what that file would have said. */
static mt_status inherit_from_run(mt_setup *setup, mt_error *err)
{
    const mt_config *c = &setup->config;
    MT_TRY(suggest_arithmetic(setup, err));
    MT_TRY(suggest_seed(setup, err));
    bool is_in_save_dir = setup->start.file && !c->init_model_path && !c->resume_model_path;
    return is_in_save_dir ? complete_from_folder(setup, err) : MT_OK;
}

static mt_status resolve_common_keys(mt_setup *setup, mt_error *err)
{
    const mt_model_settings *own = &setup->model->settings;
    mt_config *c = &setup->config;
    const mt_start *start = &setup->start;
    const mt_adoption adoption = {&setup->options.logger, setup->options.job, setup->options.only_packs,
                                  start->file ? start->path : NULL,
                                  json_object_get(start->recipe, "settings")};
    if (own->adopt)
        MT_TRY(own->adopt(setup->settings, &adoption, err));
    for (const mt_setting *s = own->defaults; s && s->key; s++)
        MT_TRY(mt_settings_suggest(setup->settings, s->key, s->value, "defaults", err));
    if (setup->options.awaits_arrays)
        MT_TRY(inherit_from_run(setup, err));
    MT_TRY(parse_group(setup, OTHER_KEYS, err));
    const mt_settings *settings = setup->settings;
    /* In a run's args.json, use_ema_weights is about the file that the run began with, and no other. */
    if (setup->options.start == MT_RUN_TO_EVALUATE && mt_settings_is_recorded(settings, "use_ema_weights") &&
        !(mt_settings_is_recorded(settings, "init_model_path") &&
          mt_is_same_file(setup->start.path, c->init_model_path)))
        c->use_ema_weights = false;
    for (const mt_schedule *const *added = setup->options.registry->schedules; added && *added; added++)
        if (strcmp((*added)->name, c->lr_schedule) == 0)
            setup->schedule = *added;
    return MT_OK;
}

static mt_status refuse_unknown_keys(mt_setup *setup, mt_error *err)
{
    const mt_model *const *models = setup->options.registry->models;
    int count = 0;
    while (models[count])
        count++;
    mt_other_keys *others;
    MT_NEW(&setup->heap, others, count, err);
    for (mt_other_keys *other = others; *models; models++)
        if (*models != setup->model)
            *other++ = (mt_other_keys){(*models)->name, mt_model_keys(*models)};
    return mt_settings_check_model_keys(setup->settings, setup->keys, mt_model_keys(setup->model), others,
                                        err);
}

/* Such a path is no error by itself, since the job may never open it. */
static void log_paths_with_drives(const mt_setup *setup)
{
    for (const char *key = NULL; (key = mt_settings_next(setup->settings, key));) {
        const char *text = json_string_value(mt_settings_value(setup->settings, key));
        if (text && mt_path_has_drive(text))
            mt_log(&setup->options.logger, "%s: %s " MT_DRIVE_ADVICE,
                   mt_settings_origin(setup->settings, key), key);
    }
}

/* A run's args.json that is older than a key keeps the meaning that it had. */
static mt_status suggest_former_values(mt_setup *setup, mt_error *err)
{
    const char *recorded = mt_settings_next(setup->settings, NULL);
    while (recorded && !mt_settings_is_recorded(setup->settings, recorded))
        recorded = mt_settings_next(setup->settings, recorded);
    for (const mt_key *key = mt_model_keys(setup->model); recorded && key->name; key++) {
        if (!key->former || mt_settings_has(setup->settings, key->name))
            continue;
        const char *path = mt_settings_origin(setup->settings, recorded);
        if (setup->options.job == MT_JOB_TRAIN)
            mt_log(&setup->options.logger, "%s is older than the key %s, which is therefore %s", path,
                   key->name, key->former);
        MT_TRY(mt_settings_suggest(setup->settings, key->name, key->former, path, err));
    }
    return MT_OK;
}

/* Of another model's weights, a predictor can use only the encoder's. This comes before the model's keys,
 * whose messages would hide the cause. */
static mt_status refuse_other_model(const mt_setup *setup, mt_error *err)
{
    const char *trained = mt_start_model(&setup->start);
    if (!trained || strcmp(trained, setup->model->name) == 0 || setup->config.with_tokens)
        return MT_OK;
    return mt_fail(
        err, MT_BAD_INPUT,
        "%s: model is %s, but %s holds the weights of a %s: leave model out, or set with_tokens for "
        "the encoder's tokens alone",
        mt_settings_origin(setup->settings, "model"), setup->model->name, setup->start.path, trained);
}

static mt_status resolve_model_keys(mt_setup *setup, mt_error *err)
{
    const mt_model *model = setup->model;
    /* A predictor is meant to take its keys from a checkpoint, so that is no news. */
    const bool is_quiet = setup->options.awaits_arrays && setup->start.recipe;
    const mt_logger logger = is_quiet ? (mt_logger){0} : setup->options.logger;
    if (setup->options.awaits_arrays)
        MT_TRY(refuse_other_model(setup, err));
    MT_TRY(refuse_unknown_keys(setup, err));
    MT_TRY(suggest_former_values(setup, err));
    MT_TRY(mt_start_complete(&setup->start, model, &setup->settings, &logger, err));
    setup->model_state = mt_heap_alloc(&setup->heap, 1, model->state_bytes, err);
    if (!setup->model_state)
        return MT_NO_MEMORY;
    MT_TRY(mt_settings_bind(setup->settings, mt_model_keys(model), setup->model_state, &setup->heap, err));
    return model->settings.check ? model->settings.check(setup->model_state, setup->settings, err) : MT_OK;
}

mt_status mt_resolve_settings(mt_setup *setup, const mt_settings *given, mt_error *err)
{
    MT_TRY(mt_settings_complete(&setup->settings, given, NULL, NULL, err)); /* a copy to add to */
    MT_TRY(mt_registry_keys(setup->options.registry, &setup->heap, &setup->keys, err));
    log_paths_with_drives(setup);
    MT_TRY(open_start(setup, err));
    mt_start_log_wrappers(&setup->start, &setup->options.logger);
    MT_TRY(choose_model(setup, err));
    MT_TRY(resolve_common_keys(setup, err));
    return resolve_model_keys(setup, err);
}
