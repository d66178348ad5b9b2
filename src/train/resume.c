#include "train/resume.h"

#include "runtime/weights.h"
#include "train/best.h"
#include "train/masks.h"
#include "train/recipe.h"
#include "train/records.h"

#include <stdio.h>

static bool has_checksum(const char *path, uint32_t checksum)
{
    mt_tensor_file *file = NULL;
    mt_error ignored;
    bool has = path && mt_tensor_file_open(&file, path, &ignored) == MT_OK &&
               mt_tensor_file_checksum(file) == checksum;
    mt_tensor_file_close(file);
    return has;
}

/* Compares the path of the file that the run began with. If the path is as it was, the file may be gone or
 * have changed since. If it is another, the file must have the same contents. */
static void compare_path(const mt_run *run, const char *key, const char *now, const json_t *args,
                         mt_settings_diff *differences)
{
    const json_t *was = json_object_get(args, key);
    json_t *value = now ? json_string_nocheck(now) : json_null();
    if (was && !json_equal(value, was) && !has_checksum(now, run->setup->start.origin_checksum))
        mt_settings_diff_add(differences, key, value, was);
    json_decref(value);
}

/* Checkpoints hold no paths, so where the run began is asked of its args.json. */
static mt_status compare_origin(mt_run *run, const json_t *args, mt_settings_diff *differences, mt_error *err)
{
    mt_config *c = &run->setup->config;
    const char *branched_from = json_string_value(json_object_get(args, "resume_model_path"));
    run->setup->start.origin_checksum =
        (uint32_t)json_integer_value(json_object_get(json_object_get(args, MT_RECORD_KEY), MT_ORIGIN_KEY));
    if (!branched_from)
        compare_path(run, "init_model_path", c->init_model_path, args, differences);
    if (c->resume_model_path && !mt_is_same_file(c->resume_model_path, run->setup->start.path)) {
        compare_path(run, "resume_model_path", c->resume_model_path, args, differences);
        return MT_OK;
    }
    c->resume_model_path = branched_from ? mt_heap_format(&run->heap, err, "%s", branched_from) : NULL;
    return branched_from && !c->resume_model_path ? MT_NO_MEMORY : MT_OK;
}

static const char *recorded_text(const json_t *args, const char *key)
{
    return json_string_value(json_object_get(json_object_get(args, MT_RECORD_KEY), key));
}

/* Says so if the run that `args` records was on another device or release, and returns whether it was on
 * another device. Devices are compared up to the first comma: after it comes a CPU's thread count, which
 * changes no bit. */
static bool log_if_elsewhere(const mt_run *run, const json_t *args, const char *subject)
{
    const char *was = recorded_text(args, "device");
    const char *version = recorded_text(args, "version");
    const char *now = run->engine->backend->describe(run->engine->device);
    const bool has_moved = was && strncmp(was, now, strcspn(now, ",") + 1) != 0;
    if (was && version && (has_moved || strcmp(version, mt_version()) != 0))
        mt_log(&run->setup->options.logger, "%s was by mixtrain %s on %s, so its rounding may change",
               subject, version, was);
    return has_moved;
}

enum { INSTRUCTIONS_BYTES = 16 };

/* Reads the name of the CPU instructions that the run of `args` was on. Returns false if it was on a GPU. */
static bool read_instructions(const json_t *args, char name[INSTRUCTIONS_BYTES])
{
    const char *device = recorded_text(args, "device");
    return device && sscanf(device, "CPU (%15[^,]", name) == 1;
}

mt_status mt_resume_instructions(mt_run *run, mt_error *err)
{
    json_t *args = NULL;
    char *name;
    const json_t *settings = json_object_get(run->setup->start.recipe, "settings");
    const char *asked = json_string_value(json_object_get(settings, "cpu_instructions"));
    /* A run that named its instructions must name them again. */
    if (run->setup->start.kind != MT_START_CONTINUE || (asked && strcmp(asked, "auto") != 0))
        return MT_OK;
    MT_NEW(&run->setup->heap, name, INSTRUCTIONS_BYTES, err);
    MT_TRY(mt_folder_load_args(run->setup->config.save_dir, (char[MT_PATH_MAX]){0}, &args, err));
    if (read_instructions(args, name))
        run->setup->former_instructions = name;
    json_decref(args);
    return MT_OK;
}

