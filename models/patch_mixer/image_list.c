/* image_list.c - read the layout of a folder of images, ROOT/[SPLIT/]CLASS/[.../]FILE.
 *
 * A folder that only wraps another, as unpacking an archive leaves it, is looked through. A class may itself
 * be called "train", so top folders are taken for splits only if at least half of them are named so, and one
 * of those has folders of its own. */
#include "patch_mixer/image_list.h"

#include "data/splits.h"
#include "format/describe.h"
#include "format/utf8.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_NAMED = 3, IMAGES_PER_HELD_OUT = 10 };

/* Files that are left out for one reason. */
typedef struct omission {
    int64_t count;
    char names[MOST_NAMED * (MT_QUOTE_BYTES + 2) + sizeof ", ..."];
} omission;

static bool is_among(const char *text, const char *const *list)
{
    while (*list && strcasecmp(text, *list) != 0)
        list++;
    return *list != NULL;
}

static bool is_named_readable(const char *path)
{
    return is_among(mt_path_ending(path), (const char *[]){".png", ".jpg", ".jpeg", ".jpe", ".jfif", NULL});
}

/* What Windows, macOS and file servers leave in folders. Hidden names never come this far. */
static bool is_litter(const char *path)
{
    return is_among(mt_path_name(path), (const char *[]){"Thumbs.db", "desktop.ini", NULL}) ||
           strstr(path, "/__MACOSX/") || strstr(path, "/@eaDir/");
}

bool mt_is_named_picture(const char *path)
{
    static const char *const others[] = {".heic", ".heif", ".webp", ".gif", ".bmp", ".tif",
                                         ".tiff", ".avif", ".jxl",  ".ppm", ".pgm", NULL};
    return (is_named_readable(path) || is_among(mt_path_ending(path), others)) && !is_litter(path);
}

static void omit(omission *o, const char *name)
{
    char quote[MT_QUOTE_BYTES];
    const size_t used = strlen(o->names);
    if (o->count++ <= MOST_NAMED)
        snprintf(o->names + used, sizeof o->names - used, "%s%s", used ? ", " : "",
                 o->count > MOST_NAMED ? "..." : mt_quote(quote, name, strlen(name)));
}

static void log_omission(const mt_set_spec *spec, const omission *o, const char *why)
{
    if (o->count > 0)
        mt_log(spec->logger, "%s: left out %lld file%s %s: %s", spec->key, (long long)o->count,
               o->count == 1 ? "" : "s", why, o->names);
}

/* A file's path within the set's folder. */
static const char *inner_path(const mt_file_list *files, int64_t file)
{
    const char *path = mt_file_list_path(files, file) + files->folder_length;
    return path + (files->folder_length > 0 ? strspn(path, "/") : 0);
}

static bool is_other_file(const char *path)
{
    return !is_named_readable(path) && !is_litter(path);
}

/* The set's own list has only files that are named as data, so its folder is searched again. */
static omission other_files(const mt_set_spec *spec)
{
    char folder[MT_PATH_MAX];
    omission others = {0};
    mt_file_list found = {0};
    mt_error none;
    snprintf(folder, sizeof folder, "%.*s", (int)spec->files->folder_length,
             mt_file_list_path(spec->files, 0));
    if (mt_file_list_search(&found, folder, &(mt_file_filter){"", is_other_file}, &spec->runs, NULL, &none) ==
        MT_OK)
        for (int pictures = 1; pictures >= 0; pictures--) /* they are named first, as they matter most */
            for (int64_t i = 0; i < found.count; i++)
                if (mt_is_named_picture(inner_path(&found, i)) == pictures)
                    omit(&others, inner_path(&found, i));
    mt_file_list_free(&found);
    return others;
}

/* Until the classes are settled, each image's `folder` is the rest of its path below those looked into. */
static mt_status take_readable(const mt_file_list *files, mt_heap *heap, mt_image_list *list, mt_error *err)
{
    MT_NEW(heap, list->images, files->count, err);
    for (int64_t i = 0; i < files->count; i++)
        if (files->folder_length == 0 || is_named_readable(mt_file_list_path(files, i)))
            list->images[list->count++] =
                (mt_listed_image){mt_file_list_path(files, i), inner_path(files, i), -1};
    return MT_OK;
}

static size_t name_length(const char *folder)
{
    return strcspn(folder, "/");
}

/* Returns what follows a path's first folder, or NULL if it has none. */
static const char *below(const char *path)
{
    return strchr(path, '/') ? strchr(path, '/') + 1 : NULL;
}

static bool is_same_folder(const char *a, const char *b)
{
    return strncmp(a, b, name_length(a) + 1) == 0;
}

