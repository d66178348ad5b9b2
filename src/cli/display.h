/* display.h - show notices and a run's progress on standard error.
 *
 * On a terminal, progress is one line that is rewritten. Elsewhere it is a plain line now and then. */
#ifndef MT_CLI_DISPLAY_H
#define MT_CLI_DISPLAY_H

#include "commands/command.h"

typedef struct mt_display {
    bool is_terminal;
    bool line_is_open;              /* a progress line is on the terminal, with no newline after it */
    double first_step, total_steps; /* the steps done when training began, and when it will end */
    double started, shown;          /* when training began, and when the last line was shown, by mt_seconds */
    double samples, loss_sum;       /* since the last line, which shows their mean loss */
    double step, epoch, last_loss;  /* of the last step */
    double all_samples, skipped;    /* trained on, and left out as bad, since training began */
    mt_figure_list validation;      /* the last validation's metrics */
} mt_display;

/* Returns a console that writes through `display`, which must outlive it. */
mt_console mt_display_start(mt_display *display);

#endif
