/* selftest.h - the `selftest` command: a table that grows as the checks finish, or one JSON object. */
#ifndef MT_CLI_SELFTEST_H
#define MT_CLI_SELFTEST_H

#include "cli/arguments.h"
#include "cli/display.h"

mt_status mt_selftest_command(const mt_arguments *arguments, mt_display *display, mt_error *err);

#endif
