/* records.h - what a run writes of itself at each start: run.json, args.json and a GPU's algorithms. */
#ifndef MT_TRAIN_RECORDS_H
#define MT_TRAIN_RECORDS_H

#include "runtime/engine.h"

#define MT_ORIGIN_KEY "origin_crc32"

mt_status mt_records_write(const mt_engine *engine, json_t *recipe, mt_error *err);

#endif
