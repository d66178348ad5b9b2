#include "data/members.h"

#include "data/joined_set.h"
#include "data/list_file.h"
#include "data/sequence_set.h"
#include "data/sidecar.h"
#include "format/packed.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

/* Each packed set takes a memory map, of which Linux gives a process 65,530. */
enum { MOST_DEPTH = 16, MOST_MEMBERS = 30000 };

typedef struct walk {
    mt_set *set;
    const mt_set_spec *spec;
    const char *lists[MOST_DEPTH]; /* those that are being read, from the outermost on */
    int depth;
    int64_t members;      /* folders, lists and packed or synthetic sets that lists have named */
    int64_t switched_off; /* items with the weight 0 */
    int64_t unvouched;    /* sequences without a sidecar */
    bool has_weights;
} walk;

static mt_status add_list(walk *w, const char *path, mt_error *err);

static mt_set *sequences_of(const walk *w)
{
    return w->spec->format->sequences ? mt_joined_member(w->set, MT_MEMBER_SEQUENCES) : NULL;
}

static bool is_sequence(const walk *w, const char *path)
{
    return sequences_of(w) && mt_is_sequence(sequences_of(w), path);
}

static mt_status append(walk *w, int64_t member, int64_t first, int64_t count, mt_error *err)
{
    MT_TRY(mt_joined_append(w->set, member, first, count, err));
    return mt_mix_add(&w->set->mix, count, err);
}

static mt_status add_sample_file(walk *w, const char *path, mt_error *err)
{
    MT_TRY(append(w, MT_MEMBER_FILES, w->set->files.count, 1, err));
    return mt_file_list_add(&w->set->files, path, err);
}

static mt_status add_sequence(walk *w, const char *path, mt_error *err)
{
    mt_set *sequences = sequences_of(w);
    const int64_t first = sequences->count;
    json_t *notes = NULL;
    MT_TRY(mt_sidecar_load(path, &notes, err));
    w->unvouched += !notes;
    const mt_status status = mt_sequence_set_add(sequences, path, notes, &w->set->files.marked, err);
    json_decref(notes);
    MT_TRY(status);
    MT_TRY(mt_file_list_add(&w->set->companions, path, err));
    return append(w, MT_MEMBER_SEQUENCES, first, sequences->count - first, err);
}

/* Opening a million files would be slow, so one is looked into only if there is a sign of a sequence. */
static mt_status add_file(walk *w, const char *path, mt_verdict verdict, bool may_be_sequence, mt_error *err)
{
    json_t *notes = NULL;
    if (verdict == MT_MARKED) {
        w->set->files.marked++;
        return MT_OK;
    }
    if ((may_be_sequence || verdict == MT_UNCLEAR) && is_sequence(w, path))
        return add_sequence(w, path, err);
    if (verdict == MT_UNCLEAR && mt_sidecar_load(path, &notes, err) != MT_OK)
        return mt_error_prefix(err, "cannot tell whether its sidecar has %s: mend or remove it",
                               w->spec->format->filter.mark);
    json_decref(notes);
    return add_sample_file(w, path, err);
}

/* What is known of a folder's or a list's files before they are added one by one. */
typedef struct preview {
    mt_verdict *verdicts; /* from calloc */
    bool has_sequences;   /* the first of the files is one */
} preview;

static mt_status look_ahead(const walk *w, const mt_file_list *files, bool reads_sidecars, preview *out,
                            mt_error *err)
{
    const mt_file_filter *filter = &w->spec->format->filter;
    int64_t first = 0;
    while (first < files->count && !filter->accepts(mt_file_list_path(files, first)))
        first++;
    out->has_sequences = first < files->count && is_sequence(w, mt_file_list_path(files, first));
    out->verdicts = calloc((size_t)files->count, sizeof *out->verdicts);
    if (!out->verdicts)
        return mt_fail(err, MT_NO_MEMORY, "out of host memory for %lld files", (long long)files->count);
    return filter->mark && reads_sidecars
               ? mt_judge_sidecars(files, filter, w->spec->threads, out->verdicts, err)
               : MT_OK;
}

static bool is_named_pack(const char *path)
{
    return strcmp(mt_path_ending(path), ".pack") == 0;
}

