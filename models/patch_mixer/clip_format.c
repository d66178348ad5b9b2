/* clip_format.c - tell whether a set's files are arrays, images or packed sets, and open them as that.
 *
 * A folder with arrays is a set of arrays, whatever pictures lie beside them. */
#include "format/image.h"
#include "format/packed.h"
#include "patch_mixer/clip_pack.h"
#include "patch_mixer/image_list.h"
#include "patch_mixer/image_set.h"

#include <unistd.h>

typedef enum file_kind { ARRAYS, IMAGES, PACKS } file_kind;

static bool starts_as_image(const char *path)
{
    char head[8];
    int fd = -1;
    int64_t size = 0;
    mt_error ignored;
    if (mt_file_open(path, &fd, &size, &ignored) != MT_OK)
        return false;
    const bool is_read = mt_file_read_at(fd, path, head, sizeof head, 0, &ignored) == MT_OK;
    close(fd);
    return is_read && mt_is_image((mt_bytes){head, sizeof head});
}

static file_kind kind_of(const mt_file_list *files)
{
    const char *first = mt_file_list_path(files, 0);
    if (files->folder_length == 0 && mt_is_packed(first))
        return PACKS;
    if (files->folder_length == 0)
        return mt_is_named_picture(first) || starts_as_image(first) ? IMAGES : ARRAYS;
    bool has_pictures = false;
    for (int64_t i = 0; i < files->count; i++) {
        const char *path = mt_file_list_path(files, i);
        if (mt_is_named_picture(path))
            has_pictures = true;
        else if (!mt_is_prediction_file(&mt_clip_array_names, path))
            return ARRAYS;
    }
    return has_pictures ? IMAGES : ARRAYS;
}

static mt_status add_file(void *owner, const mt_set_spec *spec, const mt_file_arrays *arrays, mt_error *err)
{
    mt_clips *clips = owner;
    clips->files[clips->file_count].arrays = *arrays;
    return mt_clips_add_next(clips, spec, err);
}

/* `arrays` gets the files that are no pictures. */
static mt_status open_arrays(mt_set_spec spec, mt_file_list *arrays, mt_clips **out, mt_error *err)
{
    const mt_file_list *files = spec.files;
    arrays->folder_length = files->folder_length;
    for (int64_t i = 0; i < files->count; i++)
        if (files->folder_length == 0 || !mt_is_named_picture(mt_file_list_path(files, i)))
            MT_TRY(mt_file_list_add(arrays, mt_file_list_path(files, i), err));
    if (arrays->count < files->count)
        mt_log(spec.logger, "%s: has arrays, such as %s, so its %lld image files are left out", spec.key,
               mt_file_list_path(arrays, 0), (long long)(files->count - arrays->count));
    spec.files = arrays;
    MT_TRY(mt_clips_start(out, &spec, arrays->count, err));
    return mt_take_array_files(&mt_clip_array_names, &spec, add_file, *out, err);
}

static mt_status collect(const mt_set_spec *spec, const mt_collection **out, mt_error *err)
{
    const file_kind kind = kind_of(spec->files);
    mt_file_list arrays = {0};
    mt_clips *clips = NULL;
    const mt_status status = kind == PACKS    ? mt_open_clip_packs(spec, &clips, err)
                             : kind == IMAGES ? mt_open_images(spec, &clips, err)
                                              : open_arrays(*spec, &arrays, &clips, err);
    mt_file_list_free(&arrays);
    MT_TRY(status);
    if (!spec->only_packs) /* a pack holds the pixels as they are stored */
        mt_clips_apply_range(clips, spec);
    *out = &clips->collection;
    return MT_OK;
}

static mt_usual_validation usual_validation(const mt_file_list *files)
{
    const file_kind kind = kind_of(files);
    if (kind == ARRAYS)
        return (mt_usual_validation){false};
    return kind == PACKS ? mt_usual_pack_validation(files) : mt_usual_image_validation(files);
}

static bool accepts(const char *path)
{
    return mt_is_named_picture(path) || mt_is_array_file(&mt_clip_array_names, path);
}

const mt_data_format mt_clip_format = {{"PNG, JPEG, .npz, .npy or IDX", accepts},
                                       collect,
                                       .has_splits = true,
                                       .arrays = {.collect = mt_collect_clip_arrays, mt_clip_reserved_bytes},
                                       .usual_validation = usual_validation,
                                       .pack = mt_write_clip_pack};
