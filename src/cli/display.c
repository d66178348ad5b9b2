#include "cli/display.h"

#include "base/system.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const double terminal_period = 0.25, plain_period = 10;

void mt_display_start(mt_display *d)
{
    const char *terminal = getenv("TERM");
    *d = (mt_display){.is_terminal = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0)};
}

void mt_display_begin_training(mt_display *d, int64_t steps_done, int64_t steps_left)
{
    d->step = d->first_step = (double)steps_done;
    d->total_steps = (double)(steps_done + steps_left);
    d->last_loss = NAN;
    d->started = d->shown = mt_seconds();
}

void mt_display_end_line(mt_display *d)
{
    if (d->line_is_open)
        fputs("\r\033[K", stderr);
    d->line_is_open = false;
}

void mt_display_notice(void *display, const char *text)
{
    mt_display_end_line(display);
    fprintf(stderr, "%s\n", text);
}

/* A line that wraps could not be rewritten. */
static int line_width(void)
{
    struct winsize window;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 1 ? window.ws_col - 1 : 79;
}

static void show_progress(mt_display *d, double now)
{
    long left = lround((now - d->started) / (d->step - d->first_step) * (d->total_steps - d->step));
    char line[160];
    snprintf(line, sizeof line, "epoch %.0f  step %.0f/%.0f  loss %.4f  %.0f samples/s  %ld:%02ld:%02ld left",
             d->epoch, d->step, d->total_steps, d->loss_sum / fmax(d->samples, 1),
             d->all_samples / fmax(now - d->started, 1e-9), left / 3600, left / 60 % 60, left % 60);
    if (d->is_terminal)
        fprintf(stderr, "\r%.*s\033[K", line_width(), line);
    else
        fprintf(stderr, "%s\n", line);
    d->line_is_open = d->is_terminal;
    d->shown = now;
    d->samples = d->loss_sum = 0;
}

static void note_step(mt_display *d, mt_figures figures)
{
    double now = mt_seconds();
    double samples = mt_figure_value(figures, "samples");
    d->step = mt_figure_value(figures, "step");
    d->epoch = mt_figure_value(figures, "epoch");
    d->samples += samples;
    d->all_samples += samples;
    d->skipped += mt_figure_value(figures, "skipped_samples");
    d->last_loss = mt_figure_value(figures, "loss");
    d->loss_sum += samples * d->last_loss;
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
    mt_display_end_line(d);
    d->validation.count = 0;
    d->skipped += mt_figure_value(figures, "skipped_samples");
    if (d->epoch > 0) /* a resumed run may begin with a validation */
        fprintf(stderr, "epoch %.0f  ", d->epoch);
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

void mt_display_event(void *display, const mt_event *event)
{
    if (event->kind == MT_EVENT_NOTICE)
        mt_display_notice(display, event->text);
    else if (event->kind == MT_EVENT_STEP)
        note_step(display, event->figures);
    else if (event->kind == MT_EVENT_VALIDATION)
        note_validation(display, event->figures, event->text);
}

void mt_display_summary(const mt_display *d, mt_figure_list *summary)
{
    double seconds = fmax(mt_seconds() - d->started, 1e-9);
    mt_figure_add(summary, "steps", d->step);
    mt_figure_add(summary, "new_steps", d->step - d->first_step);
    mt_figure_add(summary, "skipped_samples", d->skipped);
    mt_figure_add(summary, "seconds", round(10 * seconds) / 10);
    mt_figure_add(summary, "samples_per_s", round(10 * d->all_samples / seconds) / 10);
    mt_figure_add(summary, "train_loss", d->last_loss);
    for (size_t i = 0; i < d->validation.count; i++)
        mt_figure_add(summary, d->validation.items[i].name, d->validation.items[i].value);
}

static void print_number(double value, bool as_json)
{
    if (as_json && !isfinite(value))
        printf("null");
    else if (value == floor(value) && fabs(value) < 1e18)
        printf("%.0f", value);
    else
        printf("%.*g", as_json ? 9 : 6, value);
}

static void print_device(const char *device, bool as_json)
{
    if (!as_json) {
        printf("%-24s%s\n", "device", device);
        return;
    }
    printf("\"device\": \"");
    for (const char *c = device; *c; c++)
        putchar(*c == '"' || *c == '\\' || (unsigned char)*c < ' ' ? ' ' : *c);
    printf("\"");
}

void mt_print_figures(mt_figures figures, bool as_json)
{
    mt_print_device_figures(NULL, figures, as_json);
}

void mt_print_device_figures(const char *device, mt_figures figures, bool as_json)
{
    printf("%s", as_json ? "{" : "");
    if (device)
        print_device(device, as_json);
    int width = 23;
    for (size_t i = 0; i < figures.count; i++)
        width = (int)mt_max(width, (int64_t)strlen(figures.items[i].name));
    for (size_t i = 0; i < figures.count; i++) {
        if (as_json)
            printf("%s\"%s\": ", i > 0 || device ? ", " : "", figures.items[i].name);
        else
            printf("%-*s ", width, figures.items[i].name);
        print_number(figures.items[i].value, as_json);
        printf("%s", as_json ? "" : "\n");
    }
    printf("%s", as_json ? "}\n" : "");
}

static int slower_first(const void *left, const void *right)
{
    double a = ((const mt_op_time *)left)->seconds;
    double b = ((const mt_op_time *)right)->seconds;
    return (a < b) - (a > b);
}

void mt_print_profile(mt_op_time *profile)
{
    double total = 0;
    for (int op = 0; op < MT_OP_COUNT; op++)
        total += profile[op].seconds;
    qsort(profile, MT_OP_COUNT, sizeof *profile, slower_first);
    fprintf(stderr, "%-24s %6s %10s %6s\n", "op", "calls", "ms", "share");
    for (const mt_op_time *time = profile; time < profile + MT_OP_COUNT; time++)
        if (time->name)
            fprintf(stderr, "%-24s %6lld %10.3f %5.1f%%\n", time->name, (long long)time->calls,
                    1e3 * time->seconds, 100 * time->seconds / fmax(total, 1e-12));
}
