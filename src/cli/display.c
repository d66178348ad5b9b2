#include "cli/display.h"

#include "base/system.h"
#include "cli/signals.h"
#include "format/describe.h"
#include "train/run.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* The seconds between two progress lines. */
static const double terminal_period = 0.25, plain_period = 10;

static void begin_training(void *display, mt_run *run)
{
    mt_display *d = display;
    d->step = d->first_step = (double)mt_run_steps_done(run);
    d->total_steps = d->step + (double)mt_run_steps_left(run);
    d->last_loss = NAN;
    d->validates_by_steps = run->setup->config.validate_every_steps > 0;
    d->started = d->shown = mt_seconds();
    mt_signals_stop(run);
}

static void end_line(mt_display *d)
{
    if (d->line_is_open)
        fputs("\r\033[K", stderr);
    d->line_is_open = false;
}

void mt_display_line(const char *prefix, const char *message)
{
    char line[4 * sizeof(mt_error)];
    size_t size = 0;
    while (*message && size + MT_ESCAPED_BYTES <= sizeof line)
        size += mt_escape_next(&message, 0, line + size);
    fprintf(stderr, "%s%.*s\n", prefix, (int)size, line);
}

static void show_notice(void *display, const char *text)
{
    end_line(display);
    mt_display_line("", text);
}

/* The columns that a progress line may fill. One that wrapped could not be rewritten. */
static int line_width(void)
{
    struct winsize window;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 1 ? window.ws_col - 1 : 79;
}

static double epoch_loss(const mt_display *d)
{
    return d->samples > 0 ? d->loss_sum / d->samples : NAN;
}

static void show_progress(mt_display *d, double now)
{
    long left = lround((now - d->started) / (d->step - d->first_step) * (d->total_steps - d->step));
    char line[160];
    snprintf(line, sizeof line, "epoch %.0f  step %.0f/%.0f  loss %.4f  %.0f samples/s  %ld:%02ld:%02ld left",
             d->epoch, d->step, d->total_steps, epoch_loss(d), d->all_samples / fmax(now - d->started, 1e-9),
             left / 3600, left / 60 % 60, left % 60);
    if (d->is_terminal)
        fprintf(stderr, "\r%.*s\033[K", line_width(), line);
    else
        fprintf(stderr, "%s\n", line);
    d->line_is_open = d->is_terminal;
    d->shown = now;
}

static void note_step(mt_display *d, mt_figures figures)
{
    double now = mt_seconds();
    double samples = mt_figure_value(figures, "samples");
    d->step = mt_figure_value(figures, "step");
    if (d->epoch != mt_figure_value(figures, "epoch"))
        d->samples = d->loss_sum = 0;
    d->epoch = mt_figure_value(figures, "epoch");
    d->all_samples += samples;
    d->skipped += mt_figure_value(figures, "skipped_samples");
    d->last_loss = mt_figure_value(figures, "loss");
    if (mt_has_value(d->last_loss)) {
        d->samples += samples;
        d->loss_sum += samples * d->last_loss;
    }
    if (d->step == d->first_step + 1 || d->step == d->total_steps ||
        now - d->shown >= (d->is_terminal ? terminal_period : plain_period))
        show_progress(d, now);
}

static bool is_among(const char *word, const char *words)
{
    size_t length = strlen(word);
    for (const char *at = words; (at = strstr(at, word)); at++)
        if ((at == words || at[-1] == ' ') && (at[length] == ' ' || at[length] == '\0'))
            return true;
    return false;
}

static void note_validation(mt_display *d, mt_figures figures, const char *headlines)
{
    end_line(d);
    d->validation.count = 0;
    d->skipped += mt_figure_value(figures, "skipped_samples");
    if (d->epoch > 0) /* a resumed run may begin with a validation */
        fprintf(stderr, "epoch %.0f  ", d->epoch);
    if (d->validates_by_steps)
        fprintf(stderr, "step %.0f  ", d->step);
    fprintf(stderr, "validation:");
    for (const mt_figure *figure = figures.items; figure < figures.items + figures.count; figure++) {
        if (strstr(figure->name, "samples"))
            continue;
        mt_figure_add(&d->validation, figure->name, figure->value);
        if (is_among(figure->name, headlines))
            fprintf(stderr, "  %s %.3f", figure->name, figure->value);
    }
    fputc('\n', stderr);
}

static void show_event(void *display, const mt_event *event)
{
    if (event->kind == MT_EVENT_NOTICE)
        show_notice(display, event->text);
    else if (event->kind == MT_EVENT_STEP)
        note_step(display, event->figures);
    else if (event->kind == MT_EVENT_VALIDATION)
        note_validation(display, event->figures, event->text);
}

/* The last validation's metrics keep their own names, so the training loss is "train_loss". */
static void end_training(void *display, mt_figure_list *summary)
{
    mt_display *d = display;
    end_line(d);
    mt_signals_stop(NULL);
    double seconds = fmax(mt_seconds() - d->started, 1e-9);
    mt_figure_add(summary, "steps", d->step);
    mt_figure_add(summary, "new_steps", d->step - d->first_step);
    mt_figure_add(summary, "skipped_samples", d->skipped);
    mt_figure_add(summary, "seconds", round(10 * seconds) / 10);
    mt_figure_add(summary, "samples_per_s", round(10 * d->all_samples / seconds) / 10);
    mt_figure_add(summary, "train_loss", epoch_loss(d));
    mt_figure_add(summary, "last_batch_loss", d->last_loss);
    for (size_t i = 0; i < d->validation.count; i++)
        mt_figure_add(summary, d->validation.items[i].name, d->validation.items[i].value);
}

mt_console mt_display_start(mt_display *d)
{
    const char *terminal = getenv("TERM");
    *d = (mt_display){.is_terminal = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0)};
    if (mt_world.rank > 0) /* rank 0 speaks for all */
        return (mt_console){{NULL, d}, NULL, begin_training, end_training, stdout};
    return (mt_console){{show_notice, d}, show_event, begin_training, end_training, stdout};
}
