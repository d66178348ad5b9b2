#include "train/folder.h"

#include "format/algorithm_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CELL_BYTES = 64 };

/* run.json marks the folder as ours, so it is written first and moved last. */
static const char *const run_files[] = {"args.json",     "train_log.tsv",   "latest.safetensors",
                                        MT_BEST_WEIGHTS, MT_RUN_ALGORITHMS, "run.json"};
enum { ARGS, LOG, LATEST, BEST, ALGORITHMS, RECORD };

static bool holds(const char *folder, const char *name)
{
    char path[MT_PATH_MAX];
    mt_error ignored;
    return mt_path_join(path, folder, name, &ignored) == MT_OK && access(path, F_OK) == 0;
}

bool mt_folder_owns(const char *save_dir, const char *path)
{
    char args[MT_PATH_MAX];
    mt_error ignored;
    struct stat ours;
    struct stat given;
    return save_dir && mt_path_join(args, save_dir, run_files[ARGS], &ignored) == MT_OK &&
           stat(args, &ours) == 0 && stat(path, &given) == 0 && ours.st_dev == given.st_dev &&
           ours.st_ino == given.st_ino;
}

static mt_status move_earlier_run(const char *save_dir, const mt_voice *voice, mt_error *err)
{
    char name[32];
    char earlier[MT_PATH_MAX];
    int number = 1;
    do
        snprintf(name, sizeof name, "earlier-%d", number++);
    while (holds(save_dir, name));
    MT_TRY(mt_path_join(earlier, save_dir, name, err));
    MT_TRY(mt_make_folders(earlier, err));
    for (int i = 0; i < MT_COUNT(run_files); i++) {
        char from[MT_PATH_MAX];
        char to[MT_PATH_MAX];
        MT_TRY(mt_path_join(from, save_dir, run_files[i], err));
        MT_TRY(mt_path_join(to, earlier, run_files[i], err));
        if (rename(from, to) != 0 && errno != ENOENT)
            return mt_fail(err, MT_IO_ERROR, "%s: cannot move it to %s (%s): choose another save_dir", from,
                           earlier, strerror(errno));
    }
    mt_say(voice, "save_dir held an earlier run, which is now in %s", earlier);
    return MT_OK;
}

/* Other programs write a run.json too. */
static bool holds_our_record(const char *save_dir)
{
    char path[MT_PATH_MAX];
    mt_error ignored;
    json_t *record = NULL;
    bool ours = mt_path_join(path, save_dir, run_files[RECORD], &ignored) == MT_OK &&
                mt_json_load(path, &record, &ignored) == MT_OK && json_object_get(record, "mixtrain");
    json_decref(record);
    return ours;
}

static mt_status claim(const char *save_dir, const mt_voice *voice, mt_error *err)
{
    if (holds_our_record(save_dir))
        return move_earlier_run(save_dir, voice, err);
    for (int i = 0; i < MT_COUNT(run_files); i++)
        if (holds(save_dir, run_files[i]))
            return mt_fail(err, MT_BAD_INPUT, "%s holds %s, but no run of mixtrain's: choose another folder",
                           save_dir, run_files[i]);
    return mt_make_folders(save_dir, err);
}

static json_t *describe_buckets(const mt_setup *setup)
{
    const mt_layout *layout = &setup->blueprint.layout;
    json_t *spaces = json_object();
    for (int s = 0; s < layout->space_count; s++) {
        json_t *capacities = json_array();
        for (int b = 0; b < setup->ladder.count; b++)
            json_array_append_new(capacities, json_integer(setup->ladder.buckets[b].of[s]));
        json_object_set_new(spaces, layout->spaces[s].name,
                            json_pack("{s:f, s:f, s:o}", "mean", setup->survey.mean[s], "deviation",
                                      setup->survey.deviation[s], "capacities", capacities));
    }
    return spaces;
}

static json_t *describe_fusion(const mt_setup *setup)
{
    const mt_fusion_verdict *verdict = &setup->fusion_verdict;
    return json_pack("{s:b, s:i, s:o?, s:s?}", "on", setup->blueprint.fusion != NULL, "cases_checked",
                     verdict->cases, "largest_error", verdict->cases > 0 ? json_real(verdict->error) : NULL,
                     "mismatch", *verdict->mismatch ? verdict->mismatch : NULL);
}

