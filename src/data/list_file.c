#include "data/list_file.h"

#include "format/describe.h"
#include "format/windows_path.h"
#include "settings/spelling.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const double least_weight = 1e-12, most_weight = 1e12;
/* Diffusion Planner's tools write an item's path under any of these. */
static const char *const path_keys[] = {"path", "npz", "scene_path"};

typedef struct parser {
    const mt_file_filter *filter;
    char folder[MT_PATH_MAX];
    const char *unused_key; /* the first of the items' keys that has no effect, or NULL */
} parser;

bool mt_has_mark(const json_t *notes, const char *mark)
{
    const json_t *value = mark ? json_object_get(notes, mark) : NULL;
    return json_is_true(value) || json_number_value(value) != 0 ||
           (json_is_string(value) && strcasecmp(json_string_value(value), "true") == 0);
}

/* Gives the path of a listed file. One that is missing in either form stays as it is written. */
static mt_status resolve(char path[MT_PATH_MAX], const char *folder, const char *item, mt_error *err)
{
    char text[MT_PATH_MAX];
    if (mt_names_synthetic_set(item))
        return mt_path_join(path, "", item, err);
    if (mt_path_from_windows(text, folder, item) && mt_path_join(path, folder, text, err) == MT_OK &&
        mt_file_exists(path))
        return MT_OK;
    MT_TRY(mt_path_join(path, folder, item, err));
    if (mt_path_has_drive(item) && !mt_file_exists(path))
        return mt_fail(err, MT_BAD_INPUT, "%s " MT_DRIVE_ADVICE, mt_quote(text, item, strlen(item)));
    return MT_OK;
}

/* Returns the key under which an object has its path. */
static const char *path_key_of(const json_t *item)
{
    for (int i = 0; i < MT_COUNT(path_keys); i++)
        if (json_object_get(item, path_keys[i]))
            return path_keys[i];
    return path_keys[0];
}

static mt_status check_keys(parser *p, json_t *item, mt_error *err)
{
    const char *mark = p->filter->mark;
    for (void *at = json_object_iter(item); at; at = json_object_iter_next(item, at)) {
        const char *key = json_object_iter_key(at);
        if (strcmp(key, path_key_of(item)) == 0 || strcmp(key, "weight") == 0 ||
            (mark && strcmp(key, mark) == 0))
            continue;
        char quote[MT_QUOTE_BYTES];
        mt_spelling search = {key};
        if (!json_object_get(item, "weight"))
            mt_spelling_offer(&search, "weight");
        if (mt_spelling_result(&search))
            return mt_fail(err, MT_BAD_INPUT, "has the key \"%s\": rename it to \"weight\", or remove it",
                           mt_quote(quote, key, strlen(key)));
        p->unused_key = p->unused_key ? p->unused_key : key;
    }
    return MT_OK;
}

static mt_status read_weight(const json_t *given, double *weight, mt_error *err)
{
    *weight = given ? json_number_value(given) : 1;
    if (given && !json_is_number(given))
        return mt_fail(err, MT_BAD_INPUT, "its weight is %s; expected a number, without quotes",
                       mt_json_kind(given));
    if (*weight != 0 && (*weight < least_weight || *weight > most_weight))
        return mt_fail(err, MT_BAD_INPUT, "its weight is %g; expected %g to %g, or 0 to leave it out",
                       *weight, least_weight, most_weight);
    return MT_OK;
}

static mt_status add_item(mt_list_file *list, parser *p, json_t *item, mt_error *err)
{
    char path[MT_PATH_MAX];
    const json_t *name = json_is_object(item) ? json_object_get(item, path_key_of(item)) : item;
    if (!json_is_string(name) || json_string_length(name) == 0)
        return mt_fail(err, MT_BAD_INPUT,
                       "its path is %s; expected {\"path\": \"NAME\", \"weight\": 2} or \"NAME\"",
                       json_is_string(name) ? "empty"
                       : name               ? mt_json_kind(name)
                                            : "missing");
    mt_list_item *out = &list->items[list->paths.count];
    MT_TRY(check_keys(p, item, err));
    MT_TRY(read_weight(json_object_get(item, "weight"), &out->weight, err));
    out->is_marked = mt_has_mark(item, p->filter->mark);
    list->has_weights |= json_object_get(item, "weight") != NULL;
    MT_TRY(resolve(path, p->folder, json_string_value(name), err));
    return mt_file_list_add(&list->paths, path, err);
}

static mt_status add_items(mt_list_file *list, parser *p, const json_t *items, mt_error *err)
{
    if (json_array_size(items) == 0)
        return mt_fail(
            err, MT_BAD_INPUT,
            "holds %s; expected a list of paths, such as of %s files, alone or under the key \"files\"",
            json_is_array(items) ? "an empty list" : mt_json_kind(items), p->filter->kinds);
    list->items = calloc(json_array_size(items), sizeof *list->items);
    if (!list->items)
        return mt_fail(err, MT_NO_MEMORY, "out of host memory for its %zu items", json_array_size(items));
    for (size_t i = 0; i < json_array_size(items); i++) {
        json_t *item = json_array_get(items, i);
        if (!json_is_string(item) && !json_is_object(item))
            return mt_fail(
                err, MT_BAD_INPUT,
                "item %zu is %s; expected the path of a %s file, or {\"path\": \"NAME\", \"weight\": 2}",
                i + 1, mt_json_kind(item), p->filter->kinds);
        if (add_item(list, p, item, err) != MT_OK)
            return mt_error_prefix(err, "item %zu", i + 1);
    }
    return MT_OK;
}

mt_status mt_list_file_load(mt_list_file *list, const char *path, const mt_file_filter *filter,
                            const mt_logger *logger, mt_error *err)
{
    char quote[MT_QUOTE_BYTES];
    parser p = {filter};
    json_t *whole = NULL;
    MT_TRY(mt_path_folder(p.folder, path, err));
    MT_TRY(mt_json_load(path, &whole, err));
    const json_t *files = json_object_get(whole, "files");
    const mt_status status = add_items(list, &p, json_is_array(files) ? files : whole, err);
    if (status == MT_OK && p.unused_key)
        mt_log(logger, "%s: its items' key \"%s\" has no effect", path,
               mt_quote(quote, p.unused_key, strlen(p.unused_key)));
    if (status == MT_OK && (json_object_get(whole, "weights") || json_object_get(whole, "weight")))
        mt_log(logger,
               "%s: weights beside \"files\" have no effect: write {\"path\": \"NAME\", \"weight\": 2} for "
               "each item",
               path);
    json_decref(whole);
    return status == MT_OK ? MT_OK : mt_error_prefix(err, "%s", path);
}

void mt_list_file_free(mt_list_file *list)
{
    mt_file_list_free(&list->paths);
    free(list->items);
}
