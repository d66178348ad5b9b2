/* forecast_settings.c - recognise a job that forecasts, and give it defaults of its own. */
#include "data/open.h"
#include "model/config.h"
#include "sequence_mixer/forecast.h"

#include <stdio.h>
#include <strings.h>

/* A series has few independent windows, so it wants a far smaller model than a set of arrays does. */
static const mt_setting model_defaults[] = {
    {"hidden_dim", "8"}, {"mixer_depth", "1"}, {"token_mlp_dim", "32"}, {"head_drop_rate", "0.5"}, {NULL}};
static const mt_setting training_defaults[] = {{"batch_size", "32"},   {"learning_rate", "1e-3"},
                                               {"warm_up_epoch", "1"}, {"early_stopping_patience", "10"},
                                               {"use_amp", "false"},   {NULL}};

/* A folder is not searched for these. Given alone, they are read as text, or get advice on saving as CSV. */
static bool is_other_table(const char *path)
{
    static const char *const endings[] = {".txt",  ".dat", ".tab", ".xlsx",
                                          ".xlsm", ".xls", ".ods", ".parquet"};
    for (int i = 0; i < MT_COUNT(endings); i++)
        if (strcasecmp(mt_path_ending(path), endings[i]) == 0)
            return true;
    return false;
}

/* Whether a folder or a list of files has some of the format's. */
static bool holds(const char *where, const mt_data_format *format)
{
    const mt_set_spec spec = {format, .key = "", .logger = &(mt_logger){0}, .only_lists = true};
    mt_set set;
    mt_error none;
    const bool has_any = mt_set_open(&set, where, &spec, &none) == MT_OK && set.files.count > 0 &&
                         format->filter.accepts(mt_file_list_path(&set.files, 0));
    mt_set_free(&set);
    return has_any;
}

/* Whether the set is a CSV file, or a folder or list that has those and no arrays. */
static bool names_series(const mt_settings *settings, const char *key)
{
    const mt_key table[] = {*mt_key_find(mt_config_keys, key), {NULL}};
    mt_config config = {0};
    mt_heap heap = {0};
    mt_error reported_later;
    mt_settings_bind(settings, table, &config, &heap, &reported_later);
    const char *where = config.train_set_list ? config.train_set_list : config.valid_set_list;
    const bool is_series =
        where && (mt_series_format.filter.accepts(where) || is_other_table(where) ||
                  (holds(where, &mt_series_format) && !holds(where, mt_array_data.format)));
    mt_heap_free(&heap);
    return is_series;
}

static bool is_word(const json_t *value, const char *word)
{
    return json_is_string(value) && strcasecmp(json_string_value(value), word) == 0;
}

static bool forecasts(const mt_settings *settings, const mt_adoption *from)
{
    const json_t *task = mt_settings_value(settings, "task");
    if (task && !is_word(task, "auto"))
        return is_word(task, "forecast");
    return is_word(json_object_get(from->recorded, "task"), "forecast") ||
           mt_settings_source(settings, "future_len") >= MT_BY_FILE ||
           names_series(settings,
                        mt_settings_has(settings, "train_set_list") ? "train_set_list" : "valid_set_list");
}

/* A suggestion would hide the value that a checkpoint records, so that value is suggested instead. */
static mt_status suggest_size(mt_settings *settings, const mt_setting *size, const mt_adoption *from,
                              mt_error *err)
{
    const json_t *recorded = json_object_get(from->recorded, size->key);
    char text[32];
    if (!from->start_path)
        return mt_settings_suggest(settings, size->key, size->value, "defaults", err);
    snprintf(text, sizeof text, "%.17g", json_number_value(recorded));
    return recorded ? mt_settings_suggest(settings, size->key, text, from->start_path, err) : MT_OK;
}

mt_status mt_forecast_adopt(mt_settings *settings, const mt_adoption *from, mt_error *err)
{
    char dropped[16] = "";
    if (!forecasts(settings, from))
        return MT_OK;
    if (is_word(mt_settings_value(settings, "task"), "auto"))
        mt_settings_drop(settings, "task", dropped, sizeof dropped);
    MT_TRY(mt_settings_suggest(settings, "task", "forecast", "defaults", err));
    for (const mt_setting *s = model_defaults; s->key; s++)
        MT_TRY(suggest_size(settings, s, from, err));
    for (const mt_setting *s = training_defaults; s->key; s++)
        MT_TRY(mt_settings_suggest(settings, s->key, s->value, "defaults", err));
    return MT_OK;
}
