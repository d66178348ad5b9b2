/* eval.c - `trainer eval`: the metrics of some weights on the validation set, and for a classifier its
 * results by class. */
#include "commands/class_plots.h"
#include "commands/command.h"
#include "train/loop.h"
#include "train/run.h"

#include <strings.h>

/* The picture is the file that --plot names if that ends in .svg, and else a file in that folder. */
static mt_status prepare_plot(mt_invocation *call, const char *given, char path[MT_PATH_MAX], mt_error *err)
{
    char folder[MT_PATH_MAX];
    const char *ending = strrchr(given, '.');
    const bool is_file = ending && strcasecmp(ending, ".svg") == 0;
    MT_TRY(mt_path_join(path, is_file ? "" : given, is_file ? given : "confusion.svg", err));
    MT_TRY(mt_invocation_check_output(call, path, &mt_svg_kind, "--plot", err));
    MT_TRY(mt_path_folder(folder, path, err));
    return mt_make_folders(folder, err);
}

static mt_status plot(mt_invocation *call, const mt_confusion *confusion, const char *path, mt_error *err)
{
    const mt_setup *setup = call->run->setup;
    void *reader = NULL;
    mt_svg svg;
    if (confusion->samples == 0)
        return mt_fail(err, MT_BAD_INPUT,
                       "no sample of valid_set_list has a label, so --plot has no confusion matrix to draw: "
                       "predict --plot draws such samples");
    MT_TRY(mt_reader_open(&setup->model->data.reader, setup->model_state, &call->heap, &reader, err));
    mt_status status = mt_svg_start(&svg, err);
    if (status == MT_OK)
        status = mt_svg_finish(&svg, mt_plot_confusion(setup, reader, confusion, &svg, err), path, err);
    mt_reader_close(&setup->model->data.reader, reader);
    return status;
}

static mt_status report(mt_invocation *call, const mt_confusion *confusion, mt_error *err)
{
    size_t size = 0;
    bool is_whole = false;
    if (mt_option(call, "json")) {
        call->more_json = mt_confusion_json(confusion);
        is_whole = call->more_json != NULL;
    } else {
        FILE *out = open_memstream(&call->more_text, &size);
        if (out)
            mt_confusion_print(confusion, out);
        is_whole = out && fclose(out) == 0;
    }
    return is_whole ? MT_OK : mt_fail(err, MT_NO_MEMORY, "out of host memory for the results by class");
}

static mt_status evaluate_classes(mt_invocation *call, mt_prediction_form form, mt_figures *metrics,
                                  mt_error *err)
{
    const char *wanted = mt_world.rank == 0 ? mt_option(call, "plot") : NULL;
    char path[MT_PATH_MAX];
    mt_confusion confusion;
    MT_TRY(mt_ranks_check(wanted ? prepare_plot(call, wanted, path, err) : MT_OK, err));
    MT_TRY(mt_confusion_start(&confusion, form, call->run->setup->valid_set.count, &call->heap, err));
    MT_TRY(mt_run_evaluate_each(call->run, mt_confusion_add, &confusion, metrics, err));
    MT_TRY(mt_confusion_conclude(&confusion, &call->heap, err));
    if (wanted)
        MT_TRY(plot(call, &confusion, path, err));
    return confusion.samples > 0 && mt_world.rank == 0 ? report(call, &confusion, err) : MT_OK;
}

static mt_status evaluate(mt_invocation *call, mt_error *err)
{
    mt_figures metrics = {0};
    MT_TRY(mt_invocation_open_run(call, MT_TO_EVALUATE, err));
    const mt_setup *setup = call->run->setup;
    const mt_model *model = setup->model;
    const mt_prediction_form form =
        model->exports.form ? model->exports.form(setup->model_state) : (mt_prediction_form){NULL};
    if (!form.classifies && mt_option(call, "plot"))
        return mt_fail(err, MT_BAD_INPUT,
                       "--plot draws a confusion matrix, but this %s does not give each sample one class: "
                       "leave it out%s",
                       model->name, model->exports.plot ? ", or use predict --plot" : "");
    MT_TRY(form.classifies ? evaluate_classes(call, form, &metrics, err)
                           : mt_run_evaluate(call->run, &metrics, err));
    for (size_t i = 0; i < metrics.count; i++)
        mt_figure_add(&call->figures, metrics.items[i].name, metrics.items[i].value);
    return MT_OK;
}

static const mt_flag flags[] = {
    {"plot", "PATH",
     "Draw a classifier's confusion matrix and worst mistakes: in this .svg file, or as confusion.svg in "
     "this "
     "folder."},
    {NULL},
};

const mt_command mt_eval_command = {
    "eval",
    evaluate,
    "Compute the metrics on the validation set.",
    flags,
    .jobs = MT_JOB_EVAL,
    .usage = "--config RUN/args.json",
    .details =
        "The weights are those of init_model_path, or else the best in save_dir. A classifier also gets "
        "each class's accuracy and a confusion matrix.",
    .takes_ranks = true,
};
