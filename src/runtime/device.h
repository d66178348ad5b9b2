/* device.h - open the device that the settings ask for. */
#ifndef MT_RUNTIME_DEVICE_H
#define MT_RUNTIME_DEVICE_H

#include "graph/backend.h"
#include "model/config.h"

/* The options that the keys device_index, num_threads and cpu_instructions give. They point into `config`. */
mt_device_options mt_device_options_of(const mt_config *config, mt_logger logger);
/* The back end that a value of the key `device` tries first: CUDA's, unless it is "cpu". */
const mt_backend *mt_backend_named(const char *name);
/* Opens "cpu", "cuda" or "auto", which falls back to the CPU, and tells the user which it is and why.
 * A GPU's refusal gives what was found and then, after a semicolon, what to install or change. "auto" leaves
 * out that advice, since its user has not asked for a GPU. */
mt_status mt_open_device(const char *name, const mt_device_options *options, const mt_backend **backend,
                         mt_device **device, mt_error *err);

#endif
