/* datasets.h - open a job's data sets, and have the model declare its batch layout for them. */
#ifndef MT_RUNTIME_DATASETS_H
#define MT_RUNTIME_DATASETS_H

#include "runtime/setup.h"

/* Follows mt_resolve_settings. It lists files and reads collections, but surveys no samples. */
mt_status mt_open_datasets(mt_setup *setup, mt_error *err);

#endif
