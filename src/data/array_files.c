#include "data/array_files.h"

#include "base/numeric.h"
#include "data/splits.h"
#include "format/describe.h"
#include "format/file.h"
#include "format/idx.h"
#include "format/npy.h"
#include "format/npz.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <unistd.h>

enum { NAME_BYTES = 64 };

/* What comes before and after an array's name in a .npz to give its split, as in Keras and MedMNIST. */
typedef struct affixes {
    mt_data_split split; /* MT_SPLIT_AUTO for an array that belongs to none */
    const char *prefix, *suffix;
} affixes;

static const affixes split_affixes[] = {
    {MT_SPLIT_TRAIN, "train_", ""},
    {MT_SPLIT_TRAIN, "", "_train"},
    {MT_SPLIT_VALID, "valid_", ""},
    {MT_SPLIT_VALID, "", "_valid"},
    {MT_SPLIT_VALID, "val_", ""},
    {MT_SPLIT_VALID, "", "_val"},
    {MT_SPLIT_VALID, "validation_", ""},
    {MT_SPLIT_VALID, "", "_validation"},
    {MT_SPLIT_VALID, "dev_", ""},
    {MT_SPLIT_VALID, "", "_dev"},
    {MT_SPLIT_TRAIN, "training_", ""},
    {MT_SPLIT_TRAIN, "", "_training"},
    {MT_SPLIT_TEST, "test_", ""},
    {MT_SPLIT_TEST, "", "_test"},
    {MT_SPLIT_TEST, "testing_", ""},
    {MT_SPLIT_TEST, "", "_testing"},
    {MT_SPLIT_AUTO, "", ""},
};

/* The search for one file's arrays. */
typedef struct search {
    const mt_array_names *names;
    const mt_set_spec *spec;
    const char *path; /* of the inputs */
    bool is_named;    /* that file is named for the split that is wanted */
    mt_npz *npz;
    const affixes *affixes; /* of the inputs within a .npz; none for a bare array */
    /* The inputs' file has other splits too, so an array beside it must say which it belongs to. */
    bool is_one_of_several;
    mt_file_arrays *out;
    const mt_arrays *in_memory; /* if not NULL, it takes the place of the file and of `npz` */
} search;

static const char *member_for(const search *s, const affixes *split, int id, char name[NAME_BYTES])
{
    for (const char *const *word = s->names->words[id]; *word; word++) {
        snprintf(name, NAME_BYTES, "%s%s%s", split->prefix, *word, split->suffix);
        if (s->in_memory ? mt_arrays_find(s->in_memory, name) != NULL : mt_npz_has(s->npz, name))
            return *word;
    }
    return NULL;
}

/* How many of the ways to name a split give the open archive's inputs. */
static int splits_of_inputs(const search *s)
{
    char name[NAME_BYTES];
    int count = 0;
    for (int i = 0; i < MT_COUNT(split_affixes); i++)
        count += member_for(s, &split_affixes[i], MT_INPUT_ARRAY, name) != NULL;
    return count;
}

static mt_status load_member(const search *s, const char *path, const char *name, int id, mt_error *err)
{
    if (s->in_memory) {
        s->out->origin[id] = mt_arrays_find(s->in_memory, name)->name;
        return mt_arrays_load(s->in_memory, name, &s->out->of[id], err);
    }
    MT_TRY(mt_npz_load_into(s->npz, name, s->spec->heap, &s->out->of[id], &s->out->loading_bytes, err));
    s->out->origin[id] = mt_heap_format(s->spec->heap, err, "%s: %s", path, name);
    return s->out->origin[id] ? MT_OK : MT_NO_MEMORY;
}

static bool is_wanted(const search *s, mt_data_split split)
{
    if (split == MT_SPLIT_AUTO)
        return s->is_named || !s->spec->needs_named_split;
    return s->spec->split == MT_SPLIT_AUTO ? split != MT_SPLIT_TRAIN : split == s->spec->split;
}

