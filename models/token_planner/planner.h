/* planner.h - the state of the model "token_planner", and the parts that share it.
 *
 * An action is the ego's offset in x and y from constant velocity, mapped so that each column's 1st and 99th
 * percentiles are -1 and 1. The classes are the tokenizer's ids, then a start and an end. */
#ifndef MT_TOKEN_PLANNER_PLANNER_H
#define MT_TOKEN_PLANNER_PLANNER_H

#include "model/model.h"
#include "scene/elements.h"
#include "scene/motion.h"
#include "scene/normalizer.h"
#include "tokenizer/codec.h"

enum { MT_ACTION_COLS = 2, MT_MOST_TOKEN_BLOCKS = 32, MT_MOST_ACTION_TOKENS = 256 };

/* Each field is a key, which its help in model.c explains. */
typedef struct mt_token_config {
    mt_scene_config scene;
    int64_t decoder_depth;
    double decoder_drop_path_rate;
    const char *tokenizer_path;
    double tokenizer_scale;
    int64_t tokenizer_vocab_size, tokenizer_fit_samples;
    int64_t max_action_tokens;
    bool allow_truncation;
} mt_token_config;

typedef struct mt_token_planner {
    mt_token_config config; /* first, since the keys fill it by offset */
    mt_normalizer normalizer;
    mt_elements elements;

    mt_tokenizer *tokenizer;
    double low[MT_ACTION_COLS], high[MT_ACTION_COLS]; /* each column's 1st and 99th percentile, in metres */
    int32_t start, end;                               /* the classes of the start and end tokens */
    /* Working memory for decoding predictions, which only the caller's thread uses. */
    mt_codec *codec;
    float *actions;

    /* The ragged axis of the true tokens, without the last, and the input of each sample's range on it. */
    int tokens, token_ranges;
    /* Inputs per true token: its id, its position, its target, and its weight in the loss. */
    int ids, positions, next_ids, weights;
    int zeros; /* an input per scene: the label 0, with which decoding gives all scenes one embedding */
    /* Inputs per scene that only the host reads: an mt_motion, and the true offsets from it in metres. */
    int motion, offsets;
    /* Counters: target tokens, the ADE that quantisation alone causes, clamped coefficients, truncated
     * futures, and the baseline's errors. */
    int token_count, quantization_ade, clamped, truncated;
    mt_baseline baseline;
} mt_token_planner;

/* The next six are in actions.c.
 * Whether the encoder sees the ego's last step. If it does not, offsets are from standing still. */
bool mt_sees_velocity(const mt_scene_config *config);
/* Writes the ego's future as offsets, and returns the motion that they are from. Call it before
 * mt_scene_prepare. */
mt_motion mt_ego_offsets(const mt_scene_config *config, const mt_scene *scene, float *offsets);
/* Scales offsets in metres to actions, by the percentiles. */
void mt_offsets_to_actions(const mt_token_planner *m, const float *offsets, int64_t steps, float *actions);
/* Decodes tokens into offsets in metres, accepting a wrong number of coefficients. Returns false if the
 * tokens are not those of one whole future. */
bool mt_tokens_to_offsets(const mt_token_planner *m, mt_codec *codec, const int32_t *tokens, int64_t count,
                          float *offsets);
/* The mean distance between two paths of offsets, and in *last the final one. */
double mt_mean_distance(const float *offsets, const float *others, int64_t steps, double *last);
/* Makes one thread's codec for futures, in `heap`. */
mt_status mt_token_codec_start(const mt_token_planner *m, mt_heap *heap, mt_codec **out, mt_error *err);

/* In vocabulary.c: sets the tokenizer and the percentiles, from the checkpoint or else from the settings and
 * the data; and gives them as JSON for a checkpoint to store. */
mt_status mt_token_planner_adopt_vocabulary(mt_token_planner *m, const mt_declaration *from, mt_heap *heap,
                                            mt_error *err);
json_t *mt_token_planner_normalization(const void *state);

/* In graph.c: the model's graph.build. */
void mt_token_planner_build(const void *state, mt_scope root);

#endif