/* Takes over `value`. */
static mt_status save(const char *save_dir, int file, json_t *value, mt_error *err)
{
    char path[MT_PATH_MAX];
    mt_status status = value ? mt_path_join(path, save_dir, run_files[file], err)
                             : mt_fail(err, MT_NO_MEMORY, "out of host memory for %s", run_files[file]);
    if (status == MT_OK)
        status = mt_json_save(path, value, err);
    json_decref(value);
    return status;
}

static mt_status write_algorithms(const mt_engine *engine, mt_error *err)
{
    if (!engine->backend->algorithms)
        return MT_OK;
    char path[MT_PATH_MAX];
    const mt_algorithms *algorithms = engine->backend->algorithms(engine->device);
    MT_TRY(mt_path_join(path, engine->setup->config.save_dir, run_files[ALGORITHMS], err));
    return mt_algorithm_file_write(path, algorithms->machine, algorithms->chosen, err);
}

static mt_status write_records(const mt_engine *engine, mt_error *err)
{
    const mt_setup *setup = engine->setup;
    json_t *record =
        json_pack("{s:s, s:s, s:I, s:I, s:o, s:o}", "mixtrain", mt_version(), "device",
                  engine->backend->describe(engine->device), "arena_bytes", (json_int_t)setup->plan.bytes,
                  "micro_batch_size", (json_int_t)setup->micro_batch, "fusion", describe_fusion(setup),
                  "buckets", describe_buckets(setup));
    if (record && engine->backend->record)
        json_object_set_new(record, engine->backend->name, engine->backend->record(engine->device));
    MT_TRY(save(setup->config.save_dir, RECORD, record, err));
    MT_TRY(write_algorithms(engine, err));
    json_t *args = json_object();
    if (args && (mt_settings_export(mt_config_keys, &setup->config, args, err) != MT_OK ||
                 mt_settings_export(setup->model->keys, setup->model_state, args, err) != MT_OK)) {
        json_decref(args);
        return err->status;
    }
    return save(setup->config.save_dir, ARGS, args, err);
}

static mt_status write_row(const mt_folder *folder, mt_figures step, mt_figures valid, bool names,
                           mt_error *err)
{
    char row[2 * MT_MAX_FIGURES * CELL_BYTES];
    size_t size = 0;
    for (size_t i = 0; i < step.count + folder->valid_columns; i++) {
        bool of_step = i < step.count;
        if (of_step || valid.count > 0) {
            const mt_figure *figure = of_step ? &step.items[i] : &valid.items[i - step.count];
            if (names)
                snprintf(row + size, CELL_BYTES, "%s%s", of_step ? "" : "valid_", figure->name);
            else
                snprintf(row + size, CELL_BYTES, "%.9g", figure->value);
            size += strlen(row + size);
        }
        row[size++] = i + 1 < step.count + folder->valid_columns ? '\t' : '\n';
    }
    return mt_file_write_all(folder->log_fd, folder->log, row, size, err);
}

mt_status mt_folder_open(mt_folder *folder, const mt_engine *engine, mt_figures step, mt_figures valid,
                         mt_error *err)
{
    const char *save_dir = engine->setup->config.save_dir;
    if (!save_dir)
        return mt_fail(err, MT_BAD_INPUT, "save_dir is empty: name a folder for the run's files");
    if (claim(save_dir, &engine->setup->options.voice, err) != MT_OK)
        return mt_error_prefix(err, "save_dir");
    MT_TRY(write_records(engine, err));
    MT_TRY(mt_path_join(folder->latest, save_dir, run_files[LATEST], err));
    MT_TRY(mt_path_join(folder->best, save_dir, run_files[BEST], err));
    MT_TRY(mt_path_join(folder->log, save_dir, run_files[LOG], err));
    folder->log_fd = open(folder->log, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (folder->log_fd < 0)
        return mt_fail(err, MT_IO_ERROR, "%s: cannot create it: %s", folder->log, strerror(errno));
    folder->is_open = true;
    folder->valid_columns = valid.count;
    return write_row(folder, step, valid, true, err);
}

void mt_folder_close(mt_folder *folder)
{
    if (folder->is_open)
        close(folder->log_fd);
    folder->is_open = false;
}

mt_status mt_folder_log(const mt_folder *folder, mt_figures step, mt_figures valid, mt_error *err)
{
    return write_row(folder, step, valid, false, err);
}
