/* watch.h - notice when an open data set no longer stands for what is on the disk.
 *
 * A set reads some things only when it is opened: a collection's files, a packed set's index, sequences, and
 * which files a folder or a list holds. A file of one sample is read anew each time, so it may change freely.
 */
#ifndef MT_DATA_WATCH_H
#define MT_DATA_WATCH_H

#include "data/kinds.h"

/* Notes the state of those things, for a set that mt_set_open has just opened with these arguments. What
 * `spec` points to must last as long as the set. */
mt_status mt_set_watch(mt_set *set, const char *where, const mt_set_spec *spec, mt_error *err);
/* Fails if one of them has changed since. A file has if its size, its time of modification or its inode has.
 * Allocates only to list a folder or a list again, after it was written to. */
mt_status mt_set_check_unchanged(const mt_set *set, mt_error *err);

#endif
