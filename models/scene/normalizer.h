/* normalizer.h - the means and standard deviations of a scene's arrays, and the step that applies them. */
#ifndef MT_SCENE_NORMALIZER_H
#define MT_SCENE_NORMALIZER_H

#include "model/model.h"
#include "scene/scene.h"

enum { MT_USUAL_MEAN_X = 10, MT_USUAL_DEVIATION = 20 }; /* in Diffusion Planner's default normalisation */

/* For each array, one mean and one deviation per column. Both are NULL for an array that is not
 * normalised. */
typedef struct mt_normalizer {
    /* Set this before loading if the model normalises futures. A file must then have their entries, "ego" and
     * "neighbor". */
    bool has_futures;
    float *mean[MT_SCENE_ARRAYS], *deviation[MT_SCENE_ARRAYS];
} mt_normalizer;

/* Returns a scene's form, with each array named as its entry in a normalisation file is. */
mt_scene mt_normalizer_form(const mt_scene_config *config);
/* Whether a column is one that Diffusion Planner scales: a length, or a rate of change of one. */
bool mt_is_scaled_column(mt_scene_array_id array, int64_t col);

/* Loads normalization_file_path if that is set; else the normalisation of the starting weights, if they have
 * one; else Diffusion Planner's defaults. */
mt_status mt_normalizer_load(mt_normalizer *normalizer, const mt_scene_config *config,
                             const mt_declaration *from, mt_heap *heap, mt_error *err);
/* These two convert from and to the JSON of a normalisation file. An entry that looks like a misspelt array
 * is refused, and any other entry or field that is not used gets a notice. Messages start with `origin`. */
mt_status mt_normalizer_from_json(mt_normalizer *normalizer, const mt_scene_config *config, json_t *table,
                                  const char *origin, const mt_declaration *from, mt_heap *heap,
                                  mt_error *err);
json_t *mt_normalizer_to_json(const mt_normalizer *normalizer, const mt_scene_config *config);

/* Zeroes what the settings hide from the model, and normalises each other row that is not all zero. The
 * futures stay in metres. Of a lane's attributes, only those of its first point may be read afterwards. */
void mt_scene_prepare(mt_scene *scene, const mt_normalizer *normalizer, const mt_scene_config *config);

#endif
