/* predict.c - `trainer predict`: write a run's predictions as one .npz file, as a picture of each sample, or
 * as the model's own files. Values go to the .npz file as they come; only slots and figures wait in memory.
 */
#include "train/predict.h"
#include "commands/command.h"
#include "format/npz_write.h"
#include "format/utf8.h"

#include <ctype.h>
#include <fnmatch.h>

enum { NAME_BYTES = 128, INDICES_AT_A_TIME = 1024 };

typedef struct writing {
    mt_heap heap;
    const mt_setup *setup;
    const char *out, *plot_folder, *sample_folder; /* where to write; NULL for what is not wanted */
    const char *settings_path;                     /* which `out` must not replace; may be NULL */
    mt_prediction_form form;
    void *reader; /* the model's, which the plots read their samples with */
    mt_npz_writer npz;
    mt_dims dims; /* of the values so far */
    int64_t samples;
    int32_t *slots;    /* room for the most there could be, of which only the used pages exist */
    int64_t *elements; /* per sample */
    mt_figure_list figure_names;
    double *figures; /* [figure, sample] */
    json_t *stems;   /* for each stem of the model's own files, the name of the sample that has taken it */
} writing;

/* The index keeps names apart and in order. Of the rest, only what is safe in any file name stays. */
static void name_plot(const mt_prediction *p, char name[NAME_BYTES])
{
    const char *base = mt_path_name(p->name);
    const char *dot = strrchr(base, '.');
    int length = (int)mt_min(dot ? dot - base : (int64_t)strlen(base), NAME_BYTES - 32);
    snprintf(name, NAME_BYTES, "%06lld-%.*s.svg", (long long)p->sample, length, base);
    for (char *c = name; *c; c++)
        if ((uint8_t)*c > 'z' || !(isalnum((uint8_t)*c) || *c == '-' || *c == '.'))
            *c = '_';
}

static mt_status plot(writing *w, const mt_prediction *p, mt_error *err)
{
    char name[NAME_BYTES];
    char path[MT_PATH_MAX];
    mt_source source;
    mt_svg svg;
    name_plot(p, name);
    MT_TRY(mt_path_join(path, w->plot_folder, name, err));
    MT_TRY(mt_set_fetch(&w->setup->valid_set, p->sample, &source, err));
    MT_TRY(mt_svg_start(&svg, err));
    return mt_svg_finish(&svg, w->setup->model->exports.plot(w->reader, source, p, &svg, err), path, err);
}

/* Refuses a stem whose files would replace the sample itself, or the files of another sample. */
static mt_status claim_stem(writing *w, const mt_prediction *p, const char *stem, mt_error *err)
{
    char path[MT_PATH_MAX + sizeof ".npz"];
    const char *earlier = json_string_value(json_object_get(w->stems, stem));
    snprintf(path, sizeof path, "%s.npz", stem);
    if (mt_is_same_file(path, p->name))
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: is a sample, which its prediction would replace; choose another folder", path);
    if (earlier && strcmp(earlier, p->name) != 0 && !mt_is_same_file(earlier, p->name))
        return mt_fail(err, MT_BAD_INPUT,
                       "%s and %s would share %s: predict for them apart, into two folders", earlier, p->name,
                       path);
    if (json_object_set_new_nocheck(w->stems, stem, json_string_nocheck(p->name)) != 0)
        return mt_fail(err, MT_NO_MEMORY, "out of host memory for the names of the predictions");
    return MT_OK;
}

static mt_status write_sample_files(writing *w, const mt_prediction *p, mt_error *err)
{
    const mt_sample_files *files = w->setup->model->exports.files;
    char part[MT_PATH_MAX];
    char stem[MT_PATH_MAX];
    MT_TRY(files->stem(p->name, part, err));
    MT_TRY(mt_path_join(stem, w->sample_folder, part, err));
    MT_TRY(claim_stem(w, p, stem, err));
    MT_TRY(mt_path_folder(part, stem, err));
    MT_TRY(mt_make_folders(part, err));
    return files->write(w->setup->model_state, p, stem, err);
}

