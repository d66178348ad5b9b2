#include "train/recipe.h"

#include "train/masks.h"

#include <stdio.h>

enum { MEMBERS_DESCRIBED = 256 };
enum { VALID_SAMPLES_READ = 64 };

static void add_keys(json_t *settings, const mt_key *table, const void *values)
{
    for (const mt_key *key = table; key->name; key++)
        if (!key->is_incidental)
            json_object_set_new(settings, key->name, mt_key_to_json(key, values));
}

/* The members of a mix are in the fingerprint. They are described only so that a change can be named. */
static json_t *describe_members(const mt_set *set)
{
    json_t *members = set->mix.count > 0 ? json_array() : NULL;
    for (int64_t i = 0; i < mt_min(set->mix.count, MEMBERS_DESCRIBED); i++)
        json_array_append_new(members, json_sprintf("%lld samples, %.6g%% of the draws, hash %08x",
                                                    (long long)set->mix.shares[i].count,
                                                    100 * mt_share_fraction(&set->mix, i),
                                                    (unsigned)mt_fingerprint_of_share(set, i)));
    return members;
}

static json_t *describe_set(const mt_set *set, const mt_survey *survey)
{
    char fingerprint[24];
    snprintf(fingerprint, sizeof fingerprint, "%016llx", (unsigned long long)survey->fingerprint);
    return set->count == 0 ? json_null()
                           : json_pack("{s:I, s:I, s:s, s:o*}", "samples", (json_int_t)set->count,
                                       "found_bad", (json_int_t)survey->bad_samples, "fingerprint",
                                       fingerprint, "members", describe_members(set));
}

mt_status mt_recipe_make(const mt_setup *setup, json_t **out, mt_error *err)
{
    mt_survey valid = {0};
    mt_stream_spec stream = mt_setup_survey_stream(setup, &setup->valid_set, false);
    if (setup->valid_set.count > 0)
        MT_TRY(mt_setup_survey(setup, stream, VALID_SAMPLES_READ, &valid, err));
    json_t *settings = json_object();
    add_keys(settings, setup->keys, &setup->config);
    add_keys(settings, mt_model_keys(setup->model), setup->model_state);
    *out =
        json_pack("{s:o, s:{s:s, s:I}, s:o, s:{s:o, s:o}}", "settings", settings, "resolved", "device",
                  setup->backend->name, "micro_batch_size", (json_int_t)setup->micro_batch, "normalization",
                  setup->model->data.normalization ? setup->model->data.normalization(setup->model_state)
                                                   : json_object(),
                  "data", "train_set_list", describe_set(&setup->train_set, &setup->survey), "valid_set_list",
                  describe_set(&setup->valid_set, &valid));
    bool is_whole = json_object_set_new(*out, MT_MASKS_KEY, json_integer(MT_MASK_VERSION)) == 0;
    if (mt_world.count > 1)
        is_whole &= json_object_set_new(*out, "ranks", json_integer(mt_world.count)) == 0;
    return is_whole ? MT_OK : mt_fail(err, MT_NO_MEMORY, "out of host memory while recording the settings");
}

/* Whether the key is train_epochs, with a change that is allowed: more epochs, or fewer under a constant
 * learning rate. */
static bool is_same_or_longer(const mt_setup *setup, const mt_key *key, const json_t *was)
{
    const mt_config *c = &setup->config;
    return strcmp(key->name, "train_epochs") == 0 &&
           (c->train_epochs >= json_integer_value(was) || strcmp(c->lr_schedule, "constant") == 0);
}

/* Adds the table's keys whose values differ. The older recipe may lack some. */
static void compare_keys(const mt_setup *setup, const mt_key *table, const json_t *now, json_t *was,
                         mt_settings_diff *out)
{
    for (const mt_key *key = table; key->name; key++) {
        const json_t *value = json_object_get(now, key->name);
        json_t *old = json_incref(json_object_get(was, key->name));
        old = old ? old : mt_key_unrecorded(key);
        if (value && !json_equal(value, old) && !is_same_or_longer(setup, key, old))
            mt_settings_diff_add(out, key->name, value, old);
        json_decref(old);
    }
}