static mt_status refuse_archive(const search *s, mt_error *err)
{
    char names[MT_NPZ_NAMES_BYTES];
    _Static_assert((int)MT_ARRAY_LIST_BYTES == MT_NPZ_NAMES_BYTES, "either list fits");
    if (s->in_memory)
        mt_arrays_names(s->in_memory, names);
    else
        mt_npz_names(s->npz, names);
    const char *inputs = s->names->words[MT_INPUT_ARRAY][0], *targets = s->names->words[MT_TARGET_ARRAY][0];
    char remedy[4 * NAME_BYTES];
    if (s->in_memory)
        snprintf(remedy, sizeof remedy, "Name the %s %s, and their targets %s", s->names->noun, inputs,
                 targets);
    else
        snprintf(remedy, sizeof remedy, "Save it as np.savez(FILE, %s=..., %s=...)", inputs, targets);
    if (s->spec->is_for_training || s->spec->split == MT_SPLIT_AUTO || splits_of_inputs(s) == 0)
        return mt_fail(err, MT_BAD_INPUT, "%s: has no array of %s for %s; it has %s. %s", s->path,
                       s->names->noun, s->spec->split == MT_SPLIT_TRAIN ? "training" : "validation", names,
                       remedy);
    const char *split = mt_split_name(s->spec->split);
    return mt_fail(err, MT_BAD_INPUT,
                   "%s: has no %s split, such as an array %s_%s; it has %s. Choose a split that it has, "
                   "or leave split out",
                   s->path, split, split, inputs, names);
}

static mt_status take_members(search *s, mt_error *err)
{
    char name[NAME_BYTES];
    const affixes *end = split_affixes + MT_COUNT(split_affixes);
    s->affixes = split_affixes;
    while (s->affixes < end &&
           !(is_wanted(s, s->affixes->split) && member_for(s, s->affixes, MT_INPUT_ARRAY, name)))
        s->affixes++;
    if (s->affixes == end)
        return refuse_archive(s, err);
    s->is_one_of_several = splits_of_inputs(s) > 1;
    s->out->inputs_word = member_for(s, s->affixes, MT_INPUT_ARRAY, name);
    for (int id = 0; id < MT_MOST_FILE_ARRAYS; id++)
        if (member_for(s, s->affixes, id, name))
            MT_TRY(load_member(s, s->path, name, id, err));
    return MT_OK;
}

/* Whether a .npz has an array whose name can only mean inputs. One that cannot be opened is taken to, so that
 * reading it reports the fault. */
static bool has_inputs(const mt_array_names *names, const char *path)
{
    char only[MT_NPZ_NAMES_BYTES];
    mt_npz *npz = NULL;
    mt_error ignored;
    bool has = true;
    if (mt_npz_create(&npz, 0, &ignored) == MT_OK && mt_npz_open(npz, path, &ignored) == MT_OK)
        has = splits_of_inputs(&(search){names, .npz = npz}) > 0 &&
              !(mt_npz_has_only(npz, only) && (strcmp(only, "arr_0") == 0 || strcmp(only, "data") == 0));
    mt_npz_destroy(npz);
    return has;
}

bool mt_is_prediction_file(const mt_array_names *names, const char *path)
{
    mt_npz *npz = NULL;
    mt_error ignored;
    bool is_output = false;
    if (fnmatch("*.npz", path, FNM_CASEFOLD) == 0 && mt_npz_create(&npz, 0, &ignored) == MT_OK &&
        mt_npz_open(npz, path, &ignored) == MT_OK && splits_of_inputs(&(search){names, .npz = npz}) == 0)
        for (const char *const *output = names->outputs; *output; output++)
            is_output |= mt_npz_has(npz, *output);
    mt_npz_destroy(npz);
    return is_output;
}

