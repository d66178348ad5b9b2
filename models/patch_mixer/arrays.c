#include "patch_mixer/arrays.h"

#include "base/numeric.h"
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

/* Names for each array, the usual one first. */
static const char *const words[MT_CLIP_ARRAYS][10] = {
    [MT_PIXELS] = {"images", "clips", "videos", "image", "imgs", "x", "X", "data", "arr_0"},
    [MT_LABELS] = {"labels", "label", "y", "Y", "targets", "target", "arr_1"},
    [MT_LENGTHS] = {"lengths"},
    [MT_VISIBLE_INDICES] = {"visible_indices"},
    [MT_PATCH_POSITIONS] = {"patch_positions"},
};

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
    const mt_set_spec *spec;
    const char *path; /* of the pixels */
    bool is_named;    /* that file is named for the split that is wanted */
    mt_npz *npz;
    const affixes *affixes; /* of the pixels within a .npz; none for a bare array */
    /* The pixels' file has other splits too, so an array beside it must say which it belongs to. */
    bool is_one_of_several;
    mt_clip_arrays *out;
    const mt_arrays *in_memory; /* if not NULL, it takes the place of the file and of `npz` */
} search;

static bool names_clips(const char *word)
{
    return strcmp(word, "clips") == 0 || strcmp(word, "videos") == 0;
}

static const char *member_for(const search *s, const affixes *split, mt_clip_array_id id,
                              char name[NAME_BYTES])
{
    for (const char *const *word = words[id]; *word; word++) {
        snprintf(name, NAME_BYTES, "%s%s%s", split->prefix, *word, split->suffix);
        if (s->in_memory ? mt_arrays_find(s->in_memory, name) != NULL : mt_npz_has(s->npz, name))
            return *word;
    }
    return NULL;
}

/* How many of the ways to name a split give the open archive's pixels. */
static int splits_of_pixels(const search *s)
{
    char name[NAME_BYTES];
    int count = 0;
    for (int i = 0; i < MT_COUNT(split_affixes); i++)
        count += member_for(s, &split_affixes[i], MT_PIXELS, name) != NULL;
    return count;
}

static mt_status load_member(const search *s, const char *path, const char *name, mt_clip_array_id id,
                             mt_error *err)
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
    if (s->spec->is_for_training || s->spec->split == MT_SPLIT_AUTO || splits_of_pixels(s) == 0)
        return mt_fail(err, MT_BAD_INPUT, "%s: has no array of pixels for %s; it has %s. %s", s->path,
                       s->spec->split == MT_SPLIT_TRAIN ? "training" : "validation", names,
                       s->in_memory ? "Name the pixels images, and their classes labels"
                                    : "Save it as np.savez(FILE, images=..., labels=...)");
    const char *split = mt_split_name(s->spec->split);
    return mt_fail(err, MT_BAD_INPUT,
                   "%s: has no %s split, such as an array %s_images; it has %s. Choose a split that it has, "
                   "or leave split out",
                   s->path, split, split, names);
}

static mt_status take_members(search *s, mt_error *err)
{
    char name[NAME_BYTES];
    const affixes *end = split_affixes + MT_COUNT(split_affixes);
    s->affixes = split_affixes;
    while (s->affixes < end &&
           !(is_wanted(s, s->affixes->split) && member_for(s, s->affixes, MT_PIXELS, name)))
        s->affixes++;
    if (s->affixes == end)
        return refuse_archive(s, err);
    s->is_one_of_several = splits_of_pixels(s) > 1;
    s->out->is_named_clips = names_clips(member_for(s, s->affixes, MT_PIXELS, name));
    for (mt_clip_array_id id = 0; id < MT_CLIP_ARRAYS; id++)
        if (member_for(s, s->affixes, id, name))
            MT_TRY(load_member(s, s->path, name, id, err));
    return MT_OK;
}

static bool is_letter(char c)
{
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

/* Finds one of the `known` words in a name, in any case and with no letter on either side. Returns where it
 * starts, or NULL. */
static const char *find_word(const char *name, const char *const *known, const char **word)
{
    for (; *known; known++) {
        *word = *known;
        for (const char *at = name; (at = strcasestr(at, *known)); at++)
            if ((at == name || !is_letter(at[-1])) && !is_letter(at[strlen(*known)]))
                return at;
    }
    return NULL;
}

/* Whether a .npz has an array whose name can only mean pixels. One that cannot be opened is taken to, so that
 * reading it reports the fault. */
static bool has_pixels(const char *path)
{
    char only[MT_NPZ_NAMES_BYTES];
    mt_npz *npz = NULL;
    mt_error ignored;
    bool has = true;
    if (mt_npz_create(&npz, 0, &ignored) == MT_OK && mt_npz_open(npz, path, &ignored) == MT_OK)
        has = splits_of_pixels(&(search){.npz = npz}) > 0 &&
              !(mt_npz_has_only(npz, only) && (strcmp(only, "arr_0") == 0 || strcmp(only, "data") == 0));
    mt_npz_destroy(npz);
    return has;
}

bool mt_is_prediction_file(const char *path)
{
    mt_npz *npz = NULL;
    mt_error ignored;
    const bool is_output = fnmatch("*.npz", path, FNM_CASEFOLD) == 0 &&
                           mt_npz_create(&npz, 0, &ignored) == MT_OK &&
                           mt_npz_open(npz, path, &ignored) == MT_OK && mt_npz_has(npz, "logits") &&
                           splits_of_pixels(&(search){.npz = npz}) == 0;
    mt_npz_destroy(npz);
    return is_output;
}

bool mt_is_clip_file(const char *path)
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
    for (mt_clip_array_id id = MT_LABELS; id < MT_CLIP_ARRAYS; id++)
        if (find_word(name, words[id], &word))
            return is_archive && has_pixels(path);
    return is_archive || fnmatch("*.npy", name, FNM_CASEFOLD) == 0;
}

