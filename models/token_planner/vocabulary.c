/* vocabulary.c - the tokenizer and the actions' percentiles. Weights are useless with any others than they
 * were trained with, so a checkpoint stores both in its normalisation. */
#include "scene/reader.h"
#include "token_planner/planner.h"

#include <stdlib.h>

enum { SCENES_WITHOUT_DATA = 256 };

static const char tokenizer_key[] = "action_tokenizer", range_key[] = "action_range";
static const double tail_share = 0.01, least_range = 0.1; /* metres */

typedef struct futures {
    mt_heap heap;
    void *reader;
    float *offsets; /* [count, future_len, 2] */
    int64_t count;
} futures;

/* Reads the ego's offsets from up to tokenizer_fit_samples scenes. A bad scene is passed over, and left for
 * the loader to report. */
static mt_status read_futures(futures *f, const mt_token_planner *m, const mt_set *set, mt_error *err)
{
    const int64_t size = MT_ACTION_COLS * m->config.scene.future_len;
    const int64_t tried = mt_min(set->count, m->config.tokenizer_fit_samples);
    MT_NEW(&f->heap, f->offsets, tried * size, err);
    MT_TRY(mt_scene_reader_open(m, 0, &f->heap, &f->reader, err));
    mt_scene_reader *r = f->reader;
    for (int64_t i = 0; i < tried; i++) {
        mt_source source;
        const int64_t index = mt_shuffled(0, i, set->count);
        if (mt_set_fetch(set, index, &source, err) == MT_OK && mt_scene_reader_load(r, source, err) == MT_OK)
            mt_ego_offsets(&m->config.scene, &r->scene, f->offsets + f->count++ * size);
        else if (mt_set_blame(set, index, err) != MT_BAD_INPUT)
            return err->status;
    }
    return f->count > 0 ? MT_OK
                        : mt_error_prefix(err, "all %lld scenes tried are bad; the last", (long long)tried);
}

static int by_value(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static mt_status find_range(mt_token_planner *m, futures *f, mt_error *err)
{
    const int64_t count = f->count * m->config.scene.future_len;
    const int64_t tail = (int64_t)(tail_share * (double)(count - 1));
    float *sorted = NULL;
    MT_NEW(&f->heap, sorted, count, err);
    for (int col = 0; col < MT_ACTION_COLS; col++) {
        for (int64_t i = 0; i < count; i++)
            sorted[i] = f->offsets[MT_ACTION_COLS * i + col];
        qsort(sorted, (size_t)count, sizeof *sorted, by_value);
        const double lack = fmax(0, least_range - ((double)sorted[count - 1 - tail] - sorted[tail]));
        m->low[col] = sorted[tail] - lack / 2;
        m->high[col] = sorted[count - 1 - tail] + lack / 2;
    }
    return MT_OK;
}

static mt_status from_data(mt_token_planner *m, const mt_declaration *from, futures *f, json_t **tokenizer,
                           mt_error *err)
{
    const mt_token_config *c = &m->config;
    const mt_set made_up = {SCENES_WITHOUT_DATA, &mt_synthetic_set};
    const mt_set *set = from->train_set->count > 0 ? from->train_set : from->valid_set;
    if (c->tokenizer_path && mt_tokenizer_read(c->tokenizer_path, tokenizer, err) != MT_OK)
        return mt_error_prefix(err, "tokenizer_path");
    MT_TRY(read_futures(f, m, set->count > 0 ? set : &made_up, err));
    MT_TRY(find_range(m, f, err));
    if (c->tokenizer_path)
        return MT_OK;
    mt_offsets_to_actions(m, f->offsets, f->count * c->scene.future_len, f->offsets);
    if (mt_tokenizer_learn(f->offsets, f->count, c->scene.future_len, MT_ACTION_COLS, c->tokenizer_scale,
                           c->tokenizer_vocab_size, tokenizer, err) != MT_OK)
        return mt_error_prefix(err, "fitting the tokenizer, with tokenizer_scale %g", c->tokenizer_scale);
    mt_log(from->logger, "fitted a tokenizer of %zu ids to %lld scenes",
           json_object_size(json_object_get(*tokenizer, "vocab")), (long long)f->count);
    return MT_OK;
}

static mt_status from_checkpoint(mt_token_planner *m, const json_t *stored, mt_heap *heap, mt_error *err)
{
    json_t *range = json_object_get(stored, range_key);
    int from_velocity = 0;
    if (json_unpack(range, "{s:b, s:[FF!], s:[FF!]}", "from_velocity", &from_velocity, "low", &m->low[0],
                    &m->low[1], "high", &m->high[0], &m->high[1]) != 0 ||
        m->low[0] >= m->high[0] || m->low[1] >= m->high[1])
        return mt_fail(err, MT_BAD_INPUT,
                       "the checkpoint's %s is unusable; expected a low and a higher high for x and y",
                       range_key);
    if (from_velocity != mt_sees_velocity(&m->config.scene))
        return mt_fail(
            err, MT_BAD_INPUT,
            "the checkpoint's tokens are offsets from %s, and under these settings they would not be: "
            "leave out ego_history, use_ego_history and history_steps",
            from_velocity ? "constant velocity" : "standing still");
    return mt_tokenizer_from_json(&m->tokenizer, json_object_get(stored, tokenizer_key), heap, err) == MT_OK
               ? MT_OK
               : mt_error_prefix(err, "the checkpoint's %s", tokenizer_key);
}

mt_status mt_token_planner_adopt_vocabulary(mt_token_planner *m, const mt_declaration *from, mt_heap *heap,
                                            mt_error *err)
{
    const json_t *stored = from->resumed ? from->resumed : from->normalization;
    if (json_object_get(stored, tokenizer_key)) {
        MT_TRY(from_checkpoint(m, stored, heap, err));
        mt_log(
            from->logger,
            "the tokenizer is the checkpoint's, with %lld ids at scale %g, whatever the tokenizer_* keys say",
            (long long)m->tokenizer->size, m->tokenizer->scale);
        return MT_OK;
    }
    if (from->weights_with_head)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: has no tokenizer, without which its ids mean nothing: use the run's checkpoint, "
                       "or remove token_decoder.* from the file",
                       from->weights_with_head);
    futures f = {.reader = NULL};
    json_t *tokenizer = NULL;
    mt_status status = from_data(m, from, &f, &tokenizer, err);
    if (status == MT_OK && mt_tokenizer_from_json(&m->tokenizer, tokenizer, heap, err) != MT_OK)
        status = mt_error_prefix(err, "tokenizer_path: %s",
                                 m->config.tokenizer_path ? m->config.tokenizer_path : "unset");
    json_decref(tokenizer);
    if (f.reader)
        mt_scene_reader_close(f.reader);
    mt_heap_free(&f.heap);
    return status;
}

json_t *mt_token_planner_normalization(const void *state)
{
    const mt_token_planner *m = state;
    json_t *table = mt_normalizer_to_json(&m->normalizer, &m->config.scene);
    json_object_set_new(table, range_key,
                        json_pack("{s:b, s:[ff], s:[ff]}", "from_velocity",
                                  mt_sees_velocity(&m->config.scene), "low", m->low[0], m->low[1], "high",
                                  m->high[0], m->high[1]));
    json_object_set_new(table, tokenizer_key, mt_tokenizer_to_json(m->tokenizer));
    return table;
}