bool mt_is_array_file(const mt_array_names *names, const char *path)
{
    const char *name = mt_path_name(path);
    const char *word = NULL;
    if (fnmatch("*idx[345]*.gz", name, 0) == 0) {
        char unpacked[MT_PATH_MAX];
        snprintf(unpacked, sizeof unpacked, "%.*s", (int)(strlen(path) - strlen(".gz")), path);
        return !mt_file_exists(unpacked);
    }
    if (fnmatch("*idx[345]*", name, 0) == 0)
        return true;
    bool is_archive = fnmatch("*.npz", name, FNM_CASEFOLD) == 0;
    for (int id = MT_TARGET_ARRAY; id < MT_MOST_FILE_ARRAYS; id++)
        if (mt_find_word(name, names->words[id], &word))
            return is_archive && has_inputs(names, path);
    return is_archive || fnmatch("*.npy", name, FNM_CASEFOLD) == 0;
}

/* A file's first bytes, which tell its format. */
typedef struct head {
    char bytes[MT_HEAD_BYTES];
    size_t size;
    int64_t file_bytes;
} head;

static mt_status read_head(const char *path, head *out, mt_error *err)
{
    int fd = -1;
    MT_TRY(mt_file_open(path, &fd, &out->file_bytes, err));
    out->size = (size_t)mt_min(out->file_bytes, MT_HEAD_BYTES);
    mt_status status = mt_file_read_at(fd, path, out->bytes, out->size, 0, err);
    close(fd);
    return status;
}

static bool starts_with(const head *h, const char *magic)
{
    return h->size >= strlen(magic) && memcmp(h->bytes, magic, strlen(magic)) == 0;
}

static mt_status load_bare(const search *s, const char *path, const head *h, int id, mt_error *err)
{
    mt_heap *heap = s->spec->heap;
    s->out->origin[id] = mt_heap_format(heap, err, "%s", path);
    if (!s->out->origin[id])
        return MT_NO_MEMORY;
    if (starts_with(h, "\x1f\x8b")) /* a gzip file is read whole, and then unpacked */
        s->out->loading_bytes = mt_max(s->out->loading_bytes, h->file_bytes);
    return mt_may_be_idx(h->bytes, h->size)
               ? mt_idx_load(heap, path, &s->out->of[id], err)
               : mt_npy_map(heap, path, &s->out->of[id], &s->out->is_mapped[id], err);
}

/* Gives the path of another array's file beside the inputs' file. If `replaces`, `word` takes the place of
 * the inputs' own word in the name; else it follows the name's stem. */
static void name_beside(const search *s, const char *word, bool replaces, char out[MT_PATH_MAX])
{
    const char *path = s->path;
    const char *name = mt_path_name(path);
    const char *own = NULL;
    const char *at = replaces ? mt_find_word(name, s->names->words[MT_INPUT_ARRAY], &own) : NULL;
    const char *rest = at ? at + strlen(own) : name + strlen(name);
    if (!at)
        at = rest = strrchr(name, '.') ? strrchr(name, '.') : rest;
    snprintf(out, MT_PATH_MAX, "%.*s%s%s%s", (int)(at - path), path, at == rest ? "_" : "", word, rest);
    /* The new word takes the capitals of the one that it replaces, unless that is a lone X, which goes with a
     * small y. */
    for (size_t i = 0; rest - at > 1 && word[i] && at - path + i < MT_PATH_MAX - 1; i++)
        if (isupper((uint8_t)at[i > 0]))
            out[at - path + i] = (char)toupper((uint8_t)word[i]);
    char *rank = strstr(out + (name - path), "idx");
    if (rank && rank[3] >= '3' && rank[3] <= '5')
        rank[3] = '1';
}

/* Tries the path as it is, and then in its other form: with or without ".gz", since only one of two IDX files
 * may have been decompressed, or with .npy and .npz exchanged. */
