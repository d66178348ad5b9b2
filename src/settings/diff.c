#include "settings/diff.h"

#include "format/json.h"

#include <stdio.h>
#include <string.h>

enum { VALUE_BYTES = 320 };

static const char *text_of(const json_t *value, char text[VALUE_BYTES])
{
    size_t size = json_dumpb(value, text, VALUE_BYTES - 1, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    if (!value || json_is_null(value))
        return "unset";
    if (size == 0 || size >= VALUE_BYTES)
        return mt_json_kind(value);
    text[size] = '\0';
    return text;
}

void mt_settings_diff_add(mt_settings_diff *diff, const char *name, const json_t *now, const json_t *was)
{
    char now_text[VALUE_BYTES];
    char was_text[VALUE_BYTES];
    size_t used = strlen(diff->text);
    int size =
        snprintf(diff->text + used, sizeof diff->text - used, "%s%s is %s%s%s", diff->count++ ? "; " : "",
                 name, text_of(now, now_text), was ? ", but was " : "", was ? text_of(was, was_text) : "");
    if (used + (size_t)size >= sizeof diff->text)
        memcpy(diff->text + sizeof diff->text - sizeof "...", "...", sizeof "...");
}
