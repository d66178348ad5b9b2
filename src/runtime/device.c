#include "runtime/device.h"

#include "base/system.h"
#include "cpu/backend.h"
#include "cuda/backend.h"

mt_device_options mt_device_options_of(const mt_config *config, mt_logger logger)
{
    int threads = config->num_threads > 0 ? (int)config->num_threads : mt_usable_cores();
    return (mt_device_options){threads, config->cpu_instructions, logger, .index = (int)config->device_index};
}

const mt_backend *mt_backend_named(const char *name)
{
    return strcmp(name, "cpu") == 0 ? &mt_cpu_backend : &mt_cuda_backend;
}

mt_status mt_open_device(const char *name, const mt_device_options *options, const mt_backend **backend,
                         mt_device **device, mt_error *err)
{
    bool is_auto = strcmp(name, "auto") == 0;
    *backend = mt_backend_named(name);
    if ((*backend)->open(device, options, err) == MT_OK) {
        mt_log(&options->logger, "device: %s%s", (*backend)->describe(*device),
               is_auto ? ", because it is a usable GPU" : "");
        return MT_OK;
    }
    if (!is_auto || err->status == MT_BAD_INPUT) /* a wrong device_index is no reason to take the CPU */
        return mt_error_prefix(err, "device %s", name);
    mt_error no_gpu = *err;
    *backend = &mt_cpu_backend;
    MT_TRY((*backend)->open(device, options, err));
    mt_log(&options->logger, "device: %s, because %.*s", (*backend)->describe(*device),
           (int)strcspn(no_gpu.message, ";"), no_gpu.message);
    return MT_OK;
}
