/* arguments.h - parse the command line: a command, its flags, and settings as --key value, in any order. */
#ifndef MT_CLI_ARGUMENTS_H
#define MT_CLI_ARGUMENTS_H

#include "commands/command.h"

/* The flags that every command takes, ended by a zeroed entry. */
extern const mt_flag mt_common_flags[];

/* Fills the options, operands and settings of a zeroed `call`, and sets *command, which starts as NULL.
 * Refuses another command's flags. With --help, *command stays NULL unless one is named. With --version, only
 * the options count. After a failure too, close the invocation. */
mt_status mt_parse_arguments(mt_invocation *call, const mt_command **command, int count, char **words,
                             mt_error *err);

#endif
