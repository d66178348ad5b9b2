/* help.h - write --help from the tables that parse the commands, the flags and the settings. */
#ifndef MT_CLI_HELP_H
#define MT_CLI_HELP_H

#include "commands/command.h"

/* Prints the help of `command`, with the keys of the model that the settings choose, if they do. If `command`
 * is NULL, prints that model's keys alone, or else the list of commands. The options --markdown and --man
 * print those pages instead. */
mt_status mt_print_help(mt_invocation *call, const mt_command *command, mt_error *err);

#endif
