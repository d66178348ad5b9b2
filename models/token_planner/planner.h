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

/* A space of tokens in order, with its inputs. */
typedef struct mt_sequence {
    int axis, ranges;
    int ids, positions;
} mt_sequence;

typedef struct mt_token_planner {
    mt_token_config config; /* first, since the keys fill it by offset */
    mt_normalizer normalizer;
    mt_elements elements;

    mt_tokenizer *tokenizer;
    double low[MT_ACTION_COLS], high[MT_ACTION_COLS];
    int32_t start, end;
    /* For the thread that judges predictions. */
    mt_codec *codec;
    float *actions;

    mt_sequence known; /* the true tokens, from the start to before the last */
    int next_ids, weights;
    mt_sequence guessed; /* a place for each that decoding may write; only the first has an id */
    int earlier;         /* per place: the one before it */
    int motion, offsets; /* per scene, for the host: an mt_motion, and the true offsets from it in metres */
    /* Tallies. */
    int token_count, quantization_ade, clamped, truncated;
    mt_baseline baseline;
} mt_token_planner;

/* actions.c. Offsets may not start from a step that the settings hide from the encoder. */
bool mt_sees_velocity(const mt_scene_config *config);
/* Before the scene is prepared. Returns the motion that the offsets are from. */
mt_motion mt_ego_offsets(const mt_scene_config *config, const mt_scene *scene, float *offsets);
void mt_offsets_to_actions(const mt_token_planner *m, const float *offsets, int64_t steps, float *actions);
/* Relaxed, and into metres. False if the tokens are not those of one whole future. */
bool mt_tokens_to_offsets(const mt_token_planner *m, mt_codec *codec, const int32_t *tokens, int64_t count,
                          float *offsets);
/* The mean distance between two paths of offsets, and in *last the final one. */
double mt_mean_distance(const float *offsets, const float *others, int64_t steps, double *last);
mt_status mt_token_codec_start(const mt_token_planner *m, mt_heap *heap, mt_codec **out, mt_error *err);

/* vocabulary.c. The tokenizer and the percentiles: a checkpoint's, or else from the settings and the data. */
mt_status mt_token_planner_adopt_vocabulary(mt_token_planner *m, const mt_declaration *from, mt_heap *heap,
                                            mt_error *err);
json_t *mt_token_planner_normalization(const void *state);

/* graph.c */
void mt_token_planner_build(const void *state, mt_scope root);

#endif
