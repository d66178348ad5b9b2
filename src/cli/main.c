/* main.c - the `trainer` program: the only code that exits. */
#include "cli/arguments.h"
#include "cli/display.h"
#include "cli/help.h"
#include "cli/selftest.h"
#include "cli/signals.h"
#include "cli/tokenize.h"
#include "commands/bench_data.h"
#include "commands/pack.h"
#include "commands/predict.h"
#include "commands/probe.h"
#include "commands/tune.h"
#include "runtime/sizing.h"

#include <stdio.h>

enum { EXIT_OTHER_FAILURE = 1, EXIT_BAD_INPUT = 2 };

typedef struct command {
    const char *name;
    mt_status (*run)(const mt_arguments *arguments, mt_display *display, mt_error *err);
} command;

static mt_status train(const mt_arguments *a, mt_display *display, mt_error *err)
{
    mt_run *run = NULL;
    MT_TRY(mt_run_open(&run, a->settings, MT_TO_TRAIN, mt_display_event, display, err));
    mt_display_begin_training(display, mt_run_steps_done(run), mt_run_steps_left(run));
    mt_signals_stop(run);
    mt_status status = MT_OK;
    while (status == MT_OK && mt_run_steps_left(run) > 0)
        status = mt_run_step(run, err);
    mt_display_end_line(display);
    if (status == MT_OK) {
        mt_figure_list summary = {.count = 0};
        mt_display_summary(display, &summary);
        mt_print_figures(mt_figures_of(&summary), a->json);
    }
    mt_signals_stop(NULL);
    mt_run_close(run);
    return status;
}

static mt_status evaluate(const mt_arguments *a, mt_display *display, mt_error *err)
{
    mt_run *run = NULL;
    mt_figures figures;
    MT_TRY(mt_run_open(&run, a->settings, MT_TO_EVALUATE, mt_display_event, display, err));
    mt_status status = mt_run_evaluate(run, &figures, err);
    if (status == MT_OK)
        mt_print_figures(figures, a->json);
    mt_run_close(run);
    return status;
}

static mt_status predict(const mt_arguments *a, mt_display *display, mt_error *err)
{
    if (!a->out && !a->plot && !a->save_predictions_dir)
        return mt_fail(err, MT_BAD_INPUT,
                       "predict needs --out FILE for the predictions, or --plot FOLDER, or "
                       "--save_predictions_dir FOLDER");
    mt_run *run = NULL;
    mt_figure_list figures = {.count = 0};
    MT_TRY(mt_run_open(&run, a->settings, MT_TO_EVALUATE, mt_display_event, display, err));
    mt_status status = mt_predict_to_files(
        run, &(mt_predict_options){a->out, a->plot, a->save_predictions_dir, a->config}, &figures, err);
    if (status == MT_OK)
        mt_print_figures(mt_figures_of(&figures), a->json);
    mt_run_close(run);
    return status;
}

static mt_status plan(const mt_arguments *a, mt_display *display, mt_error *err)
{
    mt_figure_list figures = {.count = 0};
    MT_TRY(mt_size_run(a->settings, (mt_logger){mt_display_notice, display}, &figures, err));
    mt_print_figures(mt_figures_of(&figures), a->json);
    return MT_OK;
}

static mt_status probe(const mt_arguments *a, mt_display *display, mt_error *err)
{
    if (!a->out)
        return mt_fail(err, MT_BAD_INPUT, "probe needs --out FILE, for the outputs and gradients");
    mt_probe_options options = {a->given, a->out, a->dropout, {mt_display_notice, display}};
    mt_figure_list figures = {.count = 0};
    MT_TRY(mt_probe(a->settings, &options, &figures, err));
    mt_print_figures(mt_figures_of(&figures), a->json);
    return MT_OK;
}

static mt_status pack(const mt_arguments *a, mt_display *display, mt_error *err)
{
    if (!a->out)
        return mt_fail(err, MT_BAD_INPUT, "pack needs --out FILE, for the packed set");
    mt_pack_options options = {a->out, a->config, {mt_display_notice, display}};
    mt_figure_list figures = {.count = 0};
    MT_TRY(mt_pack_set(a->settings, &options, &figures, err));
    mt_print_figures(mt_figures_of(&figures), a->json);
    return MT_OK;
}

