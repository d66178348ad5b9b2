#include "settings/memory_set.h"

#include "base/c_locale.h"
#include "format/describe.h"
#include "settings/settings.h"

#include <string.h>

static mt_status attach(mt_settings *settings, const char *key, const mt_memory_set *set, mt_error *err)
{
    char quote[MT_QUOTE_BYTES];
    if (strcmp(key, "train_set_list") != 0 && strcmp(key, "valid_set_list") != 0)
        return mt_fail(err, MT_BAD_INPUT, "\"%s\" is no data set; expected train_set_list or valid_set_list",
                       mt_quote(quote, key, strlen(key)));
    return mt_settings_attach(settings, key, MT_IN_MEMORY, set, sizeof *set, err);
}

mt_status mt_settings_set_arrays(mt_settings *settings, const char *key, const mt_arrays *arrays,
                                 mt_error *err)
{
    mt_memory_set set = {.source = NULL};
    if (!arrays)
        return mt_fail(err, MT_BAD_INPUT, "%s: the list of arrays is NULL", key);
    mt_arrays_copy(&set.arrays, arrays);
    return attach(settings, key, &set, err);
}

mt_status mt_settings_set_source(mt_settings *settings, const char *key, int64_t count,
                                 mt_sample_source *source, void *user, mt_error *err)
{
    if (!source)
        return mt_fail(err, MT_BAD_INPUT, "%s: the source is NULL", key);
    if (count < 1 || count > INT32_MAX)
        return mt_fail(err, MT_BAD_INPUT, "%s: the source has %lld samples; expected 1 to %d", key,
                       (long long)count, INT32_MAX);
    return attach(settings, key, &(mt_memory_set){.source = source, user, count}, err);
}

bool mt_settings_memory_set(const mt_settings *settings, const char *key, mt_memory_set *out)
{
    const void *bytes = mt_settings_attachment(settings, key);
    if (!bytes)
        return false;
    memcpy(out, bytes, sizeof *out);
    mt_arrays_copy(&out->arrays, &out->arrays); /* so that they point into their new place */
    return true;
}

static mt_status call_source(const mt_memory_set *set, int64_t index, mt_arrays *sample, mt_error *err)
{
    MT_IN_HOST_LOCALE;
    return set->source(set->user, index, sample, err);
}

mt_status mt_memory_sample(const mt_memory_set *set, int64_t index, mt_arrays *room, const mt_arrays **out,
                           mt_error *err)
{
    *out = set->count > 0 ? room : &set->arrays;
    if (!set->source) {
        if (set->count > 0)
            mt_arrays_slice(room, &set->arrays, set->count, index);
        return MT_OK;
    }
    mt_error failure;
    failure.message[0] = '\0';
    mt_arrays_clear(room);
    const mt_status status = call_source(set, index, room, &failure);
    if (status == MT_OK)
        return MT_OK;
    return mt_fail(err, status, "%.*s", (int)sizeof failure.message - 1,
                   failure.message[0] ? failure.message : "the source failed, and gave no message");
}
