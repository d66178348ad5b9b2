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

size_t mt_window_scratch_bytes(const mt_track_config *config);
/* Does not allocate. */
void mt_window_to_scene(const mt_track_config *config, mt_source source, void *scratch, mt_scene *scene);

/* Deviations of the poses' columns about 0, so that mirroring leaves them true. */
mt_status mt_windows_normalizer(mt_normalizer *normalizer, const mt_track_config *config, const mt_set *set,
                                mt_heap *heap, mt_error *err);
/* The root mean square of a step, as the normalizer has it; 1 if it has none. */
float mt_usual_step(const mt_normalizer *normalizer);

/* From the ego's motion and its offsets, as the head has them. */
void mt_window_forecast(const mt_track_config *config, mt_source source, const mt_motion *motion,
                        const float *offsets, mt_prediction_buffer *buffer);
/* With the file's axes. `scene` and `scratch` are overwritten. */
mt_status mt_window_plot(const mt_track_config *config, float usual_step, mt_source source,
                         const mt_prediction *prediction, void *scratch, mt_scene *scene, mt_svg *svg,
                         mt_error *err);

#endif
