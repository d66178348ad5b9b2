/* compare.c - `trainer compare`: a table of runs, the settings in which they differ, and one chart. */
#include "commands/command.h"
#include "commands/compare_text.h"

#include <strings.h>

#define DEFAULT_CHART "comparison.svg"

/* Whether the run's line of that metric and style has any points. */
static bool has_line(const mt_compared_run *run, const char *metric, int style)
{
    for (const mt_line *line = run->history.lines; line < run->history.lines + run->history.count; line++)
        if (line->style == style && line->curve->count > 0 && strcmp(line->panel, metric) == 0)
            return true;
    return false;
}

/* A metric is compared on the validation set, and on the training set too if some run has only that. */
static bool is_compared(const mt_line *line, const mt_compared_run *runs, int count)
{
    if (line->style != MT_STYLE_TRAINING)
        return line->style == MT_STYLE_VALIDATION;
    bool is_needed = strcmp(line->panel, "loss") == 0;
    for (const mt_compared_run *run = runs; run < runs + count; run++)
        is_needed |=
            has_line(run, line->panel, MT_STYLE_TRAINING) && !has_line(run, line->panel, MT_STYLE_VALIDATION);
    return is_needed;
}

/* In a comparison a line's style tells the run, so training and validation get panels of their own. The
 * schedules come last. */
static mt_status list_lines(const mt_compared_run *runs, int count, mt_chart *chart, mt_heap *heap,
                            mt_error *err)
{
    mt_line *lines;
    int most = 0;
    for (int i = 0; i < count; i++)
        most += runs[i].history.count;
    MT_NEW(heap, lines, most, err);
    chart->lines = lines;
    for (int pass = 0; pass < 2 * count; pass++) {
        const mt_compared_run *run = &runs[pass % count];
        for (const mt_line *from = run->history.lines; from < run->history.lines + run->history.count;
             from++) {
            const bool is_schedule = from->form == MT_LINE_SCHEDULE;
            if (is_schedule != (pass >= count) || !is_compared(from, runs, count))
                continue;
            const char *panel =
                is_schedule ? from->panel : mt_heap_format(heap, err, "%s %s", from->label, from->panel);
            if (!panel)
                return MT_NO_MEMORY;
            lines[chart->count++] =
                (mt_line){panel, run->name, pass % count,
                          from->form == MT_LINE_WITH_NOISE ? MT_LINE_SMOOTHED : from->form, from->curve};
        }
    }
    return MT_OK;
}

/* A single run gets the chart that it keeps in its folder. */
static mt_status draw(mt_invocation *call, const mt_compared_run *runs, int count, bool models_differ,
                      const char *path, mt_error *err)
{
    char subtitle[32];
    mt_new_file file;
    snprintf(subtitle, sizeof subtitle, "%d runs", count);
    mt_chart chart = {models_differ ? "Runs of different models" : runs->history.model, subtitle};
    MT_TRY(mt_check_overwrite(path, &mt_chart_kind, &call->inputs, "--out", err));
    const char *ending = strrchr(mt_path_name(path), '.');
    if (ending && strcasecmp(ending, ".svg") != 0)
        return mt_fail(err, MT_BAD_INPUT, "--out %s: the chart is SVG; give a name that ends in .svg", path);
    MT_TRY(list_lines(runs, count, &chart, &call->heap, err));
    MT_TRY(mt_new_file_open(&file, path, err));
    return mt_new_file_finish(
        &file, count == 1 ? mt_history_draw(&runs->history, &file, err) : mt_chart_write(&chart, &file, err),
        err);
}

static mt_status report(mt_invocation *call, const mt_compared_run *runs, int count, json_t *differing,
                        mt_error *err)
{
    const mt_logger *logger = &call->console.logger;
    const bool models_differ = json_object_get(differing, "model") != NULL;
    const char *path = mt_option(call, "out") ? mt_option(call, "out") : DEFAULT_CHART;
    const mt_status drawn = draw(call, runs, count, models_differ, path, err);
    if (drawn != MT_OK && mt_option(call, "out"))
        return drawn;
    if (mt_option(call, "json")) {
        json_t *summaries = json_array();
        for (int i = 0; i < count; i++)
            json_array_append(summaries, runs[i].summary);
        call->json = json_pack("{s:o, s:O, s:o?}", "runs", summaries, "settings", differing, "chart",
                               drawn == MT_OK ? json_string(path) : NULL);
        if (!call->json)
            return mt_fail(err, MT_NO_MEMORY, "out of host memory for the result");
    } else {
        mt_print_comparison(call->console.out, runs, count, differing);
        fflush(call->console.out); /* so that the notices follow the table */
    }
    if (models_differ)
        mt_log(logger, "each model defines its own loss, so only those of one model can be compared");
    if (drawn == MT_OK)
        mt_log(logger, "the chart is %s", path);
    else
        mt_log(logger, "the chart was not drawn: %s", err->message);
    return MT_OK;
}

static mt_status read_and_report(mt_invocation *call, mt_compared_run *runs, int count, mt_error *err)
{
    MT_TRY(mt_read_compared_runs(runs, call->operands, call->registry, &call->heap, err));
    json_t *differing = mt_differing_settings(runs, count);
    if (!differing)
        return mt_fail(err, MT_NO_MEMORY, "out of host memory for the runs' settings");
    const mt_status status = report(call, runs, count, differing, err);
    json_decref(differing);
    return status;
}

static mt_status compare(mt_invocation *call, mt_error *err)
{
    const int count = (int)json_array_size(call->operands);
    const char *setting = mt_option(call, "config") ? "config" : mt_settings_next(call->settings, NULL);
    if (setting)
        return mt_fail(err, MT_BAD_INPUT,
                       "compare takes no --%s, only the runs' folders: compare runs/a runs/b", setting);
    if (count == 0)
        return mt_fail(err, MT_BAD_INPUT, "compare needs the runs' folders, as in: compare runs/a runs/b");
    mt_compared_run *runs;
    MT_NEW(&call->heap, runs, count, err);
    const mt_status status = read_and_report(call, runs, count, err);
    for (int i = 0; i < count; i++)
        mt_close_compared_run(&runs[i]);
    return status;
}

static const mt_flag flags[] = {
    {"out", "FILE", "Write the chart here, as SVG, and not to " DEFAULT_CHART "."},
    {NULL},
};

const mt_command mt_compare_command = {
    "compare",
    compare,
    "Compare runs: a table, the settings that differ, and a chart.",
    flags,
    .usage = "RUN...",
    .details = "Each RUN is a folder that was a save_dir, and may still be training. The metrics after "
               "best_step are those of the run's best validation.",
    .takes_operands = true,
};
