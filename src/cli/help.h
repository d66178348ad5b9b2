/* help.h - write --help from the tables that parse the commands, the flags and the settings. */
#ifndef MT_CLI_HELP_H
#define MT_CLI_HELP_H

#include "commands/command.h"

/* With the option --markdown, it prints only the settings, as docs/settings.md. */
mt_status mt_print_help(mt_invocation *call, mt_error *err);

#endif
