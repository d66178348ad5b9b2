/* actions.c - between the ego's future in metres and the actions that are tokenised. */
#include "token_planner/planner.h"

bool mt_sees_velocity(const mt_scene_config *c)
{
    return c->use_ego_history && c->history_steps >= (mt_sees_oldest_steps(c) ? c->time_len : 2);
}

mt_motion mt_ego_offsets(const mt_scene_config *c, const mt_scene *scene, float *offsets)
{
    mt_motion motion = mt_motion_of(&scene->arrays[MT_EGO_PAST], 0);
    if (!mt_sees_velocity(c))
        motion.step[0] = motion.step[1] = 0;
    for (int64_t t = 0; t < c->future_len; t++) {
        float offset[MT_POSE];
        mt_motion_offset(&motion, mt_scene_point(&scene->arrays[MT_EGO_FUTURE], 0, t), t + 1, offset);
        memcpy(offsets + MT_ACTION_COLS * t, offset, MT_ACTION_COLS * sizeof *offset);
    }
    return motion;
}

void mt_offsets_to_actions(const mt_token_planner *m, const float *offsets, int64_t steps, float *actions)
{
    for (int64_t i = 0; i < MT_ACTION_COLS * steps; i++) {
        const int64_t col = i % MT_ACTION_COLS;
        actions[i] = (float)(2 * (offsets[i] - m->low[col]) / (m->high[col] - m->low[col]) - 1);
    }
}

bool mt_tokens_to_offsets(const mt_token_planner *m, mt_codec *codec, const int32_t *tokens, int64_t count,
                          float *offsets)
{
    mt_token_losses losses = {0};
    mt_error unused;
    const bool is_path = mt_codec_decode(codec, tokens, count, true, offsets, &losses, &unused) == MT_OK;
    for (int64_t i = 0; i < MT_ACTION_COLS * m->config.scene.future_len; i++) {
        const int64_t col = i % MT_ACTION_COLS;
        offsets[i] =
            is_path ? (float)(m->low[col] + (offsets[i] + 1) / 2 * (m->high[col] - m->low[col])) : NAN;
    }
    return is_path && losses.miscounted_chunks + losses.broken_symbols + losses.unknown_ids == 0;
}

double mt_mean_distance(const float *offsets, const float *others, int64_t steps, double *last)
{
    double sum = 0;
    for (int64_t i = 0; i < MT_ACTION_COLS * steps; i += MT_ACTION_COLS) {
        *last = hypotf(offsets[i] - others[i], offsets[i + 1] - others[i + 1]);
        sum += *last;
    }
    return sum / (double)steps;
}

mt_status mt_token_codec_start(const mt_token_planner *m, mt_heap *heap, mt_codec **out, mt_error *err)
{
    const mt_token_config *c = &m->config;
    const mt_framing framing = {
        c->max_action_tokens, &m->start, &m->end, 1, 1, .allow_truncation = c->allow_truncation};
    MT_TRY(mt_codec_start(out, m->tokenizer, c->scene.future_len, MT_ACTION_COLS, &framing, heap, err));
    /* A broken symbol would be a huge coefficient, and one such path would swamp a set's mean. */
    (*out)->stops_at_broken = true;
    return MT_OK;
}
