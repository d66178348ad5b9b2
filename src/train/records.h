/* records.h - what a run writes of itself at each start: run.json, args.json and a GPU's algorithms. */
#ifndef MT_TRAIN_RECORDS_H
#define MT_TRAIN_RECORDS_H

#include "runtime/engine.h"

/* In args.json, the checksum of the file that the run began with. */
#define MT_ORIGIN_KEY "origin_crc32"

/* Writes to save_dir: run.json with the device and the plan, algorithms.json if the device chose any, and
 * args.json with every key's value, which can be given as --config to repeat the run. */
mt_status mt_records_write(const mt_engine *engine, json_t *recipe, mt_error *err);

#endif
