/* datasets.h - open a job's data sets, and have the model declare its batch layout for them. */
#ifndef MT_RUNTIME_DATASETS_H
#define MT_RUNTIME_DATASETS_H

#include "runtime/setup.h"

/* Follows mt_resolve_settings. It lists files and reads collections, but surveys no samples. */
mt_status mt_open_datasets(mt_setup *setup, mt_error *err);
/* The threads for work that has the machine to itself, such as packing: all cores, unless num_workers is a
 * flag. A settings file's num_workers is meant for readers that run beside training. */
int mt_bulk_threads(const mt_setup *setup);

#endif