static bool exists_in_some_form(char path[MT_PATH_MAX])
{
    size_t length = strlen(path);
    if (mt_file_exists(path))
        return true;
    if (fnmatch("*.np[yz]", path, FNM_CASEFOLD) == 0)
        path[length - 1] ^= 'y' ^ 'z';
    else if (fnmatch("*.gz", path, 0) == 0)
        path[length - strlen(".gz")] = '\0';
    else
        snprintf(path + length, MT_PATH_MAX - length, ".gz");
    return mt_file_exists(path);
}

/* Takes an array from a file beside the inputs. In a .npz it has its usual name, or is the only one. */
static mt_status load_companion(const search *s, const char *path, int id, mt_error *err)
{
    char name[MT_NPZ_NAMES_BYTES];
    head h;
    MT_TRY(mt_file_list_add(s->spec->companions, path, err));
    MT_TRY(read_head(path, &h, err));
    if (!starts_with(&h, "PK"))
        return s->is_one_of_several ? MT_OK : load_bare(s, path, &h, id, err);
    MT_TRY(mt_npz_open(s->npz, path, err));
    if (member_for(s, s->affixes, id, name) || (!s->is_one_of_several && mt_npz_has_only(s->npz, name)))
        return load_member(s, path, name, id, err);
    return MT_OK;
}

static mt_status load_companions(const search *s, mt_error *err)
{
    char beside[MT_PATH_MAX];
    for (int id = MT_TARGET_ARRAY; id < MT_MOST_FILE_ARRAYS; id++) {
        for (int attempt = 0; s->names->words[id][attempt / 2] && !s->out->origin[id]; attempt++) {
            name_beside(s, s->names->words[id][attempt / 2], attempt % 2 == 0, beside);
            if (exists_in_some_form(beside))
                MT_TRY(load_companion(s, beside, id, err));
        }
    }
    return MT_OK;
}

static mt_status note_missing_labels(const search *s, bool is_archive, mt_error *err)
{
    char beside[MT_PATH_MAX];
    name_beside(s, s->names->words[MT_TARGET_ARRAY][0], true, beside);
    MT_TRY(mt_file_list_add(s->spec->companions, beside, err));
    s->out->label_hint =
        is_archive ? mt_heap_format(s->spec->heap, err, "an array %s%s%s, in it or in %s", s->affixes->prefix,
                                    s->names->words[MT_TARGET_ARRAY][0], s->affixes->suffix, beside)
                   : mt_heap_format(s->spec->heap, err, "the file %s", beside);
    return s->out->label_hint ? MT_OK : MT_NO_MEMORY;
}

static mt_status read_bare_inputs(const search *s, const head *h, mt_error *err)
{
    if (!mt_may_be_idx(h->bytes, h->size) && !starts_with(h, "\x93NUMPY")) {
        const char *other = mt_describe_head(h->bytes, h->size);
        if (other)
            return mt_fail(err, MT_BAD_INPUT, "%s: is no .npz, .npy or IDX file: it is %s", s->path, other);
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: is no .npz, .npy or IDX file; save the %s and labels with np.savez", s->path,
                       s->names->noun);
    }
    if (!is_wanted(s, MT_SPLIT_AUTO))
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s: is not named for the %s split: give that split's file, or a folder that has it, as "
            "--valid_set_list, or leave split out",
            s->path, mt_split_name(s->spec->split));
    return load_bare(s, s->path, h, MT_INPUT_ARRAY, err);
}

static mt_status load_all(search *s, mt_error *err)
{
    head h;
    const char *word = NULL;
    MT_TRY(read_head(s->path, &h, err));
    MT_TRY(mt_npz_create(&s->npz, 0, err));
    bool is_archive = starts_with(&h, "PK");
    s->out->inputs_word =
        mt_find_word(mt_path_name(s->path), s->names->words[MT_INPUT_ARRAY], &word) ? word : "";
    if (is_archive)
        MT_TRY(mt_npz_open(s->npz, s->path, err));
    MT_TRY(is_archive ? take_members(s, err) : read_bare_inputs(s, &h, err));
    /* An archive with its own labels is complete. */
    if (!s->out->origin[MT_TARGET_ARRAY])
        MT_TRY(load_companions(s, err));
    return s->out->origin[MT_TARGET_ARRAY] ? MT_OK : note_missing_labels(s, is_archive, err);
}