static mt_status bench(const mt_arguments *a, mt_display *display, mt_error *err)
{
    mt_figure_list figures = {.count = 0};
    mt_profile profile = {.calls_path = a->call_times};
    mt_logger logger = {mt_display_notice, display};
    if (a->profile && a->data_only)
        return mt_fail(err, MT_BAD_INPUT, "--data_only runs no op for --profile to time; keep one");
    if (a->data_only)
        MT_TRY(mt_bench_data(a->settings, logger, &figures, err));
    else
        MT_TRY(mt_bench(a->settings, logger, &figures, a->profile ? &profile : NULL, err));
    if (a->profile)
        mt_print_profile(profile.ops);
    mt_print_figures(mt_figures_of(&figures), a->json);
    return MT_OK;
}

static mt_status tune(const mt_arguments *a, mt_display *display, mt_error *err)
{
    mt_tune_result result = {.device = ""};
    MT_TRY(mt_tune(a->settings, (mt_logger){mt_display_notice, display}, &result, err));
    mt_print_device_figures(result.device, mt_figures_of(&result.figures), a->json);
    return MT_OK;
}

static const command commands[] = {{"train", train},
                                   {"plan", plan},
                                   {"eval", evaluate},
                                   {"predict", predict},
                                   {"probe", probe},
                                   {"bench", bench},
                                   {"tune", tune},
                                   {"pack", pack},
                                   {"selftest", mt_selftest_command},
                                   {"tokenize", mt_tokenize_command}};

static mt_status run_command(const mt_arguments *a, mt_error *err)
{
    const command *chosen = NULL;
    for (int i = 0; i < MT_COUNT(commands); i++)
        if (strcmp(a->command, commands[i].name) == 0)
            chosen = &commands[i];
    if (!chosen)
        return mt_fail(err, MT_BAD_INPUT,
                       "unknown command \"%s\"; --help lists them, and settings go in --config FILE",
                       a->command);
    if (chosen->run != probe && (a->given || a->dropout))
        return mt_fail(err, MT_BAD_INPUT, "--given and --dropout belong to probe, not to %s", chosen->name);
    if (chosen->run != probe && chosen->run != pack && chosen->run != predict &&
        chosen->run != mt_tokenize_command && a->out)
        return mt_fail(err, MT_BAD_INPUT, "--out belongs to pack, predict, probe and tokenize, not to %s",
                       chosen->name);
    if (chosen->run != mt_tokenize_command && (a->fit || a->decode || a->relaxed))
        return mt_fail(err, MT_BAD_INPUT, "--fit, --decode and --relaxed belong to tokenize, not to %s",
                       chosen->name);
    if (chosen->run != predict && a->plot)
        return mt_fail(err, MT_BAD_INPUT, "--plot belongs to predict, not to %s", chosen->name);
    if (chosen->run != predict && a->save_predictions_dir)
        return mt_fail(err, MT_BAD_INPUT, "--save_predictions_dir belongs to predict, not to %s",
                       chosen->name);
    if (chosen->run != bench && a->data_only)
        return mt_fail(err, MT_BAD_INPUT, "--data_only belongs to bench, not to %s", chosen->name);
    if (chosen->run != bench && a->profile)
        return mt_fail(err, MT_BAD_INPUT, "--profile belongs to bench, not to %s", chosen->name);
    if (!a->profile && a->call_times)
        return mt_fail(err, MT_BAD_INPUT, "--call_times belongs to bench --profile");
    mt_display display;
    mt_display_start(&display);
    return chosen->run(a, &display, err);
}

static mt_status act(const mt_arguments *a, mt_error *err)
{
    if (a->help && a->markdown)
        mt_print_settings_page();
    else if (a->help)
        mt_print_help();
    else if (a->version)
        mt_print_version();
    else
        MT_TRY(run_command(a, err));
    if ((fflush(stdout) != 0 || ferror(stdout)) && !mt_signals_exit_status())
        return mt_fail(err, MT_IO_ERROR, "cannot write the result to standard output");
    return MT_OK;
}

int main(int argc, char **argv)
{
    mt_error err;
    mt_arguments arguments;
    mt_signals_start();
    mt_status status = mt_parse_arguments(&arguments, argc, argv, &err);
    if (status == MT_OK)
        status = act(&arguments, &err);
    mt_settings_destroy(arguments.settings);
    if (status == MT_OK)
        return mt_signals_exit_status();
    fprintf(stderr, "trainer: %s\n", err.message);
    return status == MT_BAD_INPUT ? EXIT_BAD_INPUT : EXIT_OTHER_FAILURE;
}
