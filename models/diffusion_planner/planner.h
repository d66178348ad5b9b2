/* planner.h - the state of the model "diffusion_planner", and the parts that its files share. */
#ifndef MT_DIFFUSION_PLANNER_PLANNER_H
#define MT_DIFFUSION_PLANNER_PLANNER_H

#include "diffusion_planner/pooling.h"
#include "model/model.h"
#include "scene/normalizer.h"

typedef struct mt_planner {
    mt_planner_config config; /* first, since the keys fill it by offset */
    mt_normalizer normalizer;
    mt_elements elements;
    mt_agents agents;
    mt_offsets offsets; /* only with path_coefficients */
    int traffic;        /* only if mt_pools_traffic: the input that pooling.h describes */
    /* `probe --given` supplies the random draws, and one graph has both the loss and the sampler */
    bool is_probed;
} mt_planner;

/* The input that has each agent's true state. */
static inline int mt_state_input(const mt_planner *m)
{
    return m->config.path_coefficients ? m->offsets.state : m->agents.path;
}

/* The outputs of a graph that predicts, in the order in which it marks them. Paths include the present pose,
 * and are in metres. The last output has num_samples paths for each agent, and is absent if that is 0. */
enum { MT_OUTPUT_PATHS, MT_OUTPUT_TURN_LOGITS, MT_OUTPUT_BORDER, MT_OUTPUT_SAMPLED_PATHS };

/* In upstream.c: reading and writing the settings of Diffusion Planner's own trainer. */
bool mt_planner_claims(const mt_settings *settings);
mt_status mt_planner_adopt(mt_settings *settings, const mt_adoption *from, mt_error *err);
mt_status mt_planner_load_normalizer(mt_planner *m, const mt_declaration *from, mt_heap *heap, mt_error *err);
void mt_planner_annotate(const void *state, json_t *args);

/* In graph.c: the model's graph.build. */
void mt_planner_build(const void *state, mt_scope root);

/* In metrics.c: the validation metrics that are worked out on the host, and the prediction. */
void mt_planner_declare_metrics(mt_scope s, const mt_planner *m);
void mt_planner_measure(const void *state, const mt_sample_outputs *sample, double *numbers);
void mt_planner_finish(const void *state, const mt_sample_outputs *sample, mt_prediction_buffer *buffer);
#define MT_TURN_FIGURE "turn_indicator"

/* In files.c: what `predict --save_predictions_dir` writes. */
extern const mt_sample_files mt_planner_files;

#endif
