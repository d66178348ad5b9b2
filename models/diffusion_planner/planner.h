/* planner.h - the state of the model "diffusion_planner", and the parts that its files share. */
#ifndef MT_DIFFUSION_PLANNER_PLANNER_H
#define MT_DIFFUSION_PLANNER_PLANNER_H

#include "diffusion_planner/agents.h"
#include "model/model.h"
#include "scene/normalizer.h"

typedef struct mt_planner {
    mt_planner_config config; /* first, since the keys fill it by offset */
    mt_normalizer normalizer;
    mt_elements elements;
    mt_agents agents;
    bool is_probed; /* the draws are given, and one graph has both the loss and the sampler */
} mt_planner;

/* What a graph that predicts marks, in order. Paths include the present, and are in metres. */
enum { MT_OUTPUT_PATHS, MT_OUTPUT_TURN_LOGITS, MT_OUTPUT_BORDER };

/* upstream.c: the settings that Diffusion Planner's trainer saves. */
bool mt_planner_claims(const mt_settings *settings);
mt_status mt_planner_adopt(mt_settings *settings, const mt_logger *logger, mt_error *err);
mt_status mt_planner_load_normalizer(mt_planner *m, const mt_declaration *from, mt_heap *heap, mt_error *err);
void mt_planner_annotate(const void *state, json_t *args);

/* graph.c */
void mt_planner_build(const void *state, mt_scope root);

/* metrics.c */
void mt_planner_declare_metrics(mt_scope s, const mt_planner *m);
void mt_planner_measure(const void *state, const mt_sample_outputs *sample, double *numbers);
void mt_planner_finish(const void *state, const mt_sample_outputs *sample, mt_prediction_buffer *buffer);
#define MT_TURN_FIGURE "turn_indicator"

/* files.c */
extern const mt_sample_files mt_planner_files;

#endif
