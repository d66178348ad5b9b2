/* reference.h - write every key as the Markdown page docs/settings.md, and the parts that other pages share.
 */
#ifndef MT_CLI_REFERENCE_H
#define MT_CLI_REFERENCE_H

#include "commands/command.h"

#define MT_SYNOPSIS "[COMMAND] --config FILE [--KEY VALUE]... [--json]"

/* `common` holds the keys that every model has, from mt_registry_keys. */
void mt_print_reference(const mt_registry *registry, const mt_key *common);

/* Returns the first model that has the very same key, under which a page lists it; NULL if no model has it.
 */
const mt_model *mt_key_owner(const mt_registry *registry, const mt_key *key);
/* Returns the last of the keys at the start of a model's table that an earlier model owns, or NULL. */
const mt_key *mt_last_shared_key(const mt_registry *registry, const mt_model *model);
/* Returns a word in capitals that stands for a value of the key, such as "PATH". */
const char *mt_key_placeholder(const mt_key *key);

#endif