/* Keeps a sample's figures until all values are written. A sample that was skipped keeps NaN. */
static mt_status keep_figures(writing *w, const mt_prediction *p, mt_error *err)
{
    const int64_t samples = w->setup->valid_set.count;
    if (!w->figures) {
        MT_NEW(&w->heap, w->figures, (int64_t)p->figures.count * samples, err);
        for (int64_t i = 0; i < (int64_t)p->figures.count * samples; i++)
            w->figures[i] = NAN;
        for (size_t i = 0; i < p->figures.count; i++)
            mt_figure_add(&w->figure_names, p->figures.items[i].name, 0);
    }
    for (size_t i = 0; i < w->figure_names.count; i++)
        w->figures[(int64_t)i * samples + p->sample] =
            mt_figure_value(p->figures, w->figure_names.items[i].name);
    return MT_OK;
}

static mt_status write_figures(writing *w, mt_error *err)
{
    const int64_t samples = w->setup->valid_set.count;
    for (size_t i = 0; i < w->figure_names.count; i++) {
        MT_TRY(mt_npz_begin_array(&w->npz, w->figure_names.items[i].name, err));
        MT_TRY(mt_npz_add_values(&w->npz, w->figures + (int64_t)i * samples, (size_t)samples * sizeof(double),
                                 err));
        MT_TRY(mt_npz_end_array(&w->npz, "<f8", (mt_dims){1, {samples}}, err));
    }
    return MT_OK;
}

static mt_status receive(void *user, const mt_prediction *p, mt_error *err)
{
    writing *w = user;
    if (w->out) {
        size_t count = (size_t)(p->elements * p->rows * p->cols);
        memcpy(w->slots + w->dims.size[0], p->slots, (size_t)p->elements * sizeof *p->slots);
        w->elements[p->sample] = p->elements;
        MT_TRY(keep_figures(w, p, err));
        MT_TRY(p->precise ? mt_npz_add_values(&w->npz, p->precise, count * sizeof(double), err)
                          : mt_npz_add_values(&w->npz, p->values, count * sizeof(float), err));
    }
    int64_t elements = w->dims.size[0] + p->elements;
    w->dims =
        w->form.is_flat ? (mt_dims){2, {elements, p->cols}} : (mt_dims){3, {elements, p->rows, p->cols}};
    w->samples++;
    if (w->sample_folder)
        MT_TRY(write_sample_files(w, p, err));
    return w->plot_folder ? plot(w, p, err) : MT_OK;
}

static mt_status write_indices(writing *w, mt_error *err)
{
    mt_dims dims = {1, {w->dims.size[0]}};
    MT_TRY(mt_npz_begin_array(&w->npz, "slot", err));
    MT_TRY(mt_npz_add_values(&w->npz, w->slots, (size_t)dims.size[0] * sizeof *w->slots, err));
    MT_TRY(mt_npz_end_array(&w->npz, "<i4", dims, err));
    MT_TRY(mt_npz_begin_array(&w->npz, "sample", err));
    for (int64_t sample = 0; sample < w->setup->valid_set.count; sample++) {
        int64_t repeats[INDICES_AT_A_TIME];
        for (int64_t left = w->elements[sample]; left > 0; left -= INDICES_AT_A_TIME) {
            int64_t count = mt_min(left, INDICES_AT_A_TIME);
            for (int64_t i = 0; i < count; i++)
                repeats[i] = sample;
            MT_TRY(mt_npz_add_values(&w->npz, repeats, (size_t)count * sizeof *repeats, err));
        }
    }
    return mt_npz_end_array(&w->npz, "<i8", dims, err);
}

/* NumPy's text is UTF-32, padded to one length. */
static mt_status write_names(writing *w, mt_error *err)
{
    const mt_set *set = &w->setup->valid_set;
    char room[MT_SAMPLE_NAME_BYTES];
    int64_t longest = 1;
    for (int64_t i = 0; i < set->count; i++)
        longest = mt_max(longest, (int64_t)strnlen(mt_set_name(set, i, room), MT_PATH_MAX));
    MT_TRY(mt_npz_begin_array(&w->npz, "name", err));
    for (int64_t i = 0; i < set->count; i++) {
        uint32_t codes[MT_PATH_MAX];
        const char *name = mt_set_name(set, i, room);
        for (int64_t at = 0; at < longest; at++)
            codes[at] = *name ? mt_utf8_next(&name) : 0;
        MT_TRY(mt_npz_add_values(&w->npz, codes, (size_t)longest * sizeof *codes, err));
    }
    char type[24];
    snprintf(type, sizeof type, "<U%lld", (long long)longest);
    return mt_npz_end_array(&w->npz, type, (mt_dims){1, {set->count}}, err);
}