/* A search does not take packed sets, since a folder's train.pack and valid.pack would then be mixed. */
static void advise_on_packs(const char *folder, mt_error *err)
{
    mt_file_list packs = {0};
    mt_error first = *err;
    if (mt_file_list_search(&packs, folder, &(mt_file_filter){".pack", is_named_pack}, NULL, NULL, err) ==
        MT_OK)
        mt_error_set(err, first.status, "%s. To join its %lld packed sets, name each in a JSON list",
                     first.message, (long long)packs.count);
    else
        *err = first;
    mt_file_list_free(&packs);
}

static mt_status add_folder(walk *w, const char *path, mt_error *err)
{
    mt_file_list found = {0};
    preview seen = {0};
    mt_status status =
        mt_file_list_search(&found, path, &w->spec->format->filter, &w->spec->runs, &w->set->listings, err);
    if (status == MT_BAD_INPUT && found.count == 0 && !w->spec->format->collect)
        advise_on_packs(path, err);
    if (status == MT_OK)
        status = look_ahead(w, &found, true, &seen, err);
    for (int64_t i = 0; status == MT_OK && i < found.count; i++)
        status = add_file(w, mt_file_list_path(&found, i), seen.verdicts[i], seen.has_sequences, err);
    w->set->files.run_folders += found.run_folders;
    free(seen.verdicts);
    mt_file_list_free(&found);
    return status;
}

typedef mt_status opener(mt_set *set, const char *where, const mt_set_spec *spec, mt_error *err);

static mt_status add_set(walk *w, const char *where, opener *open_set, mt_error *err)
{
    int64_t member = 0;
    MT_TRY(mt_joined_add_member(w->set, &member, err));
    MT_TRY(open_set(mt_joined_member(w->set, member), where, w->spec, err));
    MT_TRY(mt_file_list_add(&w->set->companions, where, err));
    return append(w, member, 0, mt_joined_member(w->set, member)->count, err);
}

/* Adds an item that is not named as a sample's file is. */
static mt_status add_member(walk *w, const char *path, mt_error *err)
{
    struct stat status;
    const bool is_synthetic = mt_names_synthetic_set(path);
    if (!is_synthetic && stat(path, &status) != 0)
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s: %s; expected a %s file, a folder, a packed set or a list. A relative path starts at "
            "the list's folder",
            path, strerror(errno), w->spec->format->filter.kinds);
    const bool is_folder = !is_synthetic && S_ISDIR(status.st_mode);
    const bool is_packed = !is_synthetic && !is_folder && mt_is_packed(path);
    if (!is_synthetic && !is_folder && !is_packed && !mt_is_named_json(path))
        return add_sample_file(w, path, err);
    if (++w->members > MOST_MEMBERS)
        return mt_fail(err, MT_BAD_INPUT,
                       "the lists name over %d folders, lists and packed sets: join some with `trainer pack`",
                       MOST_MEMBERS);
    if (is_synthetic || is_packed)
        return add_set(w, path, is_packed ? mt_open_packed_set : mt_open_synthetic_set, err);
    return is_folder ? add_folder(w, path, err) : add_list(w, path, err);
}

static mt_status add_item(walk *w, const mt_list_file *list, int64_t number, const preview *seen,
                          mt_error *err)
{
    const char *path = mt_file_list_path(&list->paths, number);
    const mt_list_item *item = &list->items[number];
    mt_set *set = w->set;
    if (item->weight == 0 || item->is_marked) {
        ++*(item->is_marked ? &set->files.marked : &w->switched_off);
        return MT_OK;
    }
    const int64_t before = set->count;
    const int64_t first_share = list->has_weights ? mt_mix_begin(&set->mix) : 0;
    const bool is_file = w->spec->format->collect || w->spec->format->filter.accepts(path);
    MT_TRY(is_file ? add_file(w, path, seen->verdicts[number], seen->has_sequences, err)
                   : add_member(w, path, err));
    if (!list->has_weights)
        return MT_OK;
    if (!is_file && set->count == before)
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s: all that it holds is left out, so nothing can be drawn from it: give it the weight 0", path);
    return mt_mix_weigh(&set->mix, first_share, item->weight, path, err);
}

