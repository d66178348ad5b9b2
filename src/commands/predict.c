/* predict.c - `trainer predict`: write a run's predictions as one .npz file, as a picture of each sample, or
 * as the model's own files. Values go to the .npz file as they come; only slots and figures wait in memory.
 */
#include "train/predict.h"
#include "commands/command.h"
#include "commands/predict_paths.h"
#include "format/npz_write.h"
#include "format/utf8.h"

enum { INDICES_AT_A_TIME = 1024 };

typedef struct writing {
    mt_heap heap;
    const mt_setup *setup;
    const char *out, *plot_folder, *sample_folder; /* where to write; NULL for what is not wanted */
    mt_prediction_form form;
    void *reader; /* the model's, which the plots read their samples with */
    mt_npz_writer npz;
    mt_dims dims; /* of the values so far */
    int64_t samples;
    int32_t *slots;    /* room for the most there could be, of which only the used pages exist */
    int64_t *elements; /* per sample */
    mt_figure_list figure_names;
    double *figures; /* [figure, sample] */
} writing;

static mt_status plot(writing *w, const mt_prediction *p, mt_error *err)
{
    char path[MT_PATH_MAX];
    mt_source source;
    mt_svg svg;
    MT_TRY(mt_plot_path(path, w->plot_folder, p->sample, p->name, err));
    MT_TRY(mt_set_fetch(&w->setup->valid_set, p->sample, &source, err));
    MT_TRY(mt_svg_start(&svg, err));
    return mt_svg_finish(&svg, w->setup->model->exports.plot(w->reader, source, p, &svg, err), path, err);
}

static mt_status write_sample_files(writing *w, const mt_prediction *p, mt_error *err)
{
    const mt_sample_files *files = w->setup->model->exports.files;
    char part[MT_PATH_MAX];
    char stem[MT_PATH_MAX];
    MT_TRY(mt_sample_stem(stem, w->sample_folder, files, p->name, err));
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

static mt_status write_all(writing *w, mt_invocation *call, mt_error *err)
{
    mt_run *run = call->run;
    const mt_setup *setup = w->setup;
    const char *out = w->out;
    if (setup->start.kind == MT_START_SEEDED)
        return mt_fail(err, MT_BAD_INPUT,
                       "there are no weights to predict with: give a run's args.json as --config, or "
                       "--init_model_path FILE");
    if (w->sample_folder && !setup->model->exports.files)
        return mt_fail(err, MT_BAD_INPUT, "model %s has no files for --save_predictions_dir: use --out FILE",
                       setup->model->name);
    if (w->plot_folder && !setup->model->exports.plot)
        return mt_fail(err, MT_BAD_INPUT, "model %s has no pictures for --plot: use --out FILE",
                       setup->model->name);
    MT_TRY(mt_check_predict_paths(call, err));
    if (w->plot_folder) {
        MT_TRY(mt_make_folders(w->plot_folder, err));
        MT_TRY(mt_reader_open(&setup->model->data.reader, setup->model_state, &w->heap, &w->reader, err));
    }
    if (!out)
        return mt_run_predict(run, receive, w, err);
    MT_NEW(&w->heap, w->slots, setup->valid_set.count * w->form.most_elements, err);
    MT_NEW(&w->heap, w->elements, setup->valid_set.count, err);
    MT_TRY(mt_npz_start(&w->npz, out, err));
    return mt_npz_finish(&w->npz, write_arrays(w, run, err), err);
}

static mt_status predict(mt_invocation *call, mt_error *err)
{
    writing w = {
        .out = mt_option(call, "out"), mt_option(call, "plot"), mt_option(call, "save_predictions_dir")};
    if (!w.out && !w.plot_folder && !w.sample_folder)
        return mt_fail(err, MT_BAD_INPUT,
                       "predict needs --out FILE for the predictions, or --plot FOLDER, or "
                       "--save_predictions_dir FOLDER");
    MT_TRY(mt_invocation_open_run(call, MT_TO_PREDICT, err));
    MT_TRY(mt_check_can_predict(call->run, err));
    w.setup = call->run->setup;
    const mt_model *model = w.setup->model;
    w.form = model->exports.form(w.setup->model_state);
    mt_status status = write_all(&w, call, err);
    if (status == MT_OK && w.sample_folder) {
        mt_figure_list metrics = {.count = 0};
        mt_totals_list(&call->run->valid_totals, &w.setup->model_spec, MT_LIST_VALIDATION, &metrics);
        status = model->exports.files->conclude(mt_figures_of(&metrics), w.sample_folder, err);
    }
    mt_figure_add(&call->figures, "samples", (double)w.samples);
    mt_figure_add(&call->figures, "skipped_samples", (double)(w.setup->valid_set.count - w.samples));
    mt_figure_add(&call->figures, "elements", (double)w.dims.size[0]);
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

const mt_command mt_predict_command = {
    "predict",
    predict,
    "Write or draw predictions for the validation set.",
    flags,
    .jobs = MT_JOB_PREDICT,
    .usage = "--config RUN/args.json --out FILE",
    .details = "The weights are those of init_model_path, or else the best in save_dir. For other samples, "
               "give --valid_set_list.",
};
