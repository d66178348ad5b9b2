/* man_page.h - write trainer(1) in roff, from the tables of commands, flags and keys. */
#ifndef MT_CLI_MAN_PAGE_H
#define MT_CLI_MAN_PAGE_H

#include "commands/command.h"

/* `common` holds the keys that every model has, from mt_registry_keys. */
void mt_print_man_page(const mt_registry *registry, const mt_key *common);

#endif
