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

/* The prefix and suffix that name a split's arrays in a .npz, as Keras and MedMNIST write them. */
static const char *const training_splits[][2] = {{"train_", ""}, {"", "_train"}, {"", ""}, {NULL}};
static const char *const other_splits[][2] = {{"valid_", ""}, {"", "_valid"}, {"val_", ""}, {"", "_val"},
                                              {"test_", ""},  {"", "_test"},  {"", ""},     {NULL}};

static bool names_clips(const char *word)
{
    return strcmp(word, "clips") == 0 || strcmp(word, "videos") == 0;
}

static const char *member_for(const mt_npz *npz, const char *const split[2], mt_clip_array_id id,
                              char name[NAME_BYTES])
{
    for (const char *const *word = words[id]; *word; word++) {
        snprintf(name, NAME_BYTES, "%s%s%s", split[0], *word, split[1]);
        if (mt_npz_has(npz, name))
            return *word;
    }
    return NULL;
}

static mt_status keep_member(mt_heap *heap, mt_npz *npz, const char *path, const char *name, mt_array *array,
                             const char **origin, mt_error *err)
{
    char *copy = NULL;
    MT_TRY(mt_npz_load(npz, name, array, err));
    MT_NEW(heap, copy, mt_array_bytes(array), err);
    array->data = memcpy(copy, array->data, (size_t)mt_array_bytes(array));
    *origin = mt_heap_format(heap, err, "%s: %s", path, name);
    return *origin ? MT_OK : MT_NO_MEMORY;
}

static mt_status read_archive(mt_heap *heap, mt_npz *npz, const char *path, bool is_for_training,
                              mt_clip_arrays *out, mt_error *err)
{
    char name[NAME_BYTES];
    const char *const(*split)[2] = is_for_training ? training_splits : other_splits;
    while ((*split)[0] && !member_for(npz, *split, MT_PIXELS, name))
        split++;
    if (!(*split)[0]) {
        char names[MT_NPZ_NAMES_BYTES];
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s: has no array of pixels for %s; it has %s. Save it as np.savez(FILE, images=..., labels=...)",
            path, is_for_training ? "training" : "validation", mt_npz_names(npz, names));
    }
    out->is_named_clips = names_clips(member_for(npz, *split, MT_PIXELS, name));
    out->label_hint = mt_heap_format(heap, err, "an array %slabels%s", (*split)[0], (*split)[1]);
    for (mt_clip_array_id id = 0; id < MT_CLIP_ARRAYS; id++)
        if (member_for(npz, *split, id, name))
            MT_TRY(keep_member(heap, npz, path, name, &out->of[id], &out->origin[id], err));
    return out->label_hint ? MT_OK : MT_NO_MEMORY;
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

bool mt_is_clip_file(const char *path)
{
    const char *name = mt_path_name(path);
    const char *word = NULL;
    if (fnmatch("*idx[345]*.gz", name, 0) == 0) {
        char unpacked[MT_PATH_MAX];
        snprintf(unpacked, sizeof unpacked, "%.*s", (int)(strlen(path) - strlen(".gz")), path);
        return !mt_file_exists(unpacked);
    }
    if (fnmatch("*.npz", name, FNM_CASEFOLD) == 0 || fnmatch("*idx[345]*", name, 0) == 0)
        return true;
    for (mt_clip_array_id id = MT_LABELS; id < MT_CLIP_ARRAYS; id++)
        if (find_word(name, words[id], &word))
            return false;
    return fnmatch("*.npy", name, FNM_CASEFOLD) == 0;
}

mt_split_name mt_split_named(const char *path)
{
    static const char *const names[][4] = {[MT_NAMED_TRAIN] = {"train", "training"},
                                           [MT_NAMED_VALID] = {"valid", "val", "validation"},
                                           [MT_NAMED_TEST] = {"test", "testing", "t10k"}};
    const char *word = NULL;
    mt_split_name split = MT_NAMED_TRAIN;
    while (split < MT_NAMED_NOTHING && !find_word(path, names[split], &word))
        split++;
    return split;
}

static mt_status read_head(const char *path, char head[MT_HEAD_BYTES], size_t *size, mt_error *err)
{
    int fd = -1;
    int64_t bytes = 0;
    MT_TRY(mt_file_open(path, &fd, &bytes, err));
    *size = (size_t)mt_min(bytes, MT_HEAD_BYTES);
    mt_status status = mt_file_read_at(fd, path, head, *size, 0, err);
    close(fd);
    return status;
}

static mt_status load_bare(mt_heap *heap, const char *path, mt_array *array, const char **origin,
                           mt_error *err)
{
    char head[MT_HEAD_BYTES];
    size_t size = 0;
    MT_TRY(read_head(path, head, &size, err));
    *origin = mt_heap_format(heap, err, "%s", path);
    if (!*origin)
        return MT_NO_MEMORY;
    return mt_may_be_idx(head, size) ? mt_idx_load(heap, path, array, err)
                                     : mt_npy_load(heap, path, array, err);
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

/* Tries the path with and without ".gz", since only one of two IDX files may have been decompressed. */
static bool exists_in_some_form(char path[MT_PATH_MAX])
{
    size_t length = strlen(path);
    if (mt_file_exists(path))
        return true;
    if (fnmatch("*.gz", path, 0) == 0)
        path[length - strlen(".gz")] = '\0';
    else
        snprintf(path + length, MT_PATH_MAX - length, ".gz");
    return mt_file_exists(path);
}

static mt_status load_with_companions(mt_heap *heap, const char *path, mt_clip_arrays *out, mt_error *err)
{
    char beside[MT_PATH_MAX];
    const char *own = NULL;
    out->is_named_clips = find_word(mt_path_name(path), words[MT_PIXELS], &own) && names_clips(own);
    MT_TRY(load_bare(heap, path, &out->of[MT_PIXELS], &out->origin[MT_PIXELS], err));
    for (mt_clip_array_id id = MT_LABELS; id < MT_CLIP_ARRAYS; id++) {
        for (int attempt = 0; words[id][attempt / 2] && !out->origin[id]; attempt++) {
            name_beside(path, words[id][attempt / 2], attempt % 2 == 0, beside);
            if (exists_in_some_form(beside))
                MT_TRY(load_bare(heap, beside, &out->of[id], &out->origin[id], err));
        }
    }
    name_beside(path, words[MT_LABELS][0], true, beside);
    out->label_hint = mt_heap_format(heap, err, "the file %s", beside);
    return out->label_hint ? MT_OK : MT_NO_MEMORY;
}

mt_status mt_clip_arrays_load(mt_heap *heap, const char *path, bool is_for_training, mt_clip_arrays *out,
                              mt_error *err)
{
    char head[MT_HEAD_BYTES];
    size_t size = 0;
    *out = (mt_clip_arrays){.label_hint = NULL};
    MT_TRY(read_head(path, head, &size, err));
    if (mt_may_be_idx(head, size) || (size >= 6 && memcmp(head, "\x93NUMPY", 6) == 0))
        return load_with_companions(heap, path, out, err);
    if (size < 2 || memcmp(head, "PK", 2) != 0) {
        const char *other = mt_describe_head(head, size);
        return mt_fail(err, MT_BAD_INPUT, "%s: is no .npz, .npy or IDX file%s%s", path,
                       other ? ": it is " : "; save the pixels and labels with np.savez", other ? other : "");
    }
    mt_npz *npz = NULL;
    mt_status status = mt_npz_create_for(&npz, path, err);
    if (status == MT_OK)
        status = read_archive(heap, npz, path, is_for_training, out, err);
    mt_npz_destroy(npz);
    return status;
}