static mt_data_split split_of(const char *path)
{
    char name[MT_PATH_MAX];
    snprintf(name, sizeof name, "%.*s", (int)name_length(path), path);
    return below(path) ? mt_split_named(name) : MT_SPLIT_AUTO;
}

/* Looks through folders that hold all the images, and those in folders of their own. Returns the split that
 * the last of them is named for, or else `split`. */
static mt_data_split unwrap(mt_image_list *list, mt_data_split split)
{
    while (list->count > 0) {
        const char *first = list->images->folder;
        for (const mt_listed_image *image = list->images; image < list->images + list->count; image++)
            if (!below(image->folder) || !below(below(image->folder)) ||
                !is_same_folder(first, image->folder))
                return split;
        split = split_of(first) ? split_of(first) : split;
        for (int64_t i = 0; i < list->count; i++)
            list->images[i].folder = below(list->images[i].folder);
    }
    return split;
}

/* Whether the top folders are splits, and which. The images are still sorted by path. */
static bool find_splits(const mt_image_list *list, bool has[MT_SPLITS])
{
    int64_t named = 0, unnamed = 0;
    bool has_classes = false;
    mt_data_split split = MT_SPLIT_AUTO;
    for (int64_t i = 0; i < list->count; i++) {
        const char *path = list->images[i].folder;
        if (!below(path))
            continue;
        if (i == 0 || !is_same_folder(path, list->images[i - 1].folder)) {
            has[split = split_of(path)] = true;
            ++*(split == MT_SPLIT_AUTO ? &unnamed : &named);
        }
        has_classes |= split != MT_SPLIT_AUTO && below(below(path));
    }
    return has_classes && named >= unnamed;
}

double mt_usual_image_share(int64_t images)
{
    return images >= IMAGES_PER_HELD_OUT ? 1.0 / IMAGES_PER_HELD_OUT : 0;
}

mt_usual_validation mt_usual_image_validation(const mt_file_list *files)
{
    mt_heap heap = {0};
    mt_image_list list = {0};
    mt_error ignored;
    bool has[MT_SPLITS] = {false};
    int64_t labelled[MT_SPLITS] = {0};
    if (take_readable(files, &heap, &list, &ignored) != MT_OK)
        return (mt_usual_validation){false};
    unwrap(&list, MT_SPLIT_AUTO);
    const bool has_splits = files->folder_length > 0 && find_splits(&list, has) && has[MT_SPLIT_TRAIN];
    for (const mt_listed_image *image = list.images; has_splits && image < list.images + list.count; image++)
        labelled[split_of(image->folder)] += below(image->folder) && below(below(image->folder));
    mt_heap_free(&heap);
    return (mt_usual_validation){labelled[has[MT_SPLIT_VALID] ? MT_SPLIT_VALID : MT_SPLIT_TEST] > 0,
                                 mt_usual_image_share(has_splits ? labelled[MT_SPLIT_TRAIN] : list.count)};
}

/* Keeps the images of the split that `spec` asks for, and gives the split that they are named for. */
static mt_status keep_split(const mt_set_spec *spec, mt_image_list *list, mt_data_split *split, mt_error *err)
{
    bool has[MT_SPLITS] = {false};
    omission unnamed = {0};
    *split = unwrap(list, mt_split_of_folder(spec->files));
    if (!find_splits(list, has))
        return MT_OK;
    MT_TRY(mt_choose_split(spec, has, split, err));
    if (*split == MT_SPLIT_AUTO) /* the folder lacks training images, or has no others */
        *split = has[MT_SPLIT_TRAIN] ? MT_SPLIT_TRAIN : has[MT_SPLIT_VALID] ? MT_SPLIT_VALID : MT_SPLIT_TEST;
    const mt_listed_image *end = list->images + list->count;
    list->count = 0;
    for (const mt_listed_image *image = list->images; image < end; image++) {
        if (split_of(image->folder) == *split)
            list->images[list->count++] = (mt_listed_image){image->path, below(image->folder), -1};
        else if (split_of(image->folder) == MT_SPLIT_AUTO)
            omit(&unnamed, image->folder);
    }
    log_omission(spec, &unnamed, "outside the folders of the splits");
    unwrap(list, *split);
    return MT_OK;
}

/* Beside folders of classes, an image without one serves only for predictions. */
static void classify_by_top_folder(const mt_set_spec *spec, mt_image_list *list)
{
    const mt_listed_image *end = list->images + list->count;
    omission strays = {0};
    bool has_classes = false;
    for (const mt_listed_image *image = list->images; image < end; image++)
        has_classes |= below(image->folder) != NULL;
    list->count = 0;
    for (const mt_listed_image *image = list->images; image < end; image++) {
        if (below(image->folder) || !has_classes || spec->only_predicts)
            list->images[list->count++] =
                (mt_listed_image){image->path, below(image->folder) ? image->folder : NULL, -1};
        else
            omit(&strays, image->folder);
    }
    log_omission(spec, &strays, "outside the folders of the classes");
}

