#include "format/column_names.h"

#include "format/describe.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

const char *mt_list_names(char out[MT_NAME_LIST_BYTES], const char *const *names, int64_t count)
{
    char quote[MT_QUOTE_BYTES];
    size_t size = 0;
    int64_t i = 0;
    for (out[0] = '\0'; i < count && size < MT_NAME_LIST_BYTES - 2 * MT_QUOTE_BYTES; i++)
        size += (size_t)snprintf(out + size, MT_NAME_LIST_BYTES - size, "%s\"%s\"", i ? ", " : "",
                                 mt_quote(quote, names[i], strlen(names[i])));
    if (i < count)
        snprintf(out + size, MT_NAME_LIST_BYTES - size, " and %lld more", (long long)(count - i));
    return out;
}

/* Returns the longest name that the text starts with and that a comma or the end follows, or -1. */
static int64_t match_name(const char *const *names, int64_t count, const char *text, bool is_list)
{
    int64_t best = -1;
    size_t best_score = 0;
    for (int64_t i = 0; i < count; i++) {
        const size_t size = strlen(names[i]);
        if (strncasecmp(text, names[i], size) != 0)
            continue;
        const char next = text[size + strspn(text + size, " ")];
        const size_t score = 2 * size + (strncmp(text, names[i], size) == 0);
        if ((!next || (is_list && next == ',')) && score > best_score) {
            best = i;
            best_score = score;
        }
    }
    return best;
}

int64_t mt_find_column(const char *const *names, int64_t count, const char *name)
{
    return match_name(names, count, name, false);
}

mt_status mt_find_columns(const char *const *names, int64_t count, const char *key, const char *list,
                          int64_t *found, int64_t *found_count, mt_error *err)
{
    char all[MT_NAME_LIST_BYTES], quote[MT_QUOTE_BYTES];
    *found_count = 0;
    for (const char *at = list; *(at += strspn(at, ", "));) {
        const int64_t column = match_name(names, count, at, true);
        if (column < 0)
            return mt_fail(err, MT_BAD_INPUT, "%s names \"%s\", which is no column; expected some of %s", key,
                           mt_quote(quote, at, strcspn(at, ",")), mt_list_names(all, names, count));
        for (int64_t i = 0; i < *found_count; i++)
            if (found[i] == column)
                return mt_fail(err, MT_BAD_INPUT, "%s names %s twice: name it once", key,
                               mt_list_names(all, &names[column], 1));
        found[(*found_count)++] = column;
        at += strlen(names[column]);
    }
    return MT_OK;
}