static mt_status add_items(walk *w, const char *path, const mt_list_file *list, const preview *seen,
                           mt_error *err)
{
    mt_set *set = w->set;
    if (list->has_weights && w->spec->format->collect)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: has weights, but model %s reads these files into memory as one set: remove the "
                       "weights, and list a file several times to see it more often",
                       path, w->spec->model_name);
    w->has_weights |= list->has_weights;
    const int64_t before = set->count;
    const int64_t first_share = list->has_weights ? mt_mix_begin(&set->mix) : 0;
    for (int64_t i = 0; i < list->paths.count; i++)
        if (add_item(w, list, i, seen, err) != MT_OK)
            return mt_error_prefix(err, "%s: item %lld", path, (long long)i + 1);
    /* Within another list, it counts for as many samples as it has. */
    const bool is_inner = w->depth > 1;
    return list->has_weights && is_inner
               ? mt_mix_weigh(&set->mix, first_share, (double)(set->count - before), path, err)
               : MT_OK;
}

static mt_status add_list(walk *w, const char *path, mt_error *err)
{
    for (int i = 0; i < w->depth; i++)
        if (mt_is_same_file(w->lists[i], path))
            return mt_fail(err, MT_BAD_INPUT, "%s: is a list that contains itself: remove this item", path);
    if (w->depth == MOST_DEPTH)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: lies within %d other lists, and the limit is %d: name it in an outer one", path,
                       MOST_DEPTH, MOST_DEPTH - 1);
    mt_list_file list = {0};
    preview seen = {0};
    w->lists[w->depth++] = path;
    mt_status status = mt_list_file_load(&list, path, &w->spec->format->filter, w->spec->logger, err);
    if (status == MT_OK)
        status = mt_file_list_add(&w->set->listings, path, err);
    if (status == MT_OK)
        status = look_ahead(w, &list.paths, !w->spec->trusts_lists, &seen, err);
    if (status == MT_OK)
        status = add_items(w, path, &list, &seen, err);
    w->depth--;
    free(seen.verdicts);
    mt_list_file_free(&list);
    return status;
}

static void log_omissions(const walk *w)
{
    const mt_set_spec *spec = w->spec;
    const mt_file_list *files = &w->set->files;
    if (files->marked > 0)
        mt_log(spec->logger, "%s: left out %lld marked %s", spec->key, (long long)files->marked,
               spec->format->filter.mark);
    if (w->unvouched > 0)
        mt_log(spec->logger,
               "%s: sequences without a .json file beside them (%lld) are taken whole, with any frames that "
               "it would mark %s",
               spec->key, (long long)w->unvouched, spec->format->filter.mark);
    if (w->switched_off > 0)
        mt_log(spec->logger, "%s: left out the items with the weight 0 (%lld)", spec->key,
               (long long)w->switched_off);
    if (files->run_folders > 0)
        mt_log(spec->logger, "%s: passed over the folders of runs (%lld)", spec->key,
               (long long)files->run_folders);
    if (w->has_weights && !spec->draws_by_weight)
        mt_log(spec->logger,
               "%s: each sample is taken once, whatever its weight: only training draws by weight",
               spec->key);
}

static mt_status finish(walk *w, const char *path, mt_error *err)
{
    mt_set *set = w->set;
    const mt_set_spec *spec = w->spec;
    const char *mark = spec->format->filter.mark;
    if (set->count == 0)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: nothing in it is usable (%lld marked %s, %lld with the weight 0)", path,
                       (long long)set->files.marked, mark ? mark : "as unfit", (long long)w->switched_off);
    log_omissions(w);
    if (w->has_weights && spec->draws_by_weight)
        MT_TRY(mt_mix_finish(&set->mix, mt_max(spec->subsample_step, 1), spec->key, spec->logger, err));
    else
        mt_mix_free(&set->mix);
    if (sequences_of(w) && !spec->only_lists)
        MT_TRY(mt_sequence_set_unpack(sequences_of(w), spec, err));
    mt_joined_finish(set);
    return MT_OK;
}

mt_status mt_open_members(mt_set *set, const char *path, mt_member_kind kind, const mt_set_spec *spec,
                          mt_error *err)
{
    walk w = {set, spec};
    MT_TRY(mt_open_joined_set(set, err));
    set->common.only_predicts = spec->only_predicts;
    set->files.folder_length = kind == MT_A_FOLDER ? strlen(path) : 0;
    if (sequences_of(&w))
        MT_TRY(mt_open_sequence_set(sequences_of(&w), spec, err));
    if (kind == MT_A_FILE)
        MT_TRY(add_file(&w, path, MT_UNMARKED, true, err));
    else
        MT_TRY(kind == MT_A_FOLDER ? add_folder(&w, path, err) : add_list(&w, path, err));
    return finish(&w, path, err);
}
