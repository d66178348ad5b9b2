/* table.h - the table of commands, from which the program parses its arguments and writes its help. */
#ifndef MT_COMMANDS_TABLE_H
#define MT_COMMANDS_TABLE_H

#include "commands/command.h"

/* In the order of `command_sources` in local.mk, ended by NULL. The first is the default. */
extern const mt_command *const mt_commands[];

#endif
