/* normalizer.h - means and deviations per array, and the preparation of a scene's inputs. */
#ifndef MT_SCENE_NORMALIZER_H
#define MT_SCENE_NORMALIZER_H

#include "scene/scene.h"

/* Per column; NULL for an array that is left alone. */
typedef struct mt_normalizer {
    bool has_futures; /* set it before loading to need the entries "ego" and "neighbor", which are theirs */
    float *mean[MT_SCENE_ARRAYS], *deviation[MT_SCENE_ARRAYS];
} mt_normalizer;

/* From normalization_file_path, or else from `stored` unless that is NULL, or else the defaults. */
mt_status mt_normalizer_load(mt_normalizer *normalizer, const mt_scene_config *config, const json_t *stored,
                             mt_heap *heap, mt_error *err);
/* Both in the file's form. Messages have no subject. */
mt_status mt_normalizer_from_json(mt_normalizer *normalizer, const mt_scene_config *config,
                                  const json_t *table, mt_heap *heap, mt_error *err);
json_t *mt_normalizer_to_json(const mt_normalizer *normalizer, const mt_scene_config *config);

/* Zeroes what the settings hide from the model, and normalises each other row that is not all zero. The
 * futures stay in metres. */
void mt_scene_prepare(mt_scene *scene, const mt_normalizer *normalizer, const mt_scene_config *config);

#endif
