#include "train/records.h"

#include "checkpoint/folder.h"
#include "format/algorithm_file.h"
#include "runtime/fusion.h"

#include <libdeflate.h>
#ifdef __GLIBC__
#include <gnu/libc-version.h>
#endif

static json_t *describe_buckets(const mt_setup *setup)
{
    const mt_layout *layout = &setup->model_spec.layout;
    json_t *axes = json_object();
    for (int s = 0; s < layout->axis_count; s++) {
        json_t *capacities = json_array();
        for (int b = 0; b < setup->buckets.count; b++)
            json_array_append_new(capacities, json_integer(setup->buckets.capacities[b].of[s]));
        json_object_set_new(axes, layout->axes[s].name,
                            json_pack("{s:f, s:f, s:o}", "mean", setup->survey.mean[s], "deviation",
                                      setup->survey.deviation[s], "capacities", capacities));
    }
    return axes;
}

/* Saves `value` and releases it. NULL stands for a value that ran out of memory. */
static mt_status save(const char *save_dir, const char *name, json_t *value, mt_error *err)
{
    char path[MT_PATH_MAX];
    mt_status status = value ? mt_path_join(path, save_dir, name, err)
                             : mt_fail(err, MT_NO_MEMORY, "out of host memory for %s", name);
    if (status == MT_OK)
        status = mt_json_save(path, value, err);
    json_decref(value);
    return status;
}

static mt_status write_algorithms(const mt_engine *engine, mt_error *err)
{
    if (!engine->backend->algorithms)
        return MT_OK;
    char path[MT_PATH_MAX];
    const mt_algorithms *algorithms = engine->backend->algorithms(engine->device);
    MT_TRY(mt_path_join(path, engine->setup->config.save_dir, MT_RUN_ALGORITHMS, err));
    return mt_algorithm_file_write(path, algorithms->machine, algorithms->chosen, err);
}

static json_t *describe_libraries(const json_t *of_device)
{
    json_t *libraries = json_pack("{s:s, s:s, s:s, s:O*, s:O*, s:O*}", "compiler", __VERSION__, "jansson",
                                  JANSSON_VERSION, "libdeflate", LIBDEFLATE_VERSION_STRING, "cuda_driver",
                                  json_object_get(of_device, "driver_version"), "cuda_runtime",
                                  json_object_get(of_device, "runtime_version"), "cublaslt",
                                  json_object_get(of_device, "cublaslt_version"));
#ifdef __GLIBC__
    json_object_set_new(libraries, "glibc", json_string(gnu_get_libc_version()));
#endif
    return libraries;
}

static mt_status export_settings(const mt_setup *setup, json_t *args, mt_error *err)
{
    MT_TRY(mt_settings_export(setup->keys, &setup->config, args, err));
    /* The path is relative, so that a folder which is moved or copied still names itself. */
    json_object_set_new(args, "save_dir", json_string("."));
    /* A validation set that only follows from train_set_list must follow it when a later job names another.
     */
    if (setup->config.valid_set_list == setup->config.train_set_list)
        json_object_set_new(args, "valid_set_list", json_null());
    json_object_del(args, "split"); /* it belongs to one evaluation, and not to the run */
    MT_TRY(mt_settings_export(mt_model_keys(setup->model), setup->model_state, args, err));
    if (setup->model->settings.annotate)
        setup->model->settings.annotate(setup->model_state, args);
    return MT_OK;
}

mt_status mt_records_write(const mt_engine *engine, json_t *recipe, mt_error *err)
{
    const mt_setup *setup = engine->setup;
    const char *device = engine->backend->describe(engine->device);
    json_t *of_device = engine->backend->record ? engine->backend->record(engine->device) : NULL;
    json_t *args =
        json_pack("{s:{s:s, s:s, s:o, s:O, s:I}}", MT_RECORD_KEY, "version", mt_version(), "device", device,
                  "libraries", describe_libraries(of_device), "data", json_object_get(recipe, "data"),
                  MT_ORIGIN_KEY, (json_int_t)setup->start.origin_checksum);
    json_t *record = json_pack("{s:s, s:s, s:I, s:I, s:o, s:o, s:o*}", MT_RECORD_KEY, mt_version(), "device",
                               device, "arena_bytes", (json_int_t)setup->plan.bytes, "micro_batch_size",
                               (json_int_t)setup->micro_batch, "fusion", mt_describe_fusion(setup), "buckets",
                               describe_buckets(setup), engine->backend->name, of_device);
    if (mt_world.count > 1)
        json_object_set_new(json_object_get(args, MT_RECORD_KEY), "ranks", json_integer(mt_world.count));
    mt_status status = save(setup->config.save_dir, MT_RUN_RECORD, record, err);
    if (status == MT_OK)
        status = write_algorithms(engine, err);
    if (status == MT_OK && args)
        status = export_settings(setup, args, err);
    if (status == MT_OK)
        return save(setup->config.save_dir, MT_RUN_ARGS, args, err);
    json_decref(args);
    return status;
}
