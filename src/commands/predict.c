/* predict.c - `trainer predict`: have a predictor go through valid_set_list, and write what it gives as one
 * .npz or CSV file, as a picture of each sample, or as the model's own files. */
#include "commands/class_plots.h"
#include "commands/command.h"
#include "commands/predict_csv.h"
#include "commands/predict_npz.h"
#include "commands/predict_paths.h"
#include "predict/predictor.h"

typedef struct writing {
    const char *out, *plot_folder, *sample_folder; /* where to write; NULL for what is not wanted */
    const mt_setup *setup;
    void *reader;            /* the model's, which the plots read their samples with */
    mt_npz_predictions *npz; /* NULL unless `out` is such a file */
    mt_csv_predictions *csv; /* NULL unless `out` is such a file */
    int64_t samples, elements;
    mt_totals totals; /* only for the model's own files */
} writing;

static mt_status plot(writing *w, const mt_prediction *p, mt_error *err)
{
    char path[MT_PATH_MAX];
    mt_source source;
    mt_svg svg;
    MT_TRY(mt_plot_path(path, w->plot_folder, p->sample, p->name, err));
    MT_TRY(mt_set_fetch(&w->setup->valid_set, p->sample, &source, err));
    MT_TRY(mt_svg_start(&svg, err));
    const mt_model_exports *exports = &w->setup->model->exports;
    const mt_status drawn = exports->form(w->setup->model_state).classifies
                                ? mt_plot_classes(w->setup, w->reader, p, &svg, err)
                                : exports->plot(w->reader, source, p, &svg, err);
    return mt_svg_finish(&svg, drawn, path, err);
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

static mt_status on_sample(void *user, const mt_prediction *p, mt_error *err)
{
    writing *w = user;
    w->samples++;
    w->elements += p->elements;
    if (w->csv)
        MT_TRY(mt_csv_predictions_add(w->csv, p, err));
    if (w->sample_folder)
        MT_TRY(write_sample_files(w, p, err));
    return w->plot_folder ? plot(w, p, err) : MT_OK;
}

static mt_status on_arrays(void *user, const mt_arrays *outputs, int64_t first, mt_error *err)
{
    const writing *w = user;
    return w->npz ? mt_npz_predictions_add(w->npz, outputs, first, err) : MT_OK;
}

static mt_status check_wishes(const writing *w, mt_error *err)
{
    const mt_model *model = w->setup->model;
    if (w->sample_folder && !model->exports.files)
        return mt_fail(err, MT_BAD_INPUT, "model %s has no files for --save_predictions_dir: use --out FILE",
                       model->name);
    if (w->plot_folder && !model->exports.plot && !model->exports.form(w->setup->model_state).classifies)
        return mt_fail(err, MT_BAD_INPUT, "model %s has no pictures for --plot: use --out FILE", model->name);
    if (w->setup->config.with_tokens && (!w->out || mt_names_csv(w->out)))
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: with_tokens is true, but only an .npz file holds tokens: give --out FILE.npz, or "
                       "--with_tokens false",
                       mt_settings_origin(w->setup->settings, "with_tokens"));
    return MT_OK;
}

static mt_status write_all(writing *w, mt_invocation *call, mt_error *err)
{
    const mt_setup *setup = w->setup;
    const mt_set_receiver receiver = {on_sample, on_arrays, w, w->sample_folder ? &w->totals : NULL};
    MT_TRY(check_wishes(w, err));
    MT_TRY(mt_check_predict_paths(call, err));
    if (w->plot_folder) {
        MT_TRY(mt_make_folders(w->plot_folder, err));
        MT_TRY(mt_reader_open(&setup->model->data.reader, setup->model_state, &call->heap, &w->reader, err));
    }
    if (!w->out)
        return mt_predictor_run_set(call->predictor, &receiver, err);
    if (mt_names_csv(w->out)) {
        MT_NEW(&call->heap, w->csv, 1, err);
        MT_TRY(mt_csv_predictions_start(w->csv, w->out, setup, err));
        return mt_csv_predictions_finish(w->csv, mt_predictor_run_set(call->predictor, &receiver, err), err);
    }
    MT_NEW(&call->heap, w->npz, 1, err);
    MT_TRY(mt_npz_predictions_start(w->npz, w->out, err));
    return mt_npz_predictions_finish(w->npz, mt_predictor_run_set(call->predictor, &receiver, err), err);
}

static mt_status predict(mt_invocation *call, mt_error *err)
{
    writing w = {mt_option(call, "out"), mt_option(call, "plot"), mt_option(call, "save_predictions_dir")};
    if (!w.out && !w.plot_folder && !w.sample_folder)
        return mt_fail(err, MT_BAD_INPUT,
                       "predict needs --out FILE for the predictions, or --plot FOLDER, or "
                       "--save_predictions_dir FOLDER");
    MT_TRY(mt_predictor_open_on_set(&call->predictor, call->registry, call->settings, w.sample_folder != NULL,
                                    call->console.logger, err));
    w.setup = mt_predictor_setup(call->predictor);
    const mt_model *model = w.setup->model;
    mt_status status = write_all(&w, call, err);
    if (status == MT_OK && w.sample_folder) {
        mt_figure_list metrics = {.count = 0};
        mt_totals_list(&w.totals, &w.setup->model_spec, MT_LIST_VALIDATION, &metrics);
        status = model->exports.files->conclude(mt_figures_of(&metrics), w.sample_folder, err);
    }
    mt_figure_add(&call->figures, "samples", (double)w.samples);
    mt_figure_add(&call->figures, "skipped_samples", (double)(w.setup->valid_set.count - w.samples));
    mt_figure_add(&call->figures, "elements", (double)w.elements);
    mt_reader_close(&model->data.reader, w.reader);
    return status;
}

static const mt_flag flags[] = {
    {"out", "FILE", "Write the predictions here: as CSV if the name ends in .csv, and else as .npz."},
    {"plot", "DIR", "Write an SVG picture of each sample into this folder."},
    {"save_predictions_dir", "DIR",
     "Write the files that the model's own visualiser reads into this folder."},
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
