/* compare_text.h - show the result of `trainer compare` to a person: a table, and the settings that differ.
 */
#ifndef MT_COMMANDS_COMPARE_TEXT_H
#define MT_COMMANDS_COMPARE_TEXT_H

#include "commands/compare_runs.h"

#include <stdio.h>

/* `differing` is what mt_differing_settings gave. */
void mt_print_comparison(FILE *out, const mt_compared_run *runs, int count, json_t *differing);

#endif
