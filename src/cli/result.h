/* result.h - print a command's result on standard output: as a table, or with --json as one JSON object. */
#ifndef MT_CLI_RESULT_H
#define MT_CLI_RESULT_H

#include "commands/command.h"

/* `status` is the command's. Returns it, unless it is MT_OK and the result cannot be put together. */
mt_status mt_print_result(mt_invocation *call, mt_status status, mt_error *err);

#endif