/* A list has no top folder. One file alone has no class. */
static void classify_by_own_folder(mt_image_list *list)
{
    for (mt_listed_image *image = list->images; image < list->images + list->count; image++) {
        while (below(image->folder) && below(below(image->folder)))
            image->folder = below(image->folder);
        if (list->count == 1 || !below(image->folder) || name_length(image->folder) == 0)
            image->folder = NULL;
    }
}

/* Names sort by their bytes, as in torchvision. If all are whole numbers, the shorter comes first. */
static int by_class(const void *first, const void *second, void *are_numbers)
{
    const char *a = (*(mt_listed_image *const *)first)->folder,
               *b = (*(mt_listed_image *const *)second)->folder;
    const int64_t lengths[] = {(int64_t)name_length(a), (int64_t)name_length(b)};
    const int order = memcmp(a, b, (size_t)mt_min(lengths[0], lengths[1]));
    return order == 0 || (*(bool *)are_numbers && lengths[0] != lengths[1]) ? (int)(lengths[0] - lengths[1])
                                                                            : order;
}

/* A checkpoint holds names as JSON, so bytes that are not UTF-8 are escaped. */
static mt_status add_class(mt_image_list *list, const char *folder, mt_heap *heap, mt_error *err)
{
    char *name;
    MT_NEW(heap, name, name_length(folder) * MT_UTF8_BYTES + MT_ESCAPED_BYTES, err);
    list->class_names[list->class_count++] = name;
    while (*folder != '/')
        name += mt_escape_next(&folder, 0, name);
    return MT_OK;
}

static mt_status number_classes(mt_image_list *list, mt_heap *heap, mt_error *err)
{
    mt_listed_image **sorted;
    int64_t count = 0;
    bool are_numbers = true;
    MT_NEW(heap, sorted, list->count, err);
    for (mt_listed_image *image = list->images; image < list->images + list->count; image++) {
        if (!image->folder)
            continue;
        sorted[count++] = image;
        are_numbers &= strspn(image->folder, "0123456789") == name_length(image->folder);
    }
    if (count > 0)
        MT_NEW(heap, list->class_names, count, err);
    qsort_r(sorted, (size_t)count, sizeof(mt_listed_image *), by_class, &are_numbers);
    for (int64_t i = 0; i < count; i++) {
        if (i == 0 || !is_same_folder(sorted[i]->folder, sorted[i - 1]->folder))
            MT_TRY(add_class(list, sorted[i]->folder, heap, err));
        sorted[i]->label = (int32_t)(list->class_count - 1);
    }
    return MT_OK;
}

/* Files that are numbered across the classes, in the order of the array that they came from, get that order.
 */
static int by_name(const void *first, const void *second)
{
    const char *a = ((const mt_listed_image *)first)->path, *b = ((const mt_listed_image *)second)->path;
    const int order = strverscmp(mt_path_name(a), mt_path_name(b));
    return order != 0 ? order : strcmp(a, b);
}

mt_status mt_list_images(const mt_set_spec *spec, mt_image_list *list, mt_error *err)
{
    const mt_file_list *files = spec->files;
    const char *first = mt_file_list_path(files, 0);
    mt_data_split split = MT_SPLIT_AUTO;
    *list = (mt_image_list){0};
    MT_TRY(take_readable(files, spec->heap, list, err));
    if (files->folder_length > 0) {
        const omission others = other_files(spec);
        if (list->count == 0)
            return mt_fail(err, MT_BAD_INPUT,
                           "%.*s: has no PNG or JPEG file, but %lld others (%s): convert them",
                           (int)files->folder_length, first, (long long)others.count, others.names);
        log_omission(spec, &others, "not named as PNG or JPEG");
        MT_TRY(keep_split(spec, list, &split, err));
        list->origin =
            mt_heap_format(spec->heap, err, "%.*s", (int)(list->images->folder - list->images->path - 1),
                           list->images->path);
        classify_by_top_folder(spec, list);
        qsort(list->images, (size_t)list->count, sizeof *list->images, by_name);
    } else {
        list->origin = mt_heap_format(spec->heap, err, "%s%s", first, list->count > 1 ? " and the rest" : "");
        classify_by_own_folder(list);
    }
    if (!list->origin)
        return MT_NO_MEMORY;
    if (spec->needs_named_split && split != spec->split)
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s: is not named for the %s split: give that split's folder as --valid_set_list, and leave "
            "split out",
            list->origin, mt_split_name(spec->split));
    return number_classes(list, spec->heap, err);
}
