/* display.h - show notices and a run's progress on standard error.
 *
 * On a terminal, progress is one line that is rewritten. Elsewhere it is a plain line now and then. Its loss,
 * and the summary's train_loss, is the mean over the samples of the current epoch. */
#ifndef MT_CLI_DISPLAY_H
#define MT_CLI_DISPLAY_H

#include "commands/command.h"

typedef struct mt_display {
    bool is_terminal;
    bool validates_by_steps;        /* so a validation's line gives its step as well as its epoch */
    bool line_is_open;              /* a progress line is on the terminal, with no newline after it */
    double first_step, total_steps; /* the steps done when training began, and when it will end */
    double started, shown;          /* when training began, and when the last line was shown, by mt_seconds */
    double samples, loss_sum;       /* of this epoch's steps since training began */
    double step, epoch, last_loss;  /* of the last step */
    double all_samples, skipped;    /* trained on, and left out as bad, since training began */
    mt_figure_list validation;      /* the last validation's metrics */
} mt_display;

/* Returns a console that writes through `display`, which must outlive it. */
mt_console mt_display_start(mt_display *display);
/* Prints `prefix` and then a message as one line. The message may hold names from the user's files, so its
 * control characters are escaped. */
void mt_display_line(const char *prefix, const char *message);

#endif
