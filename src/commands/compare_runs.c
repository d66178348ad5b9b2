#include "commands/compare_runs.h"

#include "checkpoint/folder.h"
#include "commands/command.h"
#include "format/describe.h"
#include "format/step_table.h"
#include "train/best.h"
#include "train/criterion.h"

#include <sys/stat.h>

/* The columns that a summary needs. Those of the run's history follow them. */
enum { EPOCH, SAMPLES, LOSS, RATE, VALID_SAMPLES, VALID_SKIPPED, VALID_BEST, SUMMARY_COLUMNS };

/* What the rows of one log add up to. */
typedef struct tally {
    mt_history *history;
    mt_criterion criterion;
    double epoch;
    double epoch_samples, epoch_loss; /* sums over the steps of `epoch` */
    double samples, seconds;          /* sums over all steps */
    mt_score best;
    double best_step;
    double *best_row; /* all of its columns */
} tally;

static void add_row(void *user, double step, const double *row)
{
    tally *t = user;
    mt_history_add_row(t->history, step, row + SUMMARY_COLUMNS);
    if (!mt_has_value(row[SAMPLES]))
        return; /* the row of validate_first, which has no say in the best weights */
    if (row[EPOCH] != t->epoch)
        t->epoch_samples = t->epoch_loss = 0;
    t->epoch = row[EPOCH];
    if (mt_has_value(row[LOSS])) {
        t->epoch_samples += row[SAMPLES];
        t->epoch_loss += row[SAMPLES] * row[LOSS];
    }
    if (row[RATE] > 0) {
        t->samples += row[SAMPLES];
        t->seconds += row[SAMPLES] / row[RATE];
    }
    const double valid_samples = fmin(fmax(row[VALID_SAMPLES], 1), 1e15);
    const mt_score score = {mt_signed_metric(t->criterion, row[VALID_BEST]),
                            (int64_t)fmin(fmax(row[VALID_SKIPPED], 0), 1e15)};
    if (mt_score_replaces(score, t->best, (int64_t)valid_samples + score.skipped, false)) {
        t->best = score;
        t->best_step = step;
        memcpy(t->best_row, row, (size_t)(SUMMARY_COLUMNS + t->history->count) * sizeof *row);
    }
}

/* The best validation's metrics: those of the chart, and the one that chose it. */
static json_t *describe_best(const tally *t, const char *const *columns)
{
    json_t *metrics = json_object();
    for (int i = VALID_BEST; isfinite(t->best.metric) && i < SUMMARY_COLUMNS + t->history->count; i++)
        if (strncmp(columns[i], MT_VALID_PREFIX, strlen(MT_VALID_PREFIX)) == 0 &&
            mt_has_value(t->best_row[i]))
            json_object_set_new(metrics, columns[i] + strlen(MT_VALID_PREFIX),
                                mt_json_number(t->best_row[i], 9));
    return metrics;
}

static const char *escaped(const char *text, mt_heap *heap, mt_error *err)
{
    char *out = mt_heap_alloc(heap, strlen(text) + 1, MT_ESCAPED_BYTES, err);
    for (char *end = out; out && *text;)
        end += mt_escape_next(&text, 0, end);
    return out;
}

static mt_status read_log(mt_compared_run *run, const char *model_name, mt_heap *heap, mt_error *err)
{
    static const char *const first_columns[SUMMARY_COLUMNS] = {
        "epoch", "samples", "loss", "samples_per_s", "valid_samples", "valid_skipped_samples"};
    const mt_model *model = run->model ? run->model : &(mt_model){model_name};
    const char *chosen = json_string_value(json_object_get(run->settings, "best_metric"));
    const mt_criterion criterion =
        mt_criterion_of(model, chosen, json_string_value(json_object_get(run->settings, "best_direction")));
    const char *best = escaped(criterion.metric, heap, err);
    if (!best)
        return MT_NO_MEMORY;
    const char **columns;
    char path[MT_PATH_MAX];
    tally t = {&run->history, criterion, .best = {INFINITY}, .best_step = NAN};
    MT_TRY(mt_history_open(&run->history, model, chosen ? best : NULL, heap, err));
    const int count = SUMMARY_COLUMNS + run->history.count;
    MT_NEW(heap, columns, count, err);
    MT_NEW(heap, t.best_row, count, err);
    memcpy(columns, first_columns, sizeof first_columns);
    memcpy(columns + SUMMARY_COLUMNS, run->history.columns, (size_t)run->history.count * sizeof *columns);
    columns[VALID_BEST] = mt_heap_format(heap, err, MT_VALID_PREFIX "%s", best);
    const char *shown_path = escaped(run->path, heap, err);
    if (!columns[VALID_BEST] || !shown_path)
        return MT_NO_MEMORY;
    MT_TRY(mt_path_join(path, run->path, MT_RUN_LOG, err));
    if (mt_file_exists(path)) /* a run that is starting has none yet */
        MT_TRY(mt_read_step_table(path, columns, count, add_row, &t, err));
    run->summary =
        json_pack("{s:s, s:s, s:s, s:o, s:o, s:O?, s:o, s:o, s:s, s:o, s:o}", "name", run->name, "path",
                  shown_path, "model", model_name, "steps", mt_json_number(run->history.step, 9), "epoch",
                  mt_json_number(t.epoch, 9), "train_epochs", json_object_get(run->settings, "train_epochs"),
                  "train_loss", mt_json_number(t.epoch_loss / t.epoch_samples, 9), "samples_per_s",
                  mt_json_number(t.samples / t.seconds, 4), "best_metric", best, "best_step",
                  mt_json_number(t.best_step, 9), "best", describe_best(&t, columns));
    return run->summary ? MT_OK
                        : mt_fail(err, MT_NO_MEMORY, "%s: out of host memory for its summary", run->path);
}

