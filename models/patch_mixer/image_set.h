/* image_set.h - decode a set of PNG and JPEG files at start-up, on all cores, into one array of pixels. */
#ifndef MT_PATCH_MIXER_IMAGE_SET_H
#define MT_PATCH_MIXER_IMAGE_SET_H

#include "base/pool.h"
#include "patch_mixer/clips.h"

/* Makes a set of one mt_clip_file from spec->files. With spec->only_packs, it reads only the files' headers,
 * and the pixels have no `data`. */
mt_status mt_open_images(const mt_set_spec *spec, mt_clips **out, mt_error *err);
/* Decodes `count` images from `first` on, one after another into `out`. If the set may skip bad samples, one
 * that fails is left black for the collection's `check` to report. Else the first such is the error. */
mt_status mt_decode_images(const mt_clips *clips, int64_t first, int64_t count, void *out, mt_pool *pool,
                           mt_error *err);

#endif