/* A new run from another's args.json is expected to repeat that run's bits. */
static void check_replay(const mt_run *run)
{
    const mt_setup *setup = run->setup;
    const mt_key *key = setup->keys;
    while (key->name && !mt_settings_is_recorded(setup->settings, key->name))
        key++;
    const char *path = key->name ? mt_settings_origin(setup->settings, key->name) : NULL;
    json_t *args = NULL;
    char subject[MT_PATH_MAX];
    char instructions[INSTRUCTIONS_BYTES];
    if (!path || mt_json_load(path, &args, &(mt_error){MT_OK}) != MT_OK)
        return;
    snprintf(subject, sizeof subject, "the run of %s", path);
    if (log_if_elsewhere(run, args, subject) && read_instructions(args, instructions))
        mt_log(&setup->options.logger,
               "to repeat its bits, give --device cpu --cpu_instructions %s, on a processor that has them",
               instructions);
    const long long ranks = mt_recorded_ranks(json_object_get(args, MT_RECORD_KEY));
    if (ranks != mt_world.count)
        mt_log(&setup->options.logger,
               "%s was on %lld rank%s, and this one is on %d, so its rounding may change", subject, ranks,
               ranks == 1 ? "" : "s", mt_world.count);
    json_decref(args);
}

static mt_status check_sameness(mt_run *run, mt_error *err)
{
    const mt_setup *setup = run->setup;
    mt_settings_diff differences = {0};
    json_t *args = NULL;
    MT_TRY(mt_folder_load_args(setup->config.save_dir, (char[MT_PATH_MAX]){0}, &args, err));
    mt_recipe_compare(setup, run->recipe, setup->start.recipe, &differences);
    mt_compare_best_metric_keys(setup, args, &differences);
    mt_status status = compare_origin(run, args, &differences, err);
    if (differences.count == 0)
        log_if_elsewhere(run, args, "the run so far");
    json_decref(args);
    if (differences.count == 0)
        return status;
    return mt_fail(
        err, MT_BAD_INPUT,
        "save_dir: the run in %s, at step %lld, would not go on as it began: %s. Undo that, or choose a new "
        "save_dir, where --resume_model_path %s goes on from here",
        setup->config.save_dir, (long long)setup->start.progress.step, differences.text, setup->start.path);
}

/* With other data a branch starts its epoch again, since the position there would mean nothing. */
static void branch(mt_run *run)
{
    const mt_setup *setup = run->setup;
    mt_settings_diff differences = {0};
    mt_recipe_compare(setup, run->recipe, setup->start.recipe, &differences);
    if (differences.count > 0)
        mt_log(&setup->options.logger, "changed since %s: %s", setup->start.path, differences.text);
    run->progress.owes_validation = run->progress.skips_in_a_row = 0;
    run->progress.plateau = (mt_plateau){0};
    if (mt_restarts_optimizer(setup)) {
        run->progress.updates = 0;
        mt_log(&setup->options.logger,
               "%s has no moments for the parameters that it froze, so AdamW starts afresh for all",
               setup->start.path);
    }
    if (mt_recipe_samples(setup->start.recipe) != setup->train_set.count)
        run->progress.position = 0;
}

mt_status mt_resume_place(mt_run *run, mt_error *err)
{
    mt_setup *setup = run->setup;
    const mt_config *c = &setup->config;
    mt_progress *p = &run->progress;
    MT_TRY(mt_recipe_make(setup, &run->recipe, err));
    *p = setup->start.kind >= MT_START_BRANCH ? setup->start.progress : (mt_progress){0};
    if (setup->start.kind == MT_START_CONTINUE)
        MT_TRY(check_sameness(run, err));
    else
        check_replay(run);
    if (setup->start.kind == MT_START_BRANCH)
        branch(run);
    if (setup->start.kind >= MT_START_BRANCH)
        mt_log_if_masks_differ(setup);
    MT_TRY(mt_check_best_metric(setup, err));
    run->criterion = mt_criterion_of(setup->model, c->best_metric, c->best_direction);
    mt_best_recall(run);
    mt_loader_spec loader = mt_setup_train_loader(setup);
    int64_t epoch_samples = mt_epoch_samples(&loader.stream);
    int64_t batches = mt_min(p->position, epoch_samples - 1) / c->batch_size;
    p->position = batches * c->batch_size;
    setup->first_position = p->epoch * epoch_samples + p->position;
    run->steps_per_epoch = mt_ceil_div(epoch_samples, c->batch_size);
    run->schedule_shift = p->epoch * run->steps_per_epoch + batches - p->step;
    run->last_step = mt_min(c->train_epochs * run->steps_per_epoch - run->schedule_shift,
                            c->max_steps ? c->max_steps : INT64_MAX);
    run->last_step = mt_max(run->last_step, p->step);
    run->queued_steps = run->saved_step = p->step;
    return MT_OK;
}