/* `is_named` says that the file itself is named for the split that `spec` asks for. */
static mt_status load_file(const mt_array_names *names, const mt_set_spec *spec, const char *path,
                           bool is_named, mt_file_arrays *out, mt_error *err)
{
    search s = {names,     spec, path, is_named, .affixes = &split_affixes[MT_COUNT(split_affixes) - 1],
                .out = out};
    *out = (mt_file_arrays){.label_hint = NULL};
    mt_status status = load_all(&s, err);
    mt_npz_destroy(s.npz);
    return status;
}

static bool is_passed_over(const mt_array_names *names, const mt_file_list *files, int64_t file)
{
    return files->folder_length > 0 && mt_is_prediction_file(names, mt_file_list_path(files, file));
}

mt_status mt_take_array_files(const mt_array_names *names, const mt_set_spec *spec, mt_array_taker *take,
                              void *owner, mt_error *err)
{
    const mt_file_list *files = spec->files;
    bool has[MT_SPLITS] = {false};
    mt_data_split wanted = MT_SPLIT_AUTO;
    for (int64_t i = 0; i < files->count; i++)
        if (!has[mt_split_of_file(files, i)])
            has[mt_split_of_file(files, i)] = !is_passed_over(names, files, i);
    MT_TRY(mt_choose_split(spec, has, &wanted, err));
    const bool are_named = wanted != MT_SPLIT_AUTO || mt_split_of_folder(files) == spec->split;
    int64_t taken = 0, of_other_splits = 0;
    for (int64_t i = 0; i < files->count; i++) {
        const char *path = mt_file_list_path(files, i);
        mt_file_arrays arrays;
        if (is_passed_over(names, files, i)) {
            mt_log(spec->logger, "%s: %s: holds predictions and no %s, so it is left out", spec->key, path,
                   names->noun);
        } else if (wanted == MT_SPLIT_AUTO || mt_split_of_file(files, i) == wanted) {
            MT_TRY(load_file(names, spec, path, are_named, &arrays, err));
            MT_TRY(take(owner, spec, &arrays, err));
            taken++;
        } else {
            of_other_splits++;
        }
    }
    if (taken == 0)
        return mt_fail(err, MT_BAD_INPUT, "%.*s: has only predictions: give a folder with files of %s",
                       (int)files->folder_length, mt_file_list_path(files, 0), names->noun);
    if (of_other_splits > 0)
        mt_log(spec->logger, "%s: left out %lld files that are not named for this split", spec->key,
               (long long)of_other_splits);
    return MT_OK;
}

mt_status mt_find_arrays(const mt_array_names *names, const mt_set_spec *spec, const mt_arrays *arrays,
                         mt_file_arrays *out, mt_error *err)
{
    search s = {names, spec, "the list of arrays", .out = out, .in_memory = arrays};
    *out = (mt_file_arrays){.label_hint =
                                "an array that is named as labels is for images, or y_train for x_train"};
    return take_members(&s, err);
}

/* A column-major sample is spread over the whole file, so the file's last value stands for it. */
mt_status mt_check_mapped(const mt_array *array, int64_t sample, int64_t stride, mt_error *err)
{
    const int64_t first = array->fortran_order ? mt_dims_count(&array->dims) - 1 : sample * stride;
    const int64_t count = array->fortran_order ? 1 : stride;
    if (mt_prefault((const char *)array->data + first * array->item_bytes,
                    (size_t)(count * array->item_bytes)))
        return MT_OK;
    return mt_fail(
        err, MT_BAD_INPUT,
        "cannot be read: its file was truncated while in use, or its disk fails. Leave the file as "
        "it is during a run");
}
