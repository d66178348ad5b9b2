#include "commands/predict_paths.h"

#include "commands/predict_csv.h"
#include "predict/predictor.h"

#include <ctype.h>
#include <strings.h>

enum { NAME_BYTES = 128 };

/* The index keeps names apart and in order. Of the rest, only what is safe in any file name stays. */
mt_status mt_plot_path(char path[MT_PATH_MAX], const char *folder, int64_t sample, const char *name,
                       mt_error *err)
{
    char safe[NAME_BYTES];
    const char *base = mt_path_name(name);
    const char *dot = strrchr(base, '.');
    int length = (int)mt_min(dot ? dot - base : (int64_t)strlen(base), NAME_BYTES - 32);
    snprintf(safe, sizeof safe, "%06lld-%.*s.svg", (long long)sample, length, base);
    for (char *c = safe; *c; c++)
        if ((uint8_t)*c > 'z' || !(isalnum((uint8_t)*c) || *c == '-' || *c == '.'))
            *c = '_';
    return mt_path_join(path, folder, safe, err);
}

mt_status mt_sample_stem(char stem[MT_PATH_MAX], const char *folder, const mt_sample_files *files,
                         const char *name, mt_error *err)
{
    MT_TRY(files->stem(name, stem, err));
    return mt_path_join(stem, folder, stem, err);
}

static mt_status check_plots(mt_invocation *call, const char *folder, mt_error *err)
{
    const mt_set *set = &mt_predictor_setup(call->predictor)->valid_set;
    for (int64_t i = 0; i < set->count; i++) {
        char room[MT_SAMPLE_NAME_BYTES];
        char path[MT_PATH_MAX];
        MT_TRY(mt_plot_path(path, folder, i, mt_set_name(set, i, room), err));
        MT_TRY(mt_invocation_check_output(call, path, &mt_svg_kind, "--plot", err));
    }
    return MT_OK;
}

/* `stems` holds, for each stem, the name of the sample that has taken it. */
static mt_status claim_stem(json_t *stems, const char *stem, const char *name, mt_error *err)
{
    const char *earlier = json_string_value(json_object_get(stems, stem));
    if (earlier && strcmp(earlier, name) != 0 && !mt_is_same_file(earlier, name))
        return mt_fail(err, MT_BAD_INPUT,
                       "%s and %s would share %s.*: predict for them apart, into two folders", earlier, name,
                       stem);
    if (json_object_set_new_nocheck(stems, stem, json_string_nocheck(name)) != 0)
        return mt_fail(err, MT_NO_MEMORY, "out of host memory for the names of the predictions");
    return MT_OK;
}

static mt_status check_files(mt_invocation *call, const char *start, const char *between,
                             const mt_export_file *files, mt_error *err)
{
    for (const mt_export_file *file = files; file->name; file++) {
        char path[2 * MT_PATH_MAX];
        snprintf(path, sizeof path, "%s%s%s", start, between, file->name);
        MT_TRY(mt_invocation_check_output(call, path, &file->kind, "--save_predictions_dir", err));
    }
    return MT_OK;
}

static mt_status check_sample_files(mt_invocation *call, const char *folder, json_t *stems, mt_error *err)
{
    const mt_set *set = &mt_predictor_setup(call->predictor)->valid_set;
    const mt_sample_files *files = mt_predictor_setup(call->predictor)->model->exports.files;
    for (int64_t i = 0; i < set->count; i++) {
        char room[MT_SAMPLE_NAME_BYTES];
        char stem[MT_PATH_MAX];
        const char *name = mt_set_name(set, i, room);
        MT_TRY(mt_sample_stem(stem, folder, files, name, err));
        MT_TRY(claim_stem(stems, stem, name, err));
        MT_TRY(check_files(call, stem, "", files->of_sample, err));
    }
    MT_TRY(mt_make_folders(folder, err)); /* a name with ".." leads nowhere without it */
    return check_files(call, folder, "/", files->of_set, err);
}

static bool ends_with(const char *path, const char *ending)
{
    const size_t length = strlen(path);
    return length >= strlen(ending) && strcasecmp(path + length - strlen(ending), ending) == 0;
}

bool mt_names_csv(const char *path)
{
    return ends_with(path, ".csv");
}

/* np.load goes by a file's contents, so scripts may rely on any of these names getting an .npz file. */
static void note_misleading_name(const mt_invocation *call, const char *out)
{
    static const char *const endings[] = {
        ".npy",         ".json",  ".jsonl", ".txt",  ".tsv", ".xls", ".xlsx", ".ods", ".parquet",
        ".feather",     ".arrow", ".h5",    ".hdf5", ".mat", ".pt",  ".pth",  ".pkl", ".pickle",
        ".safetensors", ".gz",    ".xml",   ".yaml", ".yml", ".svg", ".png"};
    for (int i = 0; i < MT_COUNT(endings); i++)
        if (ends_with(out, endings[i]))
            mt_log(&call->console.logger,
                   "%s will be an .npz file, which is a ZIP archive, and no %s file: --out writes only .npz "
                   "and .csv",
                   out, endings[i]);
}

/* A CSV file may also replace the .npz file that earlier releases wrote under its name. */
static mt_status check_out(mt_invocation *call, const char *out, mt_error *err)
{
    static const mt_file_kind arrays = {".npz file of predictions", .arrays = {"slot", "sample", "name"}};
    static const mt_file_kind table = {"CSV file of predictions", .start = MT_CSV_START};
    note_misleading_name(call, out);
    const mt_status status = mt_invocation_check_output(call, out, &arrays, "--out", err);
    return status != MT_OK && mt_names_csv(out) ? mt_invocation_check_output(call, out, &table, "--out", err)
                                                : status;
}

mt_status mt_check_predict_paths(mt_invocation *call, mt_error *err)
{
    const char *out = mt_option(call, "out");
    const char *plots = mt_option(call, "plot");
    const char *samples = mt_option(call, "save_predictions_dir");
    if (out)
        MT_TRY(check_out(call, out, err));
    if (plots)
        MT_TRY(check_plots(call, plots, err));
    json_t *stems = json_object();
    const mt_status status = samples ? check_sample_files(call, samples, stems, err) : MT_OK;
    json_decref(stems);
    return status;
}
