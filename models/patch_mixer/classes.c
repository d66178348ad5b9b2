/* classes.c - settle the model's classes, and match each set's named classes to them.
 *
 * A set with named classes numbers its labels by its own list, which may lack some of the model's. Weights
 * keep their classes unless they are fine-tuned on others: then a new head starts. */
#include "model/classes.h"
#include "patch_mixer/mixer.h"

#include <stdio.h>
#include <stdlib.h>

static const char names_key[] = "class_names"; /* in the record of the normalisation */

/* A list of class names. A zeroed one stands for classes that are only numbered. */
typedef struct names {
    const char *const *of;
    int64_t count;
} names;

static const mt_clips *clips_of(const mt_set *set)
{
    return (const mt_clips *)set->common.collection;
}

static names names_of(const mt_set *set)
{
    const mt_clips *clips = clips_of(set);
    return clips && clips->class_names ? (names){clips->class_names, clips->class_count} : (names){NULL};
}

/* One more than the greatest label of a set whose classes are only numbered; else 0. */
static int64_t numbered_classes(const mt_set *set)
{
    const mt_clips *clips = clips_of(set);
    int64_t classes = set->kind == &mt_synthetic_set ? MT_DIRECTIONS : 0;
    for (int64_t i = 0; clips && !clips->class_names && i < clips->file_count; i++)
        classes = mt_max(classes, clips->files[i].classes);
    return classes;
}

/* One more than the greatest of some names, if all are plain whole numbers; else 0. */
static int64_t as_numbers(names list)
{
    int64_t classes = 0;
    for (int64_t i = 0; i < list.count; i++) {
        char plain[MT_CLASS_NUMBER_BYTES];
        const long long number = strtoll(list.of[i], NULL, 10);
        snprintf(plain, sizeof plain, "%lld", number);
        if (number < 0 || number >= MT_MOST_CLASSES || strcmp(plain, list.of[i]) != 0)
            return 0;
        classes = mt_max(classes, number + 1);
    }
    return classes;
}

static mt_status read_recorded(const mt_declaration *from, mt_heap *heap, names *out, mt_error *err)
{
    const json_t *list = json_object_get(from->resumed ? from->resumed : from->normalization, names_key);
    const char **copies;
    if (!list)
        return MT_OK;
    MT_NEW(heap, copies, json_array_size(list), err);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name = json_string_value(json_array_get(list, i));
        if (!name)
            return mt_fail(err, MT_BAD_INPUT, "%s: entry %zu of its %s is no text: save the weights again",
                           from->weights_path, i, names_key);
        if (!(copies[i] = mt_heap_format(heap, err, "%s", name)))
            return MT_NO_MEMORY;
    }
    *out = (names){json_array_size(list) > 0 ? copies : NULL, (int64_t)json_array_size(list)};
    return MT_OK;
}

void mt_record_class_names(const mt_patch_mixer *m, json_t *record)
{
    json_t *list = m->class_names ? json_array() : NULL;
    for (int64_t i = 0; list && i < m->config.num_classes; i++)
        json_array_append_new(list, json_string(m->class_names[i]));
    json_object_set_new(record, names_key, list);
}

/* Gives each of `own` its place in `known`, or -1. *unknown becomes the first that has none, or NULL. */
static mt_status match(names own, names known, mt_heap *heap, int32_t **places, const char **unknown,
                       mt_error *err)
{
    MT_NEW(heap, *places, own.count, err);
    json_t *numbers = json_object();
    int failed = 0;
    for (int64_t i = known.count - 1; i >= 0; i--)
        failed |= json_object_set_new_nocheck(numbers, known.of[i], json_integer(i));
    *unknown = NULL;
    for (int64_t i = own.count - 1; i >= 0; i--) {
        const json_t *number = json_object_get(numbers, own.of[i]);
        (*places)[i] = number ? (int32_t)json_integer_value(number) : -1;
        *unknown = number ? *unknown : own.of[i];
    }
    json_decref(numbers);
    return failed ? mt_fail(err, MT_NO_MEMORY, "out of host memory for the names of the classes") : MT_OK;
}

/* Returns `count` names: those of `first`, and then each further class's number. */
static mt_status pad_with_numbers(names first, int64_t count, mt_heap *heap, names *out, mt_error *err)
{
    const char **all;
    MT_NEW(heap, all, count, err);
    for (int64_t i = 0; i < count; i++)
        if (!(all[i] = i < first.count ? first.of[i] : mt_heap_format(heap, err, "%lld", (long long)i)))
            return MT_NO_MEMORY;
    *out = (names){all, count};
    return MT_OK;
}

/* For a named head and a named training set: the head stays if it knows all the set's classes, unless the
 * user asks for another number. */
static mt_status fit_named_head(mt_patch_mixer *m, const mt_declaration *from, names own, names recorded,
                                mt_heap *heap, mt_error *err)
{
    int64_t *count = &m->config.num_classes;
    const bool is_chosen = mt_is_class_count_chosen(from) && *count > 0;
    const char *unknown = NULL;
    int32_t *places;
    MT_TRY(match(own, recorded, heap, &places, &unknown, err));
    if (!unknown && is_chosen && *count != recorded.count) {
        m->has_new_head = mt_fit_head(from, own.count, count);
        return MT_OK;
    }
    m->has_new_head = unknown != NULL;
    *count = is_chosen ? *count : unknown ? own.count : recorded.count;
    if (unknown)
        mt_log(from->logger,
               "%s has no class \"%s\" among its %lld, so a new head starts untrained, for %lld classes; all "
               "but "
               "head.* is loaded",
               from->weights_path, unknown, (long long)recorded.count, (long long)*count);
    else if (own.count < recorded.count)
        mt_log(from->logger,
               "train_set_list has %lld of the %lld classes of %s, whose head is kept with them all; "
               "--num_classes %lld starts a new head with only those",
               (long long)own.count, (long long)recorded.count, from->weights_path, (long long)own.count);
    return MT_OK;
}