static mt_status check_folder(const char *path, mt_error *err)
{
    struct stat info;
    const char *fault = "has no " MT_RUN_RECORD " of mixtrain's";
    if (stat(path, &info) != 0)
        fault = "cannot be found";
    else if (!S_ISDIR(info.st_mode))
        fault = "is a file";
    else if (mt_folder_is_ours(path))
        return MT_OK;
    return mt_fail(err, MT_BAD_INPUT,
                   "%s: %s; give folders that were a run's save_dir, as in: compare runs/*/", path, fault);
}

/* The release and the device that a run was made with are compared like its settings. */
static mt_status read_run(mt_compared_run *run, const mt_registry *registry, mt_heap *heap, mt_error *err)
{
    char path[MT_PATH_MAX];
    MT_TRY(check_folder(run->path, err));
    MT_TRY(mt_path_join(path, run->path, MT_RUN_ARGS, err));
    MT_TRY(mt_json_load(path, &run->settings, err));
    const char *name = json_string_value(json_object_get(run->settings, "model"));
    const json_t *record = json_object_get(run->settings, MT_RECORD_KEY);
    if (!name)
        return mt_fail(err, MT_BAD_INPUT, "%s: names no model; expected the file that the run wrote", path);
    json_object_set(run->settings, MT_RECORD_KEY ".version", json_object_get(record, "version"));
    json_object_set(run->settings, MT_RECORD_KEY ".device", json_object_get(record, "device"));
    json_object_del(run->settings, MT_RECORD_KEY);
    run->model = mt_registry_find(registry, name);
    name = escaped(name, heap, err);
    return name ? read_log(run, name, heap, err) : MT_NO_MEMORY;
}

static size_t length_without_last_slashes(const char *path)
{
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    return length;
}

/* Returns the length of the folders that all the paths start with, which never takes in a last name. */
static size_t shared_start(const mt_compared_run *runs, size_t count)
{
    size_t length = strlen(runs->path);
    for (const mt_compared_run *run = runs; run < runs + count; run++) {
        const size_t own = length_without_last_slashes(run->path);
        size_t same = 0;
        while (same < length && same + 1 < own && run->path[same] == runs->path[same])
            same++;
        length = same;
    }
    while (length > 0 && runs->path[length - 1] != '/')
        length--;
    return length;
}

mt_status mt_read_compared_runs(mt_compared_run *runs, const json_t *paths, const mt_registry *registry,
                                mt_heap *heap, mt_error *err)
{
    const size_t count = json_array_size(paths);
    for (size_t i = 0; i < count; i++)
        runs[i].path = json_string_value(json_array_get(paths, i));
    const size_t shared = shared_start(runs, count);
    for (mt_compared_run *run = runs; run < runs + count; run++) {
        const int length = (int)(length_without_last_slashes(run->path) - shared);
        const char *name = mt_heap_format(heap, err, "%.*s", length, run->path + shared);
        run->name = name ? escaped(name, heap, err) : NULL;
        if (!run->name)
            return MT_NO_MEMORY;
        MT_TRY(read_run(run, registry, heap, err));
    }
    return MT_OK;
}

void mt_close_compared_run(mt_compared_run *run)
{
    json_decref(run->settings);
    json_decref(run->summary);
}

/* Returns a new reference to the run's value of a key, or NULL if its model has no such key. */
static json_t *value_in(const mt_compared_run *run, const char *name)
{
    json_t *value = json_incref(json_object_get(run->settings, name));
    const mt_key *key = mt_key_find(mt_config_keys, name);
    if (!key && run->model)
        key = mt_key_find(mt_model_keys(run->model), name);
    if (value || !key)
        return value;
    value = mt_key_default(key);
    return value ? value : json_null();
}

static int add_if_different(json_t *differing, const char *name, const mt_compared_run *runs, int count)
{
    json_t *values = json_array();
    const json_t *first = NULL;
    bool differs = false;
    int failed = 0;
    for (int i = 0; i < count && !failed; i++) {
        json_t *value = value_in(&runs[i], name);
        first = first ? first : value;
        differs |= value && !json_equal(value, first);
        failed = json_array_append_new(values, value ? value : json_null());
    }
    if (differs && !failed)
        failed = json_object_set(differing, name, values);
    json_decref(values);
    return failed;
}

json_t *mt_differing_settings(const mt_compared_run *runs, int count)
{
    json_t *all = json_object();
    json_t *differing = json_object();
    int failed = 0;
    for (int i = 0; i < count; i++)
        failed |= json_object_update_missing(all, runs[i].settings);
    for (void *at = json_object_iter(all); at; at = json_object_iter_next(all, at))
        failed |= add_if_different(differing, json_object_iter_key(at), runs, count);
    json_decref(all);
    if (failed)
        json_decref(differing);
    return failed ? NULL : differing;
}
