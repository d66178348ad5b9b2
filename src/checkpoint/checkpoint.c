#include "checkpoint/checkpoint.h"

#include "format/describe.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Checkpoints of every version have this entry, and no other file does. */
const mt_file_kind mt_checkpoint_kind = {"checkpoint", .mark = "\"owes_validation\":\"",
                                         .metadata = {"owes_validation"}};
const mt_file_kind mt_weights_kind = {"file of weights alone that mixtrain saved",
                                      .mark = "\"" MT_VERSION_KEY "\":\"" MT_WEIGHTS_VERSION "\"",
                                      .metadata = {MT_VERSION_KEY, MT_WEIGHTS_VERSION}};

#define COUNTER(field) #field, offsetof(mt_progress, field)

static const struct counter {
    const char *name;
    size_t offset;
    int64_t most;
    bool is_optional; /* the entry is left out if it is 0 */
} counters[] = {
    {COUNTER(step), 1LL << 52},
    {COUNTER(epoch), 1 << 20},
    {COUNTER(position), 1LL << 40},
    {COUNTER(updates), 1LL << 52},
    {COUNTER(skips_in_a_row), 1 << 20},
    {COUNTER(owes_validation), 1},
    {"best_skipped_samples", offsetof(mt_progress, best.skipped), 1LL << 40, true},
    {"plateau_step", offsetof(mt_progress, plateau.step), 1LL << 52, true},
    {"plateau_skipped_samples", offsetof(mt_progress, plateau.score.skipped), 1LL << 40, true},
    {"plateau_validations", offsetof(mt_progress, plateau.validations), 1LL << 52, true},
};

static const char best_key[] = "best_metric", plateau_key[] = "plateau_metric", recipe_key[] = "recipe";

_Static_assert(MT_COUNT(counters) + 6 == MT_CHECKPOINT_ENTRIES, "every entry has room");

static mt_metadata describe_real(const char *key, double value, char text[MT_NUMBER_BYTES])
{
    snprintf(text, MT_NUMBER_BYTES, "%.17g", value);
    return (mt_metadata){key, text};
}

void mt_checkpoint_describe(mt_checkpoint_metadata *out, const mt_progress *progress, const char *model,
                            const char *recipe, bool has_frozen)
{
    mt_metadata *entry = out->entries;
    *entry++ = (mt_metadata){MT_CHECKSUM_KEY, MT_BLANK_CHECKSUM};
    *entry++ =
        (mt_metadata){MT_VERSION_KEY, has_frozen ? MT_FROZEN_CHECKPOINT_VERSION : MT_CHECKPOINT_VERSION};
    *entry++ = (mt_metadata){"model", model};
    for (int i = 0; i < MT_COUNT(counters); i++) {
        const int64_t *value = (const void *)((const char *)progress + counters[i].offset);
        snprintf(out->numbers[i], MT_NUMBER_BYTES, "%lld", (long long)*value);
        if (*value != 0 || !counters[i].is_optional)
            *entry++ = (mt_metadata){counters[i].name, out->numbers[i]};
    }
    *entry++ = describe_real(best_key, progress->best.metric, out->numbers[MT_COUNT(counters)]);
    if (progress->plateau.step > 0)
        *entry++ =
            describe_real(plateau_key, progress->plateau.score.metric, out->numbers[MT_COUNT(counters) + 1]);
    *entry++ = (mt_metadata){recipe_key, recipe};
    out->count = (int)(entry - out->entries);
}

static mt_status refuse(const char *key, const char *text, mt_error *err)
{
    char quote[MT_QUOTE_BYTES];
    return mt_fail(err, MT_BAD_INPUT, "is corrupt: %s in its metadata is %s; use another checkpoint", key,
                   text ? mt_quote(quote, text, strlen(text)) : "missing");
}

static mt_status parse_real(const mt_tensor_file *file, const char *key, double *value, mt_error *err)
{
    char *end = NULL;
    const char *text = mt_tensor_file_metadata(file, key);
    *value = text ? strtod(text, &end) : 0;
    return text && end != text && !*end ? MT_OK : refuse(key, text, err);
}

static mt_status parse_progress(const mt_tensor_file *file, mt_progress *progress, mt_error *err)
{
    char *end = NULL;
    for (const struct counter *c = counters; c < counters + MT_COUNT(counters); c++) {
        const char *text = mt_tensor_file_metadata(file, c->name);
        text = text || !c->is_optional ? text : "0";
        int64_t value = text ? strtoll(text, &end, 10) : -1;
        if (value < 0 || value > c->most || end == text || *end)
            return refuse(c->name, text, err);
        memcpy((char *)progress + c->offset, &value, sizeof value);
    }
    if (progress->plateau.step > 0)
        MT_TRY(parse_real(file, plateau_key, &progress->plateau.score.metric, err));
    return parse_real(file, best_key, &progress->best.metric, err);
}

mt_status mt_checkpoint_parse(const mt_tensor_file *file, mt_progress *progress, json_t **recipe,
                              mt_error *err)
{
    char quote[MT_QUOTE_BYTES];
    const char *version = mt_tensor_file_metadata(file, MT_VERSION_KEY);
    if (!version || strcmp(version, MT_WEIGHTS_VERSION) == 0)
        return MT_OK;
    if (strcmp(version, MT_CHECKPOINT_VERSION) != 0 && strcmp(version, MT_FROZEN_CHECKPOINT_VERSION) != 0)
        return mt_fail(err, MT_BAD_INPUT,
                       "has format version %s, and this release reads up to %s: use a newer mixtrain",
                       mt_quote(quote, version, strlen(version)), MT_FROZEN_CHECKPOINT_VERSION);
    MT_TRY(parse_progress(file, progress, err));
    const char *text = mt_tensor_file_metadata(file, recipe_key);
    *recipe = text ? json_loads(text, 0, NULL) : NULL;
    return json_is_object(json_object_get(*recipe, "settings")) ? MT_OK : refuse(recipe_key, text, err);
}