/* Sets num_classes if the data shows it, and gives the classes' names, of which there may be fewer. */
static mt_status choose(mt_patch_mixer *m, const mt_declaration *from, mt_heap *heap, names *out,
                        mt_error *err)
{
    int64_t *count = &m->config.num_classes;
    const mt_set *set = from->train_set->count > 0 ? from->train_set : from->valid_set;
    const names own = names_of(set);
    names recorded = {NULL};
    MT_TRY(read_recorded(from, heap, &recorded, err));
    /* Folders that are named by a numbered head's classes may lack some of those. */
    const bool are_labels =
        own.of && !recorded.of && as_numbers(own) > 0 && as_numbers(own) == mt_classes_of_head(from);
    const int64_t in_data =
        mt_max(are_labels ? as_numbers(own) : own.count,
               mt_max(numbered_classes(from->train_set), numbered_classes(from->valid_set)));
    if (own.of && recorded.of && mt_classes_of_head(from) == recorded.count)
        MT_TRY(fit_named_head(m, from, own, recorded, heap, err));
    else
        m->has_new_head = mt_fit_head(from, in_data, count);
    const bool keeps_head = from->weights_with_head && !m->has_new_head;
    *count = *count > 0 ? *count : from->resumed && recorded.of ? recorded.count : in_data;
    if (!keeps_head && own.count > *count)
        return mt_fail(
            err, MT_BAD_INPUT, "the data has %lld classes, but num_classes is %lld (%s): set it to 0",
            (long long)own.count, (long long)*count, mt_settings_origin(from->settings, "num_classes"));
    *out = !keeps_head ? own : recorded.count == *count ? recorded : (names){NULL};
    if (as_numbers(own) == own.count) /* 0 to n - 1 say no more than labels do */
        *out = keeps_head ? *out : (names){NULL};
    else if (keeps_head && !recorded.of && !from->resumed && own.count == *count &&
             !clips_of(set)->only_predicts) {
        *out = own;
        mt_log(from->logger,
               "%s names no classes, so its %lld are taken to be the data's, from \"%s\" to \"%s\"",
               from->weights_path, (long long)*count, own.of[0], own.of[own.count - 1]);
    }
    return MT_OK;
}

/* If the model's classes have no names, a set's are read as numbers, or else in order if they are as many. */
static mt_status match_set(mt_patch_mixer *m, const mt_declaration *from, int which, names known,
                           mt_heap *heap, mt_error *err)
{
    const mt_set *set = which == 0 ? from->train_set : from->valid_set;
    const char *key = which == 0 ? "train_set_list" : "valid_set_list";
    const names own = names_of(set);
    const char *unknown = NULL;
    int32_t *places;
    if (!own.of)
        return MT_OK;
    if (!m->class_names)
        MT_TRY(pad_with_numbers(known, m->config.num_classes, heap, &known, err));
    MT_TRY(match(own, known, heap, &places, &unknown, err));
    if (unknown && !m->class_names && own.count == known.count) {
        mt_log(from->logger, "%s: its classes are numbered in order, from \"%s\" to \"%s\"", key, own.of[0],
               own.of[own.count - 1]);
        return MT_OK;
    }
    m->class_maps[which] = (mt_class_map){clips_of(set), places};
    if (unknown && clips_of(set)->only_predicts)
        mt_log(from->logger,
               "%s: the samples of \"%s\", and of any other class that the model lacks, get the label -1",
               key, unknown);
    if (!unknown || clips_of(set)->only_predicts)
        return MT_OK;
    return mt_fail(
        err, MT_BAD_INPUT,
        "%s has the class \"%s\", which is not among the model's %lld, from \"%s\" to \"%s\": rename it or "
        "leave it out, or train on it, with any starting weights as init_model_path and a new save_dir",
        key, unknown, (long long)known.count, known.of[0], known.of[known.count - 1]);
}

mt_status mt_settle_classes(mt_patch_mixer *m, const mt_declaration *from, mt_heap *heap, mt_error *err)
{
    names known = {NULL};
    MT_TRY(choose(m, from, heap, &known, err));
    if (m->config.num_classes == 0)
        return MT_OK;
    if (known.of)
        MT_TRY(pad_with_numbers(known, m->config.num_classes, heap, &known, err));
    m->class_names = known.of;
    MT_TRY(match_set(m, from, 0, known, heap, err));
    return match_set(m, from, 1, known, heap, err);
}

int32_t mt_class_of_label(const mt_patch_mixer *m, const mt_clips *clips, int32_t label)
{
    for (const mt_class_map *map = m->class_maps; map < m->class_maps + MT_COUNT(m->class_maps); map++)
        if (clips && map->clips == clips && label >= 0)
            return map->classes[label];
    return label;
}