static void compare_part(const char *part, const char *prefix, json_t *now, json_t *was,
                         mt_settings_diff *out)
{
    json_t *sides[] = {json_object_get(now, part), json_object_get(was, part)};
    for (int side = 0; side < 2; side++) {
        for (void *at = json_object_iter(sides[side]); at; at = json_object_iter_next(sides[side], at)) {
            const char *key = json_object_iter_key(at);
            const json_t *value = json_object_get(sides[0], key);
            const json_t *old = json_object_get(sides[1], key);
            char name[96];
            snprintf(name, sizeof name, "%s%s", prefix, key);
            if (side == 0 ? !json_equal(value, old) : !value)
                mt_settings_diff_add(out, name, value, old ? old : json_null());
        }
    }
}

/* The last part of a member's path, with the slashes that a folder's may end in. */
static const char *short_name(const char *path)
{
    const char *start = path + strlen(path);
    while (start > path && start[-1] == '/')
        start--;
    while (start > path && start[-1] != '/')
        start--;
    return start;
}

/* Only the training set is drawn by weight, so only it has members. Returns whether any of them differs. */
static bool compare_members(const mt_setup *setup, const json_t *now, const json_t *was,
                            mt_settings_diff *out)
{
    bool differs = false;
    for (size_t i = 0; was && i < json_array_size(now); i++) {
        const json_t *old = json_array_get(was, i);
        char name[96];
        if (json_equal(json_array_get(now, i), old))
            continue;
        snprintf(name, sizeof name, "train_set_list's member %zu (%s)", i + 1,
                 short_name(mt_share_name(&setup->train_set.mix, (int64_t)i)));
        mt_settings_diff_add(out, name, json_array_get(now, i), old ? old : json_null());
        differs = true;
    }
    return differs;
}

/* If samples that were bad can now be read, as after an outage, the set's fingerprint cannot be the same. */
static void compare_set(const mt_setup *setup, const char *key, const json_t *now, const json_t *was,
                        mt_settings_diff *out)
{
    const json_t *set = json_object_get(json_object_get(now, "data"), key);
    const json_t *old = json_object_get(json_object_get(was, "data"), key);
    const int64_t mended = mt_recipe_found_bad(was, key) - mt_recipe_found_bad(now, key);
    if (compare_members(setup, json_object_get(set, "members"), json_object_get(old, "members"), out))
        return;
    if (mended > 0 && json_equal(json_object_get(set, "samples"), json_object_get(old, "samples")))
        mt_log(
            &setup->options.logger,
            "%s: %lld fewer samples are found bad than before, so it is taken to be the same set, repaired",
            key, (long long)mended);
    else if (!json_equal(set, old))
        mt_settings_diff_add(out, key, set, old ? old : json_null());
}

/* A run may go on with another number of ranks, which changes how its batches are split. */
static void compare_resolved(const mt_setup *setup, json_t *now, json_t *was, mt_settings_diff *out)
{
    const json_t *device = json_object_get(json_object_get(now, "resolved"), "device");
    const json_t *old = json_object_get(json_object_get(was, "resolved"), "device");
    const int64_t ranks = mt_recorded_ranks(was);
    if (ranks == mt_recorded_ranks(now) || !json_equal(device, old))
        compare_part("resolved", "the resolved ", now, was, out);
    else
        mt_log(&setup->options.logger,
               "the run so far was on %lld rank%s, and goes on with %d, so its rounding may change",
               (long long)ranks, ranks == 1 ? "" : "s", mt_world.count);
}

/* The parts `data` and `resolved` also depend on the settings, so once those differ they would only repeat
 * the difference. A checkpoint that was converted from another program has neither part. */
void mt_recipe_compare(const mt_setup *setup, json_t *now, json_t *was, mt_settings_diff *differences)
{
    const mt_key *tables[] = {setup->keys, mt_model_keys(setup->model)};
    for (int i = 0; i < MT_COUNT(tables); i++)
        compare_keys(setup, tables[i], json_object_get(now, "settings"), json_object_get(was, "settings"),
                     differences);
    compare_part("normalization", "the normalization of ", now, was, differences);
    if (!json_object_get(was, "data"))
        return;
    if (differences->count == 0 || mt_recipe_samples(now) != mt_recipe_samples(was)) {
        compare_set(setup, "train_set_list", now, was, differences);
        compare_set(setup, "valid_set_list", now, was, differences);
    }
    if (differences->count == 0)
        compare_resolved(setup, now, was, differences);
}

int64_t mt_recipe_found_bad(const json_t *recipe, const char *key)
{
    return json_integer_value(
        json_object_get(json_object_get(json_object_get(recipe, "data"), key), "found_bad"));
}

int64_t mt_recipe_samples(const json_t *recipe)
{
    return json_integer_value(
        json_object_get(json_object_get(json_object_get(recipe, "data"), "train_set_list"), "samples"));
}
