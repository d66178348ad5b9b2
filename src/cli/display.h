/* display.h - results on standard output; notices and progress on standard error. */
#ifndef MT_CLI_DISPLAY_H
#define MT_CLI_DISPLAY_H

#include "commands/bench.h"

/* On a terminal, progress is one line that is rewritten. Elsewhere it is a plain line now and then. */
typedef struct mt_display {
    bool is_terminal, line_is_open;
    double first_step, total_steps;
    double started, shown; /* seconds */
    /* Since the last line. */
    double samples, loss_sum;
    /* The latest, for the summary. */
    double step, epoch, all_samples, skipped, last_loss;
    mt_figure_list validation;
} mt_display;

void mt_display_start(mt_display *display);
void mt_display_begin_training(mt_display *display, int64_t steps_done, int64_t steps_left);
/* An mt_listener, and an mt_logger's `write_line`. */
void mt_display_event(void *display, const mt_event *event);
void mt_display_notice(void *display, const char *text);
void mt_display_end_line(mt_display *display);
/* The last validation's figures come out with their own names; the training loss as "train_loss". */
void mt_display_summary(const mt_display *display, mt_figure_list *summary);

void mt_print_figures(mt_figures figures, bool as_json);
/* The same, headed by the device that they come from. */
void mt_print_device_figures(const char *device, mt_figures figures, bool as_json);
/* To standard error, slowest first. Sorts its MT_OP_COUNT entries. */
void mt_print_profile(mt_op_time *profile);

#endif
