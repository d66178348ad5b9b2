/* augment.h - flip, padded crop, mixup and label smoothing.
 *
 * All that is drawn for a sample follows from its source's `draws`, and so from the seed and its position in
 * the run. That includes its partner for mixup, which comes from the whole training set and not from the
 * batch. So threads, micro-batches, ranks and resuming change nothing. Nothing here allocates. */
#ifndef MT_PATCH_MIXER_AUGMENT_H
#define MT_PATCH_MIXER_AUGMENT_H

#include "patch_mixer/view.h"

/* Mirrors and shifts an open view, as flip_prob and crop_padding say. */
void mt_flip_and_crop(mt_clip_view *view, mt_random *random);
/* Opens `partner` on a random training sample, with a flip and a crop of its own, and gives its share of the
 * blend, which is at most a half. The share is 0 without mixup, and if the partner is a bad sample. */
mt_status mt_draw_partner(mt_clip_view *partner, mt_random *random, float *share, mt_error *err);
/* Blends the partner's patch into `values`, which hold patch `patch` of `own`. `room` holds one patch.
 * Returns false, and changes nothing, if the partner's has a value that is not finite. */
bool mt_blend_patch(const mt_clip_view *own, const mt_clip_view *partner, float share, int64_t patch,
                    float *values, float *room);
/* Fills a sample's input `target_shifts`. `other` is the partner's label, which counts if `share` is above 0.
 */
void mt_write_target_shifts(const mt_patch_config *config, int32_t label, int32_t other, float share,
                            float *shifts);

#endif
