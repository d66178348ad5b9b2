/* texts.c - the fuzz targets for a run's other texts: tokenizers, prefix rules, logs and lists. */
#include "fuzz/common.h"
#include "fuzz/targets.h"

#include "data/list_file.h"
#include "data/open.h"
#include "format/step_table.h"
#include "model/prefix_rules.h"
#include "scene/reader.h"
#include "tokenizer/vocabulary.h"
#include "train/history.h"

#include <stdlib.h>

/* What was encoded must decode, with the right count. */
static void encode_and_decode(const mt_tokenizer *tokenizer, const uint8_t *bytes, size_t size)
{
    enum { VALUES = 48, WIDTH = 4 * VALUES };
    float actions[VALUES];
    int32_t tokens[WIDTH];
    bool mask[WIDTH];
    mt_codec *codec = NULL;
    mt_token_losses losses = {0};
    mt_error err;
    fuzz_require(mt_codec_create(&codec, tokenizer, 1, VALUES, &(mt_framing){WIDTH}, &err) == MT_OK);
    for (size_t i = 0; i < VALUES; i++)
        actions[i] = (float)(bytes[i % size] % 3) / 10;
    if (fuzz_accepted(mt_codec_encode(codec, actions, 1, (mt_token_rows){tokens, mask}, &losses, &err),
                      &err)) {
        int64_t count = 0;
        for (int i = 0; i < WIDTH; i++)
            count += mask[i];
        fuzz_require(mt_codec_decode(codec, tokens, count, false, actions, &losses, &err) == MT_OK);
    }
    for (size_t i = 0; i < WIDTH; i++)
        tokens[i] = bytes[i % size] % 16;
    fuzz_require(mt_codec_decode(codec, tokens, WIDTH, true, actions, &losses, &err) == MT_OK);
    mt_codec_destroy(codec);
}

/* In the form that a checkpoint keeps. */
bool mt_fuzz_tokenizer(const uint8_t *bytes, size_t size)
{
    json_t *object = NULL;
    mt_tokenizer *tokenizer = NULL;
    mt_error err;
    if (!fuzz_accepted(mt_json_load_with_nul(fuzz_as_file(bytes, size), &object, &err), &err) ||
        !fuzz_accepted(mt_tokenizer_own(&tokenizer, object, &err), &err))
        return false;
    encode_and_decode(tokenizer, bytes, size);
    mt_tokenizer_destroy(tokenizer);
    return true;
}

/* The first line is the key freeze, and the second lr_multipliers. Each rule must decide its own prefix. */
bool mt_fuzz_prefixes(const uint8_t *bytes, size_t size)
{
    char *text = strndup((const char *)bytes, size);
    char *rest = text;
    mt_config config = {.freeze = strsep(&rest, "\n")};
    config.lr_multipliers = strsep(&rest, "\n");
    mt_heap heap = {0};
    mt_prefix_rules rules;
    mt_error err;
    const bool ok = fuzz_accepted(mt_prefix_rules_parse(&config, &heap, &rules, &err), &err);
    for (const mt_prefix_rule *rule = rules.items; ok && rule < rules.items + rules.count; rule++) {
        fuzz_require(*rule->prefix && mt_prefix_rule_for(&rules, rule->prefix) == rule);
        fuzz_require(isfinite(rule->lr_multiplier) &&
                     (rule->lr_multiplier > 0) != (strcmp(rule->key, "freeze") == 0));
    }
    mt_heap_free(&heap);
    free(text);
    return ok;
}

/* The rows before any damage must make a chart. */
bool mt_fuzz_log(const uint8_t *bytes, size_t size)
{
    static const mt_model model = {"fuzz", .metrics = {.headlines = "ade constant_velocity_ade"}};
    mt_heap heap = {0};
    mt_history history;
    mt_new_file file;
    mt_error err;
    fuzz_require(mt_history_open(&history, &model, NULL, &heap, &err) == MT_OK);
    const bool ok = fuzz_accepted(mt_read_step_table(fuzz_as_file(bytes, size), history.columns,
                                                     history.count, mt_history_add_row, &history, &err),
                                  &err);
    fuzz_require(mt_new_file_open(&file, "/dev/null", &err) == MT_OK);
    fuzz_require(mt_new_file_finish(&file, mt_history_draw(&history, &file, &err), &err) == MT_OK);
    mt_heap_free(&heap);
    return ok;
}

/* The items are weighed and drawn from, but none is opened. */
bool mt_fuzz_list(const uint8_t *bytes, size_t size)
{
    static const mt_logger silent;
    mt_list_file list = {0};
    mt_mix mix = {0};
    mt_error err;
    int64_t samples = 0;
    const bool ok = fuzz_accepted(
        mt_list_file_load(&list, fuzz_as_file(bytes, size), &mt_scene_format(NULL)->filter, &silent, &err),
        &err);
    for (int64_t i = 0; ok && i < list.paths.count; i++) {
        const int64_t first = mt_mix_begin(&mix);
        const int64_t count = list.items[i].weight > 0 ? 1 + i % 3 : 0;
        samples += count;
        fuzz_require(mt_mix_add(&mix, count, &err) == MT_OK &&
                     mt_mix_weigh(&mix, first, list.items[i].weight, mt_file_list_path(&list.paths, i),
                                  &err) == MT_OK);
    }
    fuzz_require(samples == 0 || mt_mix_finish(&mix, 1, "list", &silent, &err) == MT_OK);
    for (int64_t draw = 0; samples > 0 && draw < INT64_MAX / 8; draw = 5 * draw + 1) {
        const int64_t index = mt_mix_draw(&mix, draw, draw % 2, 0);
        fuzz_require(index >= 0 && index < samples);
    }
    mt_mix_free(&mix);
    mt_list_file_free(&list);
    return ok;
}
