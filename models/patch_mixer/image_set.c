/* image_set.c - two passes go over the files. The first reads their headers, which settle the size, the
 * channels and the depth that all images get. The second decodes. */
#include "patch_mixer/image_set.h"

#include "base/system.h"
#include "format/image.h"
#include "patch_mixer/image_list.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MOST_KEPT_SIDE = 256,  /* images of one size keep it, up to this */
    DEFAULT_PATCHES = 16,  /* others get a square with at most so many patches on a side, */
    DEFAULT_SIDE = 224,    /* and at most so many pixels */
    ROUND_IMAGES = 64,     /* for each thread, between looks at the clock */
    BYTES_PER_IMAGE = 128, /* in the list and in the tables below */
    READ_BELOW = 64 << 10  /* reading so small a file is faster than mapping it */
};
static const double progress_period = 5; /* seconds */

typedef struct mt_image_set {
    mt_image_list list;
    mt_image_info *infos; /* of each image, from its header */
    const char **faults;  /* why each cannot be read; NULL if it can */
    mt_image_form form;   /* that all get */
    bool skips_bad;
    mt_heap *heap; /* the set's */
} mt_image_set;

/* One pass over some of the images. */
typedef struct pass {
    mt_image_set *set;
    int64_t first;
    char *out;                 /* for the pixels of image `first` and those after it; NULL to read headers */
    pthread_mutex_t lock;      /* for `failure`, and for the set's heap */
    _Atomic int64_t failed_at; /* the first image, so far, that ends the pass */
    mt_error failure;
} pass;

static mt_status load(const char *path, mt_heap *heap, mt_bytes *file, mt_error *err)
{
    int fd = -1;
    int64_t size = 0;
    MT_TRY(mt_file_open(path, &fd, &size, err));
    void *room = size < READ_BELOW ? mt_heap_alloc(heap, (size_t)size, 1, err) : NULL;
    *file = (mt_bytes){size < READ_BELOW ? room : mt_heap_map(heap, fd, (size_t)size, err), (size_t)size};
    mt_status status = file->data ? MT_OK : mt_error_prefix(err, "%s", path);
    if (room)
        status = mt_file_read_at(fd, path, room, file->size, 0, err);
    close(fd);
    return status;
}

static mt_status read_image(const pass *p, int64_t index, mt_heap *heap, mt_error *err)
{
    const mt_image_set *set = p->set;
    const char *path = set->list.images[index].path;
    mt_image_info *info = &set->infos[index];
    mt_bytes file;
    MT_TRY(load(path, heap, &file, err));
    const mt_status status =
        p->out
            ? mt_image_decode(file, &set->form, p->out + (index - p->first) * mt_image_bytes(&set->form), err)
            : mt_image_describe(file, info, err);
    info->decoder_bytes += p->out ? 0 : (int64_t)file.size;
    return status == MT_OK ? MT_OK : mt_error_prefix(err, "%s", path);
}

static bool is_bad_sample(const mt_image_set *set, int64_t index, mt_status status)
{
    return status == MT_BAD_INPUT && !set->infos[index].lacks_library;
}

static void run_task(const void *job, int64_t task, int thread)
{
    pass *p = (pass *)job;
    mt_image_set *set = p->set;
    const int64_t index = p->first + task;
    mt_heap heap = {0};
    mt_error err;
    (void)thread;
    if (index > p->failed_at || set->faults[index])
        return;
    const mt_status status = read_image(p, index, &heap, &err);
    mt_heap_free(&heap);
    if (status == MT_OK)
        return;
    pthread_mutex_lock(&p->lock);
    if (set->skips_bad && is_bad_sample(set, index, status))
        set->faults[index] = mt_heap_format(set->heap, &err, "%s", err.message);
    if (!set->faults[index] && index < p->failed_at) {
        p->failed_at = index;
        p->failure = err;
    }
    pthread_mutex_unlock(&p->lock);
}

static mt_status run_pass(mt_image_set *set, int64_t first, int64_t count, void *out, mt_pool *pool,
                          mt_error *err)
{
    pass p = {set, first, out, PTHREAD_MUTEX_INITIALIZER, INT64_MAX};
    mt_pool_run(pool, run_task, &p, count);
    if (p.failure.status == MT_OK)
        return MT_OK;
    *err = p.failure;
    return is_bad_sample(set, p.failed_at, err->status) && set->list.count > 1
               ? mt_error_prefix(err, "a bad sample, which --skip_bad_samples true would leave out")
               : err->status;
}

mt_status mt_decode_images(const mt_clips *clips, int64_t first, int64_t count, void *out, mt_pool *pool,
                           mt_error *err)
{
    if (clips->images->skips_bad)
        memset(out, 0, (size_t)(count * mt_image_bytes(&clips->images->form)));
    return run_pass(clips->images, first, count, out, pool, err);
}

/* What the headers of the readable images show. */
typedef struct census {
    int64_t count, in_colour, of_16_bits, with_alpha, turned;
    mt_image_form first;
    bool have_one_size;
    int64_t short_sides; /* the sum of each image's shorter side */
    int64_t most_decoder_bytes;
} census;

