/* windows.h - a window of a track as a scene without a map, and its prediction back in the file's terms.
 *
 * The agent is the ego: it stands at the origin, and x runs along its latest step that is not zero. Its
 * neighbours are the agent_num nearest in the present frame. A pose is x, y and, in place of a heading,
 * the step that led there. */
#ifndef MT_SCENE_ENCODER_WINDOWS_H
#define MT_SCENE_ENCODER_WINDOWS_H

#include "model/model.h"
#include "scene/motion.h"
#include "scene/normalizer.h"
#include "scene_encoder/tracks.h"

/* The size of the `scratch` that the functions below need. */
size_t mt_window_scratch_bytes(const mt_track_config *config);
/* False for a forecast, whose future is not all known. */
bool mt_window_has_future(const mt_track_config *config, mt_source source);
/* Fills `scene` from the source's window, augmented if the source asks for that. Does not allocate. */
void mt_window_to_scene(const mt_track_config *config, mt_source source, void *scratch, mt_scene *scene);

/* Works out a normaliser from the set's windows. Its means are 0, so that it also holds for mirrored
 * windows. */
mt_status mt_windows_normalizer(mt_normalizer *normalizer, const mt_track_config *config, const mt_set *set,
                                mt_heap *heap, mt_error *err);
/* The root mean square length of a step, as the normaliser has it; 1 if it has none. */
float mt_usual_step(const mt_normalizer *normalizer);

/* Writes the agent's predicted positions in the file's coordinates, from its motion and the head's
 * offsets. */
void mt_window_forecast(const mt_track_config *config, mt_source source, const mt_motion *motion,
                        const float *offsets, mt_prediction_buffer *buffer);
/* Draws a window and its prediction along the file's axes. `scene` and `scratch` are overwritten. */
mt_status mt_window_plot(const mt_track_config *config, float usual_step, mt_source source,
                         const mt_prediction *prediction, void *scratch, mt_scene *scene, mt_svg *svg,
                         mt_error *err);

#endif
