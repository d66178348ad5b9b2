#include "runtime/agreement.h"

#include <libdeflate.h>
#include <stdio.h>
#include <stdlib.h>

/* One rank's value. */
typedef struct claim {
    uint32_t checksum; /* of its whole text */
    char start[124];
} claim;

mt_status mt_agree_on(const char *name, json_t *value, mt_error *err)
{
    static claim claims[MT_MAX_RANKS];
    int64_t count = 1;
    if (mt_world.count == 1) {
        json_decref(value);
        return MT_OK;
    }
    char *dumped = json_dumps(value, JSON_ENCODE_ANY | JSON_SORT_KEYS);
    const char *text = dumped ? dumped : "null";
    json_decref(value);
    claims[0].checksum = libdeflate_crc32(0, text, strlen(text));
    snprintf(claims[0].start, sizeof claims[0].start, "%s", text);
    free(dumped);
    MT_TRY(mt_ranks_concatenate(claims, &count, sizeof *claims, err));
    for (int r = 1; r < count; r++)
        if (claims[r].checksum != claims[0].checksum)
            return mt_fail(err, MT_BAD_INPUT,
                           "the ranks disagree on %s: rank 0 has %s, and rank %d has %s. Give all the same "
                           "settings, data, weights and kind of device, and one save_dir that all can read",
                           name, claims[0].start, r, claims[r].start);
    return MT_OK;
}

/* Whether ranks may differ in a key. What its files hold, or what it comes to, is compared instead. */
static bool is_of_one_rank(const mt_key *key)
{
    static const char *const names[] = {"device", "device_index", "num_threads", "num_workers"};
    for (int i = 0; i < MT_COUNT(names); i++)
        if (strcmp(key->name, names[i]) == 0)
            return true;
    return mt_key_is_path(key);
}

static mt_status agree_on_keys(const mt_key *table, const void *values, mt_error *err)
{
    for (const mt_key *key = table; key->name; key++)
        if (!is_of_one_rank(key))
            MT_TRY(mt_agree_on(key->name, mt_key_to_json(key, values), err));
    return MT_OK;
}

static json_t *describe_set(const mt_set *set)
{
    const bool has_names = set->count > 0 && set->kind->fingerprint;
    return json_sprintf("%lld samples, hash %016llx", (long long)set->count,
                        (unsigned long long)(has_names ? set->kind->fingerprint(set, false) : 0));
}

mt_status mt_agree_on_job(const mt_engine *engine, mt_error *err)
{
    const mt_setup *setup = engine->setup;
    const mt_model *model = setup->model;
    if (mt_world.count == 1)
        return MT_OK;
    /* After the first comma comes a CPU's thread count, which changes no bit. */
    const char *device = engine->backend->describe(engine->device);
    MT_TRY(mt_agree_on("the release", json_string(mt_version()), err));
    MT_TRY(mt_agree_on("the command", json_integer(setup->options.job), err));
    MT_TRY(agree_on_keys(setup->keys, &setup->config, err));
    MT_TRY(agree_on_keys(mt_model_keys(model), setup->model_state, err));
    MT_TRY(mt_agree_on("the device", json_sprintf("%.*s)", (int)strcspn(device, ",)"), device), err));
    MT_TRY(mt_agree_on("the fused kernels' faults", json_string(setup->fusion_verdict.mismatch), err));
    MT_TRY(mt_agree_on("train_set_list", describe_set(&setup->train_set), err));
    MT_TRY(mt_agree_on("valid_set_list", describe_set(&setup->valid_set), err));
    MT_TRY(mt_agree_on("the hash of the data's samples",
                       json_sprintf("%016llx", (unsigned long long)setup->survey.fingerprint), err));
    MT_TRY(mt_agree_on("the normalization",
                       model->data.normalization ? model->data.normalization(setup->model_state) : NULL,
                       err));
    MT_TRY(mt_agree_on("the step to start from", json_integer(setup->start.progress.step), err));
    return mt_agree_on("the resolved micro_batch_size", json_integer(setup->micro_batch), err);
}

mt_status mt_agree_on_state(const mt_engine *engine, mt_error *err)
{
    const mt_plan *plan = &engine->setup->plan;
    if (mt_world.count == 1)
        return MT_OK;
    uint32_t crc = libdeflate_crc32(0, engine->host_copy, (size_t)plan->gradients);
    if (engine->optimizer)
        crc = libdeflate_crc32(crc, engine->optimizer, (size_t)mt_optimizer_bytes(plan));
    return mt_agree_on("the checksum of the weights", json_sprintf("%08x", (unsigned)crc), err);
}