static mt_status write_arrays(writing *w, mt_run *run, mt_error *err)
{
    MT_TRY(mt_npz_begin_array(&w->npz, w->form.name, err));
    MT_TRY(mt_run_predict(run, receive, w, err));
    MT_TRY(mt_npz_end_array(&w->npz, w->form.is_precise ? "<f8" : "<f4", w->dims, err));
    MT_TRY(write_figures(w, err));
    MT_TRY(write_indices(w, err));
    return write_names(w, err);
}

static mt_status write_all(writing *w, mt_run *run, mt_error *err)
{
    const mt_setup *setup = w->setup;
    const char *out = w->out;
    if (setup->start.kind == MT_START_SEEDED)
        return mt_fail(err, MT_BAD_INPUT,
                       "there are no weights to predict with: give a run's args.json as --config, or "
                       "--init_model_path FILE");
    if (out && mt_file_exists(out) && fnmatch("*.npz", out, FNM_CASEFOLD) != 0)
        return mt_fail(err, MT_BAD_INPUT, "%s: exists, and is no .npz file; choose another --out", out);
    if (w->sample_folder && !setup->model->exports.files)
        return mt_fail(err, MT_BAD_INPUT, "model %s has no files for --save_predictions_dir: use --out FILE",
                       setup->model->name);
    if (w->plot_folder && !setup->model->exports.plot)
        return mt_fail(err, MT_BAD_INPUT, "model %s has no pictures for --plot: use --out FILE",
                       setup->model->name);
    if (w->plot_folder) {
        MT_TRY(mt_make_folders(w->plot_folder, err));
        MT_TRY(mt_reader_open(&setup->model->data.reader, setup->model_state, &w->heap, &w->reader, err));
    }
    if (!out)
        return mt_run_predict(run, receive, w, err);
    if (mt_is_same_file(out, setup->config.valid_set_list) || mt_is_same_file(out, setup->start.path) ||
        mt_is_same_file(out, w->settings_path) || mt_file_list_has(&setup->valid_set.files, out))
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: is an input, which the predictions would replace; choose another --out", out);
    MT_NEW(&w->heap, w->slots, setup->valid_set.count * w->form.most_elements, err);
    MT_NEW(&w->heap, w->elements, setup->valid_set.count, err);
    MT_TRY(mt_npz_start(&w->npz, out, err));
    return mt_npz_finish(&w->npz, write_arrays(w, run, err), err);
}

static mt_status predict(mt_invocation *call, mt_error *err)
{
    writing w = {.out = mt_option(call, "out"),
                 mt_option(call, "plot"),
                 mt_option(call, "save_predictions_dir"),
                 mt_option(call, "config")};
    if (!w.out && !w.plot_folder && !w.sample_folder)
        return mt_fail(err, MT_BAD_INPUT,
                       "predict needs --out FILE for the predictions, or --plot FOLDER, or "
                       "--save_predictions_dir FOLDER");
    MT_TRY(mt_invocation_open_run(call, MT_TO_PREDICT, err));
    MT_TRY(mt_check_can_predict(call->run, err));
    w.setup = call->run->setup;
    const mt_model *model = w.setup->model;
    w.form = model->exports.form(w.setup->model_state);
    w.stems = json_object();
    mt_status status = write_all(&w, call->run, err);
    if (status == MT_OK && w.sample_folder) {
        mt_figure_list metrics = {.count = 0};
        mt_totals_list(&call->run->valid_totals, &w.setup->model_spec, MT_LIST_VALIDATION, &metrics);
        status = model->exports.files->conclude(mt_figures_of(&metrics), w.sample_folder, err);
    }
    mt_figure_add(&call->figures, "samples", (double)w.samples);
    mt_figure_add(&call->figures, "skipped_samples", (double)(w.setup->valid_set.count - w.samples));
    mt_figure_add(&call->figures, "elements", (double)w.dims.size[0]);
    json_decref(w.stems);
    mt_reader_close(&model->data.reader, w.reader);
    mt_heap_free(&w.heap);
    return status;
}

static const mt_flag flags[] = {
    {"out", "FILE", "gets the predictions, as .npz"},
    {"plot", "DIR", "gets an SVG picture of each sample"},
    {"save_predictions_dir", "DIR", "gets the files that the model's own visualiser reads"},
    {NULL},
};

const mt_command mt_predict_command = {"predict", predict,
                                       "Predict for valid_set_list, with the same weights as eval.", flags};
