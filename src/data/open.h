/* open.h - open whichever kind of data set a setting such as train_set_list names. */
#ifndef MT_DATA_OPEN_H
#define MT_DATA_OPEN_H

#include "data/kinds.h"

/* `where` is one of:
 *   - "synthetic:COUNT[:SEED]";
 *   - a folder, which is searched for the model's files;
 *   - one such file;
 *   - a packed file of any name, unless the model reads collections;
 *   - a JSON list of any of these, with or without weights. For collections it lists only files.
 * An empty set is an error. After a failure too, free the set. */
mt_status mt_set_open(mt_set *set, const char *where, const mt_set_spec *spec, mt_error *err);

#endif
