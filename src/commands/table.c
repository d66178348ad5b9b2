/* table.c - the table of commands, from which the program parses its arguments and writes its help. */
#include "commands/command.h"

/* local.mk defines MT_EACH_COMMAND(X) as X(train) X(plan) and so on, from the names of the commands' files.
 */
#define DECLARATION(name) extern const mt_command mt_##name##_command;
#define ADDRESS(name) &mt_##name##_command,

MT_EACH_COMMAND(DECLARATION)

const mt_command *const mt_commands[] = {MT_EACH_COMMAND(ADDRESS) NULL};