static census take_census(const mt_image_set *set)
{
    census c = {.have_one_size = true};
    for (int64_t i = 0; i < set->list.count; i++) {
        const mt_image_info *info = &set->infos[i];
        if (set->faults[i])
            continue;
        c.first = c.count++ == 0 ? info->form : c.first;
        c.in_colour += info->form.channels > 1;
        c.of_16_bits += info->form.value_bytes > 1;
        c.with_alpha += info->has_alpha;
        c.turned += info->orientation > 1;
        c.have_one_size &= info->form.height == c.first.height && info->form.width == c.first.width;
        c.short_sides += mt_min(info->form.height, info->form.width);
        c.most_decoder_bytes = mt_max(c.most_decoder_bytes, info->decoder_bytes);
    }
    return c;
}

/* The settings come first, then the training set, and then the images themselves. */
static mt_status choose_form(mt_image_set *set, const census *seen, const mt_set_spec *spec, mt_error *err)
{
    const mt_patch_config *c = spec->model;
    const mt_clips *training = (const mt_clips *)spec->training;
    const int64_t *trained = training ? training->files->form.size : (int64_t[MT_CLIP_AXES]){0};
    const int64_t channels = c->in_channels ? c->in_channels : trained[MT_CHANNEL];
    mt_image_form *form = &set->form;
    if (channels != 0 && channels != 1 && channels != 3)
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s: PNG and JPEG files give 1 or 3 channels, but in_channels is %lld: give arrays instead",
            set->list.origin, (long long)channels);
    *form = (mt_image_form){c->image_height ? c->image_height : trained[MT_HEIGHT],
                            c->image_width ? c->image_width : trained[MT_WIDTH],
                            channels              ? (int)channels
                            : seen->in_colour > 0 ? 3
                                                  : 1,
                            seen->of_16_bits == seen->count ? 2 : 1};
    const int64_t given = mt_max(form->height, form->width);
    const mt_image_form shape = seen->have_one_size ? seen->first : (mt_image_form){1, 1};
    if (given > 0) { /* a side that is not given keeps the images' shape */
        form->height =
            form->height ? form->height : mt_max(given * shape.height / shape.width, c->patch_size);
        form->width = form->width ? form->width : mt_max(given * shape.width / shape.height, c->patch_size);
    } else if (seen->have_one_size && mt_max(shape.height, shape.width) <= MOST_KEPT_SIDE) {
        form->height = shape.height;
        form->width = shape.width;
    } else {
        const int64_t patches = mt_min(seen->short_sides / seen->count, DEFAULT_SIDE) / c->patch_size;
        form->height = form->width = mt_max(mt_min(patches, DEFAULT_PATCHES), 1) * c->patch_size;
        mt_log(spec->logger,
               "%s: the images %s, so all are resized to %lld x %lld; image_height and image_width "
               "choose another size",
               spec->key, seen->have_one_size ? "are large" : "differ in size", (long long)form->height,
               (long long)form->width);
    }
    return MT_OK;
}

static void log_conversions(const mt_image_set *set, const census *seen, const mt_set_spec *spec)
{
    const mt_image_form *form = &set->form;
    int64_t resized = 0;
    for (int64_t i = 0; i < set->list.count; i++)
        resized += !set->faults[i] &&
                   (set->infos[i].form.height != form->height || set->infos[i].form.width != form->width);
    const struct {
        int64_t count;
        const char *what;
    } changes[] = {{resized, "resized"},
                   {seen->turned, "turned upright"},
                   {seen->with_alpha, "laid over white"},
                   {form->channels == 1 ? seen->in_colour : 0, "made grey"},
                   {form->value_bytes == 1 ? seen->of_16_bits : 0, "rounded to 8 bits"}};
    char text[256] = "";
    for (int i = 0; i < MT_COUNT(changes); i++)
        if (changes[i].count > 0)
            snprintf(text + strlen(text), sizeof text - strlen(text), ", %lld %s",
                     (long long)changes[i].count, changes[i].what);
    mt_log(spec->logger, "%s: %s: image files %lld, classes %lld%s", spec->key, set->list.origin,
           (long long)set->list.count, (long long)set->list.class_count, text);
}