mt_data_split mt_split_named(const char *path)
{
    static const char *const names[][5] = {[MT_SPLIT_TRAIN] = {"train", "training"},
                                           [MT_SPLIT_VALID] = {"valid", "val", "validation", "dev"},
                                           [MT_SPLIT_TEST] = {"test", "testing", "t10k"}};
    const char *word = NULL;
    for (mt_data_split split = MT_SPLIT_TRAIN; split <= MT_SPLIT_TEST; split++)
        if (find_word(path, names[split], &word))
            return split;
    return MT_SPLIT_AUTO;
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

static mt_status load_bare(const search *s, const char *path, const head *h, mt_clip_array_id id,
                           mt_error *err)
{
    mt_heap *heap = s->spec->heap;
    s->out->origin[id] = mt_heap_format(heap, err, "%s", path);
    if (!s->out->origin[id])
        return MT_NO_MEMORY;
    if (starts_with(h, "\x1f\x8b")) /* a gzip file is read whole, and then unpacked */
        s->out->loading_bytes = mt_max(s->out->loading_bytes, h->file_bytes);
    return mt_may_be_idx(h->bytes, h->size) ? mt_idx_load(heap, path, &s->out->of[id], err)
                                            : mt_npy_load(heap, path, &s->out->of[id], err);
}

/* Gives the path of another array's file beside the pixels' file. If `replaces`, `word` takes the place of
 * the pixels' own word in the name; else it follows the name's stem. */
static void name_beside(const char *path, const char *word, bool replaces, char out[MT_PATH_MAX])
{
    const char *name = mt_path_name(path);
    const char *own = NULL;
    const char *at = replaces ? find_word(name, words[MT_PIXELS], &own) : NULL;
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

/* Takes an array from a file beside the pixels. In a .npz it has its usual name, or is the only one. */
static mt_status load_companion(const search *s, const char *path, mt_clip_array_id id, mt_error *err)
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
    for (mt_clip_array_id id = MT_LABELS; id < MT_CLIP_ARRAYS; id++) {
        for (int attempt = 0; words[id][attempt / 2] && !s->out->origin[id]; attempt++) {
            name_beside(s->path, words[id][attempt / 2], attempt % 2 == 0, beside);
            if (exists_in_some_form(beside))
                MT_TRY(load_companion(s, beside, id, err));
        }
    }
    return MT_OK;
}

static mt_status note_missing_labels(const search *s, bool is_archive, mt_error *err)
{
    char beside[MT_PATH_MAX];
    name_beside(s->path, words[MT_LABELS][0], true, beside);
    MT_TRY(mt_file_list_add(s->spec->companions, beside, err));
    s->out->label_hint = is_archive
                             ? mt_heap_format(s->spec->heap, err, "an array %slabels%s, in it or in %s",
                                              s->affixes->prefix, s->affixes->suffix, beside)
                             : mt_heap_format(s->spec->heap, err, "the file %s", beside);
    return s->out->label_hint ? MT_OK : MT_NO_MEMORY;
}

static mt_status read_bare_pixels(const search *s, const head *h, mt_error *err)
{
    if (!mt_may_be_idx(h->bytes, h->size) && !starts_with(h, "\x93NUMPY")) {
        const char *other = mt_describe_head(h->bytes, h->size);
        return mt_fail(err, MT_BAD_INPUT, "%s: is no .npz, .npy or IDX file%s%s", s->path,
                       other ? ": it is " : "; save the pixels and labels with np.savez", other ? other : "");
    }
    if (!is_wanted(s, MT_SPLIT_AUTO))
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s: is not named for the %s split: give that split's file, or a folder that has it, as "
            "--valid_set_list, or leave split out",
            s->path, mt_split_name(s->spec->split));
    return load_bare(s, s->path, h, MT_PIXELS, err);
}

static mt_status load_all(search *s, mt_error *err)
{
    head h;
    const char *word = NULL;
    MT_TRY(read_head(s->path, &h, err));
    MT_TRY(mt_npz_create(&s->npz, 0, err));
    bool is_archive = starts_with(&h, "PK");
    s->out->is_named_clips = find_word(mt_path_name(s->path), words[MT_PIXELS], &word) && names_clips(word);
    if (is_archive)
        MT_TRY(mt_npz_open(s->npz, s->path, err));
    MT_TRY(is_archive ? take_members(s, err) : read_bare_pixels(s, &h, err));
    /* An archive with its own labels is complete. */
    if (!s->out->origin[MT_LABELS])
        MT_TRY(load_companions(s, err));
    return s->out->origin[MT_LABELS] ? MT_OK : note_missing_labels(s, is_archive, err);
}

mt_status mt_clip_arrays_load(const mt_set_spec *spec, const char *path, bool is_named, mt_clip_arrays *out,
                              mt_error *err)
{
    search s = {spec, path, is_named, .affixes = &split_affixes[MT_COUNT(split_affixes) - 1], .out = out};
    *out = (mt_clip_arrays){.label_hint = NULL};
    mt_status status = load_all(&s, err);
    mt_npz_destroy(s.npz);
    return status;
}

mt_status mt_clip_arrays_find(const mt_set_spec *spec, const mt_arrays *arrays, mt_clip_arrays *out,
                              mt_error *err)
{
    search s = {spec, "the list of arrays", .out = out, .in_memory = arrays};
    *out = (mt_clip_arrays){.label_hint =
                                "an array that is named as labels is for images, or y_train for x_train"};
    return take_members(&s, err);
}
