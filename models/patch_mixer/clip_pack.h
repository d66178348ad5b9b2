/* clip_pack.h - images and clips in a packed set. docs/image-files.md gives the records' layout.
 *
 * The samples of one file have records of one size, so the mapped pack serves as that file's array of pixels.
 * All that start-up needs lies in a few records at the end, and no sample is read before it is used. */
#ifndef MT_PATCH_MIXER_CLIP_PACK_H
#define MT_PATCH_MIXER_CLIP_PACK_H

#include "patch_mixer/clips.h"

#define MT_CLIP_RECORD_KIND "clip"

enum { MT_CLIP_RECORD_VERSION = 1 };
/* Each part has a record for each array but the pixels. */
enum { MT_RECORDS_PER_PART = MT_CLIP_ARRAYS - MT_LABELS };

/* The format's `pack`. */
mt_status mt_write_clip_pack(const mt_collection *collection, const char *path, int threads,
                             const mt_logger *logger, int64_t *bytes, mt_error *err);
/* Makes one set of spec->files, which are packed sets. */
mt_status mt_open_clip_packs(const mt_set_spec *spec, mt_clips **out, mt_error *err);
/* The format's usual_validation for packed sets: that of the files which they were made from. */
mt_usual_validation mt_usual_pack_validation(const mt_file_list *files);

#endif
