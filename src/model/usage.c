#include "model/usage.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

enum { TEXT_BYTES = 256 };

/* In the order of mt_job's bits. The name of a mode follows that of its command, and starts with it. */
static const char *const job_names[] = {
    "train", "plan", "eval",      "predict", "probe", "probe --dropout", "bench", "bench --data_only",
    "tune",  "pack", "normalize", "selftest"};

typedef struct usage {
    const mt_settings *settings;
    mt_job job;
    const mt_used_keys *tables;
    int table_count;
} usage;

/* Copies the text before the next `separator` to `item`, and moves *list past it. False at the list's end. */
static bool take_item(const char **list, const char *separator, char item[TEXT_BYTES])
{
    *list += strspn(*list, separator);
    size_t length = strcspn(*list, separator);
    snprintf(item, TEXT_BYTES, "%.*s", (int)length, *list);
    *list += length;
    return length > 0;
}

static bool row_has(const mt_key_use *row, const char *key)
{
    char name[TEXT_BYTES];
    for (const char *names = row->keys; take_item(&names, " ", name);)
        if (strcmp(name, key) == 0)
            return true;
    return false;
}

unsigned mt_jobs_that_use(const mt_key_use *uses, const char *key)
{
    unsigned jobs = 0;
    for (; uses && uses->keys; uses++)
        jobs |= row_has(uses, key) ? uses->jobs : 0;
    return jobs;
}

bool mt_uses_have(const mt_key_use *uses, const char *key)
{
    return mt_jobs_that_use(uses, key) != 0;
}

/* Returns the key called `name` and, in *value, a new JSON value of it. Both are NULL if no table has it. */
static const mt_key *find_key(const usage *u, const char *name, json_t **value)
{
    const mt_key *key = NULL;
    *value = NULL;
    for (const mt_used_keys *table = u->tables; !key && table < u->tables + u->table_count; table++)
        if ((key = mt_key_find(table->keys, name)) && table->values)
            *value = mt_key_to_json(key, table->values);
    return key;
}

/* Returns whether one condition without "|" holds, and describes its key's value in `state`. */
static bool holds(const usage *u, const char *condition, char state[TEXT_BYTES])
{
    const bool is_negated = *condition == '!';
    const char *pattern = condition + is_negated;
    char name[TEXT_BYTES];
    json_t *value = NULL;
    take_item(&pattern, "=", name);
    find_key(u, name, &value);
    const char *text = json_string_value(value);
    const bool is_unset = json_is_null(value) || (json_is_array(value) && json_array_size(value) == 0);
    const bool is_zero = json_is_number(value) && json_number_value(value) == 0;
    bool is_true = !is_unset && !is_zero && !json_is_false(value);
    if (*pattern)
        is_true = text && fnmatch(pattern + 1, text, 0) == 0;
    const char *shown = *pattern && text ? text : "set";
    shown = json_is_boolean(value) ? mt_json_kind(value) : shown;
    shown = is_zero ? "0" : shown;
    snprintf(state, TEXT_BYTES, "%.100s is %.100s", name, is_unset ? "unset" : shown);
    json_decref(value);
    return is_true != is_negated;
}

/* Returns whether all of a row's conditions hold. If not, `cause` describes the setting that fails one. */
static bool all_hold(const usage *u, const char *conditions, char cause[TEXT_BYTES])
{
    char choices[TEXT_BYTES];
    while (conditions && take_item(&conditions, " ", choices)) {
        char condition[TEXT_BYTES];
        char unused[TEXT_BYTES];
        bool any = false;
        char *state = cause;
        for (const char *rest = choices; take_item(&rest, "|", condition); state = unused)
            any |= holds(u, condition, state);
        if (!any)
            return false;
    }
    return true;
}

/* Returns the row that decides for this key and job, or NULL. *jobs gets all the jobs that have a row. */
static const mt_key_use *find_row(const usage *u, const char *key, unsigned *jobs)
{
    const mt_key_use *found = NULL;
    *jobs = 0;
    for (const mt_used_keys *table = u->tables; table < u->tables + u->table_count; table++) {
        for (const mt_key_use *row = table->uses; row && row->keys; row++) {
            if (!row_has(row, key))
                continue;
            *jobs |= row->jobs;
            found = !found && (row->jobs & u->job) ? row : found;
        }
    }
    return found;
}

/* Lists a set of jobs as "train, bench". A mode is left out if its command is listed. */
static const char *name_jobs(unsigned jobs, char text[TEXT_BYTES])
{
    *text = '\0';
    for (int i = 0; i < MT_COUNT(job_names); i++) {
        size_t used = strlen(text);
        if ((jobs >> i & 1) && !(strchr(job_names[i], ' ') && (jobs << 1 >> i & 1)))
            snprintf(text + used, TEXT_BYTES - used, "%s%s", used ? ", " : "", job_names[i]);
    }
    return text;
}

static bool changes_recipe(const usage *u, const char *name)
{
    json_t *value = NULL;
    const mt_key *key = find_key(u, name, &value);
    json_t *fallback = key ? mt_key_default(key) : NULL;
    bool changes = key && !key->is_incidental && !json_equal(value, fallback);
    json_decref(fallback);
    json_decref(value);
    return changes;
}

static void log_if_unused(const usage *u, const char *key, const mt_logger *logger)
{
    const mt_key_source source = mt_settings_source(u->settings, key);
    const char *origin = mt_settings_origin(u->settings, key);
    const char *given = json_string_value(mt_settings_value(u->settings, key));
    char text[TEXT_BYTES];
    char job[TEXT_BYTES];
    unsigned jobs = 0;
    const mt_key_use *row = find_row(u, key, &jobs);
    if (jobs == 0 || (given && !*given)) /* an empty value only undoes the file's */
        return;
    if (!row && source == MT_BY_FLAG)
        mt_log(logger, "%s: %s has no effect on %s; it is for %s", origin, key, name_jobs(u->job, job),
               name_jobs(jobs, text));
    if (row && (source == MT_BY_FLAG || (source == MT_BY_FILE && changes_recipe(u, key))) &&
        !all_hold(u, row->only_if, text))
        mt_log(logger, "%s: %s has no effect, as %s", origin, key, text);
}

void mt_log_unused_keys(const mt_settings *settings, mt_job job, const mt_used_keys *tables, int count,
                        const mt_logger *logger)
{
    const usage u = {settings, job, tables, count};
    for (const char *key = NULL; (key = mt_settings_next(settings, key));)
        log_if_unused(&u, key, logger);
}
