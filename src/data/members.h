/* members.h - open a set of files: walk its lists and folders, and join all that they name. */
#ifndef MT_DATA_MEMBERS_H
#define MT_DATA_MEMBERS_H

#include "data/kinds.h"

typedef enum mt_member_kind { MT_A_FILE, MT_A_FOLDER, MT_A_LIST } mt_member_kind;

/* Fills a zeroed set from a file, a folder or a list, and tells the user what it leaves out. For a format
 * with `collect`, this only lists set->files. An empty set is an error. After a failure too, free the set. */
mt_status mt_open_members(mt_set *set, const char *path, mt_member_kind kind, const mt_set_spec *spec,
                          mt_error *err);

#endif
