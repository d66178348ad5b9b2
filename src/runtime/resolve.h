/* resolve.h - from the settings as given to the value of every key, the model, and the file to start from.
 *
 * A key takes its value from the first of these that has one:
 *
 *   1. the user: a flag, else the settings file;
 *   2. the model, where it translates another trainer's settings (its `adopt`);
 *   3. the model's own `defaults`, for keys that every model has;
 *   4. the file that the job starts from, for the model's keys: its tensors' shapes, else its recipe. A
 *      predictor also takes the recipe's use_amp, use_fusion and cpu_instructions, and if it is given a
 *      run's folder, the model's other keys from that run's args.json;
 *   5. the key's default. A key with a `former` value has its own rule, which settings/key.h gives.
 *
 * The model itself is the one that the user names, else one that `claims` the settings, else the one that
 * wrote the starting file, else the registry's first. That file is found from save_dir, init_model_path and
 * resume_model_path, so only the user can set those. Each key is parsed once. */
#ifndef MT_RUNTIME_RESOLVE_H
#define MT_RUNTIME_RESOLVE_H

#include "runtime/setup.h"

/* Fills the setup from `settings` to `start`, given its options. Refuses unknown keys and bad values. */
mt_status mt_resolve_settings(mt_setup *setup, const mt_settings *given, mt_error *err);

#endif