static mt_status decode_all(mt_clips *clips, const mt_set_spec *spec, mt_pool *pool, mt_error *err)
{
    const mt_image_set *set = clips->images;
    const int64_t count = set->list.count, bytes = mt_image_bytes(&set->form);
    const int64_t round = ROUND_IMAGES * mt_max(spec->threads, 1);
    const bool may_fit =
        (double)count * (double)bytes < (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    char *pixels = may_fit ? mt_heap_alloc(spec->heap, (size_t)count, (size_t)bytes, err) : NULL;
    if (!pixels)
        return mt_fail(
            err, MT_NO_MEMORY,
            "%s: out of host memory for %.0f MiB of decoded images: train on a file from `trainer pack`",
            set->list.origin, (double)count * (double)bytes / (1 << 20));
    double shown = mt_seconds();
    for (int64_t first = 0; first < count; first += round) {
        MT_TRY(
            mt_decode_images(clips, first, mt_min(round, count - first), pixels + first * bytes, pool, err));
        if (mt_seconds() - shown >= progress_period) {
            shown = mt_seconds();
            mt_log(spec->logger, "%s: decoded %lld/%lld images", spec->key,
                   (long long)mt_min(first + round, count), (long long)count);
        }
    }
    clips->files->arrays.of[MT_PIXELS].data = pixels;
    return MT_OK;
}

/* The arrays have the types of an IDX file where they can, so that the same images have the same checksum. */
static mt_status describe_arrays(const mt_image_set *set, mt_clip_file *file, mt_heap *heap, mt_error *err)
{
    const mt_image_list *list = &set->list;
    const mt_image_form *form = &set->form;
    const int label_bytes = list->class_count <= UINT8_MAX + 1 ? 1 : (int)sizeof(int32_t);
    char *labels;
    MT_NEW(heap, labels, list->count * label_bytes, err);
    for (int64_t i = 0; i < list->count; i++)
        memcpy(labels + i * label_bytes, &(int64_t){mt_max(list->images[i].label, 0)}, (size_t)label_bytes);
    file->axes = "nhwc";
    file->arrays = (mt_file_arrays){
        {[MT_PIXELS] = {{4, {list->count, form->height, form->width, form->channels}},
                        MT_KIND_UINT,
                        form->value_bytes},
         [MT_LABELS] = {{1, {list->count}}, MT_KIND_UINT, label_bytes, .data = labels}},
        {[MT_PIXELS] = list->origin, [MT_LABELS] = list->class_count > 0 ? list->origin : NULL},
        .label_hint = "a folder for each class, as in FOLDER/cat/1.jpg and FOLDER/dog/2.jpg"};
    return MT_OK;
}

static void name_image(const mt_collection *collection, int64_t index, char room[MT_SAMPLE_NAME_BYTES])
{
    const char *path = ((const mt_clips *)collection)->images->list.images[index].path;
    snprintf(room, MT_SAMPLE_NAME_BYTES, "%s",
             strlen(path) < MT_SAMPLE_NAME_BYTES ? path : mt_path_for_name(path));
}

/* The set puts the image's path before the message. */
static mt_status check_image(const mt_collection *collection, int64_t index, mt_error *err)
{
    const mt_image_set *set = ((const mt_clips *)collection)->images;
    const char *fault = set->faults[index];
    if (!fault)
        return MT_OK;
    const size_t named = strlen(set->list.images[index].path) + strlen(": ");
    return mt_fail(err, MT_BAD_INPUT, "%s", fault + (named < strlen(fault) ? named : 0));
}

static mt_status read_images(mt_clips *clips, const mt_set_spec *spec, mt_pool *pool, mt_error *err)
{
    mt_image_set *set = clips->images;
    mt_clip_file *file = clips->files;
    MT_TRY(run_pass(set, 0, set->list.count, NULL, pool, err));
    const census seen = take_census(set);
    if (seen.count == 0)
        return mt_fail(err, MT_BAD_INPUT, "all %lld images are bad; the first: %s",
                       (long long)set->list.count, set->faults[0]);
    MT_TRY(choose_form(set, &seen, spec, err));
    MT_TRY(describe_arrays(set, file, spec->heap, err));
    file->arrays.loading_bytes = mt_max(spec->threads, 1) *
                                 (seen.most_decoder_bytes + mt_resizer_bytes(&set->form, MT_MOST_IMAGE_SIDE));
    log_conversions(set, &seen, spec);
    /* Without labels, a training set is about to be refused. */
    const bool is_usable = set->list.class_count > 0 || !spec->is_for_training;
    if (!spec->only_packs && is_usable)
        MT_TRY(decode_all(clips, spec, pool, err));
    MT_TRY(mt_clips_add_next(clips, spec, err));
    for (int64_t i = 0; file->labels && i < file->count; i++)
        file->labels[i] = set->list.images[i].label;
    return MT_OK;
}

mt_status mt_open_images(const mt_set_spec *spec, mt_clips **out, mt_error *err)
{
    mt_image_set *set;
    mt_pool *pool = NULL;
    MT_NEW(spec->heap, set, 1, err);
    *set = (mt_image_set){.skips_bad = spec->skips_bad, .heap = spec->heap};
    MT_TRY(mt_list_images(spec, &set->list, err));
    MT_NEW(spec->heap, set->infos, set->list.count, err);
    MT_NEW(spec->heap, set->faults, set->list.count, err);
    MT_TRY(mt_clips_start(out, spec, 1, err));
    mt_clips *clips = *out;
    clips->images = set;
    clips->is_of_image_files = true;
    clips->class_names = set->list.class_names;
    clips->class_count = set->list.class_count;
    clips->collection.name = name_image;
    clips->collection.check = check_image;
    clips->collection.host_bytes =
        spec->files->count * BYTES_PER_IMAGE + set->list.class_count * 4 * MT_ALIGNMENT;
    MT_TRY(mt_pool_create(&pool, (int)mt_max(spec->threads, 1), err));
    const mt_status status = read_images(clips, spec, pool, err);
    mt_pool_destroy(pool);
    return status;
}
