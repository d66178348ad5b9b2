/* upstream.c - take the args.json of Diffusion Planner's trainer as it is, and write one that it can read. */
#include "diffusion_planner/planner.h"

#include <fnmatch.h>
#include <stdio.h>

#define VERSION_KEY "major_version"
enum { MAJOR_VERSION = 5 };

/* Patterns for that trainer's keys which are dropped, since none of them changes what is trained here. */
static const char *const ignored[] = {"exp_name", "notes",         "*wandb*",       "ddp",           "port",
                                      "pin_mem",  "closed_loop_*", "hybrid_loss_*", "guidance_scale"};
/* The same for keys that it gained after 8314659a. Those of frenet augmentation and of shards count only when
 * augment_type or dataset_root asks for them. python/mixtrain/convert/keys.py has these tables too. */
static const char *const later_ignored[] = {"output_root",
                                            "train_overrides_json",
                                            "deterministic",
                                            "compile_model",
                                            "render_media",
                                            "_closed_loop_*",
                                            "enable_*_eval",
                                            "epdms_*",
                                            "replan_consistency_*",
                                            "scenario_*",
                                            "frenet_*",
                                            "dataset_version",
                                            "*_key_set",
                                            "*_shard_filter",
                                            "shard_*",
                                            "shards_in_flight",
                                            "shuffle_buffer*",
                                            "sample_meta_columns"};

/* A key of that trainer for which only one value is supported. */
typedef struct fixed_setting {
    mt_key key;            /* its default is the supported value */
    const char *otherwise; /* why any other value is refused */
} fixed_setting;

/* clang-format off */
static const fixed_setting fixed[] = {
    {{VERSION_KEY, 0, MT_KEY_INT, "5", NULL, 0, 1e9}, "other versions have the same tensors but other maths"},
    {{"diffusion_model_type", 0, MT_KEY_CHOICE, "x_start", .choices = "x_start, flow_matching"}, "flow matching is not supported"},
    {{"use_velocity_representation", 0, MT_KEY_BOOL, "false"}, "the velocity representation is not supported"},
    {{"coeff_neighbor_collision_loss", 0, MT_KEY_REAL, "0", NULL, 0, 1e9}, "the collision loss is not supported"},
    {{"agent_state_dim", 0, MT_KEY_INT, "11", NULL, 0, 1e9}, "neighbours have no other form"},
    {{"static_objects_state_dim", 0, MT_KEY_INT, "10", NULL, 0, 1e9}, "static objects have no other form"},
};
static const fixed_setting later_fixed[] = {
    {{"output_mode", 0, MT_KEY_CHOICE, "trajectory", .choices = "trajectory, control, trajectory_and_control"}, "predicting controls is not supported"},
    {{"dataset_root", 0, MT_KEY_WORDS}, "its shards cannot be read, only scene files and packed sets"},
    {{"scenario_based_open_loop_only", 0, MT_KEY_BOOL, "false"}, "that validation is not supported"},
    {{"use_encoder_padding_mask", 0, MT_KEY_BOOL, "false"}, "pooling over the valid tokens alone is not supported"},
    {{"use_turn_indicator_class_type", 0, MT_KEY_BOOL, "false"}, "the turn indicators have no class of their own"},
    {{"disable_real_time_chunking", 0, MT_KEY_BOOL, "false"}, "one diffusion time for a whole scene is not supported"},
};
static const fixed_setting augment_type =
    {{"augment_type", 0, MT_KEY_CHOICE, "quintic", .choices = "quintic, bridge, frenet"}, "bridge augmentation is not supported, nor is frenet"};
static const mt_key use_data_augment = {"use_data_augment", 0, MT_KEY_BOOL, "true"};
/* clang-format on */

/* Returns a key that shows a file to be the original Diffusion Planner's, of which TIER IV's is a fork; or
 * NULL. */
static const char *key_of_original(const mt_settings *settings)
{
    static const char *const keys[] = {"lane_state_dim", "route_state_dim", "encoder_depth"};
    for (int i = 0; i < MT_COUNT(keys) && mt_settings_source(settings, VERSION_KEY) != MT_BY_FILE; i++)
        if (mt_settings_source(settings, keys[i]) == MT_BY_FILE &&
            (mt_settings_has(settings, "state_normalizer") || mt_settings_has(settings, "agent_state_dim")))
            return keys[i];
    return NULL;
}

bool mt_planner_claims(const mt_settings *settings)
{
    return mt_settings_has(settings, VERSION_KEY) || mt_settings_has(settings, "state_normalizer") ||
           key_of_original(settings);
}

static mt_status differs_from_default(const mt_settings *settings, const mt_key *key, bool *differs,
                                      mt_error *err)
{
    union {
        int64_t whole;
        double real;
        const char *text;
    } field = {0};
    mt_heap heap = {0};
    const mt_key table[] = {*key, {NULL}};
    mt_status status = mt_settings_bind(settings, table, &field, &heap, err);
    json_t *value = status == MT_OK ? mt_key_to_json(key, &field) : NULL;
    json_t *fallback = mt_key_default(key);
    *differs = !json_equal(value, fallback);
    json_decref(fallback);
    json_decref(value);
    mt_heap_free(&heap);
    return status;
}

static mt_status require(const mt_settings *settings, const fixed_setting *setting, mt_error *err)
{
    const char *name = setting->key.name;
    bool differs = false;
    char given[96] = {0};
    MT_TRY(differs_from_default(settings, &setting->key, &differs, err));
    if (!differs)
        return MT_OK;
    json_dumpb(mt_settings_value(settings, name), given, sizeof given - 1,
               JSON_ENCODE_ANY | JSON_REAL_PRECISION(12));
    return mt_fail(err, MT_BAD_INPUT,
                   "%s: %s is %s; expected %s, since %s. Train such a model in Diffusion Planner itself",
                   mt_settings_origin(settings, name), name, given,
                   setting->key.fallback ? setting->key.fallback : "none", setting->otherwise);
}

static mt_status refuse_unsupported(const mt_settings *settings, mt_error *err)
{
    bool augments_not = false;
    /* In an args.json, the overrides have been applied already. */
    if (mt_settings_source(settings, "train_overrides_json") == MT_BY_FLAG)
        return mt_fail(err, MT_BAD_INPUT,
                       "command line: train_overrides_json is not read: give that file as --config, or its "
                       "keys as flags");
    for (int i = 0; i < MT_COUNT(fixed); i++)
        MT_TRY(require(settings, &fixed[i], err));
    for (int i = 0; i < MT_COUNT(later_fixed); i++)
        MT_TRY(require(settings, &later_fixed[i], err));
    MT_TRY(differs_from_default(settings, &use_data_augment, &augments_not, err));
    return augments_not ? MT_OK : require(settings, &augment_type, err);
}

/* An older args.json lacks the keys for the Mixer's widths and for use_amp. The trainer that wrote it had
 * fixed widths, and used fp32. */
static mt_status fill_in_older_file(mt_settings *settings, const mt_logger *logger, mt_error *err)
{
    const char *origin = mt_settings_origin(settings, VERSION_KEY);
    MT_TRY(mt_settings_suggest(settings, "encoder_mixer_hidden_dim", "128", origin, err));
    MT_TRY(mt_settings_suggest(settings, "encoder_mixer_token_dim", "64", origin, err));
    if (!mt_settings_has(settings, "use_amp"))
        mt_log(logger, "%s has no use_amp, so this run uses bf16; --use_amp false gives fp32", origin);
    return MT_OK;
}

static bool is_later_key(const char *key)
{
    bool is_later = false;
    for (int i = 0; i < MT_COUNT(later_ignored); i++)
        is_later |= fnmatch(later_ignored[i], key, 0) == 0;
    for (int i = 0; i < MT_COUNT(later_fixed); i++)
        is_later |= strcmp(later_fixed[i].key.name, key) == 0;
    return is_later;
}

/* Returns a key that shows an args.json to be from after 8314659a, or NULL. */
static const char *key_of_later_file(const mt_settings *settings)
{
    if (!mt_settings_has(settings, VERSION_KEY))
        return NULL;
    for (const char *key = NULL; (key = mt_settings_next(settings, key));)
        if (mt_settings_source(settings, key) == MT_BY_FILE && is_later_key(key))
            return key;
    return NULL;
}

/* Later versions have the same tensors and keys with either form of the ego's history, so the user must say
 * which, unless the starting file records it. The main branch went back to the oldest steps and to padding
 * tokens alike, so one implies the other. */
static mt_status settle_later_encoder(mt_settings *settings, const char *later_key, const mt_adoption *from,
                                      mt_error *err)
{
    static const mt_key history = {"ego_history", 0, MT_KEY_CHOICE, "newest", .choices = "newest, oldest"};
    const char *origin = mt_settings_origin(settings, later_key);
    const char *recorded = json_string_value(json_object_get(from->recorded, history.name));
    const json_t *pads = json_object_get(from->recorded, "use_padding_tokens");
    bool is_oldest = false;
    if (recorded)
        MT_TRY(mt_settings_suggest(settings, history.name, recorded, from->start_path, err));
    if (pads)
        MT_TRY(mt_settings_suggest(settings, "use_padding_tokens", json_is_true(pads) ? "true" : "false",
                                   from->start_path, err));
    if (!mt_settings_has(settings, history.name))
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s: has %s, so it is from a Diffusion Planner later than 8314659a, and does not show "
            "which of the ego's past steps its encoder sees. Give --ego_history oldest if its "
            "model/module/encoder.py keeps ego[:, :6], as the main branch does, or --ego_history newest "
            "if it keeps the last six",
            origin, later_key);
    MT_TRY(differs_from_default(settings, &history, &is_oldest, err));
    if (!is_oldest || mt_settings_has(settings, "use_padding_tokens"))
        return MT_OK;
    mt_log(from->logger,
           "%s: with ego_history oldest, use_padding_tokens is true, as on Diffusion Planner's main branch; "
           "give --use_padding_tokens false if its encoder ends in masked_fill",
           origin);
    return mt_settings_suggest(settings, "use_padding_tokens", "true", origin, err);
}

/* A later file's lr_schedule has two of our names, with other meanings. */
static mt_status translate_schedule(mt_settings *settings, const char *origin, const mt_adoption *from,
                                    mt_error *err)
{
    static const char *const names[][2] = {{"constant", "staged"}, {"cosine", "epoch_cosine"}};
    const char *given = json_string_value(mt_settings_value(settings, "lr_schedule"));
    char dropped[32] = "";
    if (!given || mt_settings_source(settings, "lr_schedule") != MT_BY_FILE)
        return MT_OK;
    for (int i = 0; i < MT_COUNT(names); i++) {
        if (strcmp(given, names[i][0]) != 0)
            continue;
        if (from->job == MT_JOB_TRAIN)
            mt_log(from->logger, "%s: its lr_schedule %s is called %s here", origin, given, names[i][1]);
        mt_settings_drop(settings, "lr_schedule", dropped, sizeof dropped);
        return mt_settings_suggest(settings, "lr_schedule", names[i][1], origin, err);
    }
    return MT_OK;
}

/* Tells of the defaults in which a new run differs from what that trainer would do with the same settings. */
static void log_other_defaults(const mt_settings *settings, bool is_later, const mt_adoption *from)
{
    if (from->start_path || !(from->job & (MT_JOB_TRAIN | MT_JOB_PLAN)))
        return;
    if (!mt_settings_has(settings, "encoder_mixer_hidden_dim") &&
        !mt_settings_has(settings, "encoder_mixer_token_dim"))
        mt_log(
            from->logger,
            "the Mixer has the default 32 channels and 32 tokens, so Diffusion Planner could not load this "
            "model's exported weights; for its sizes, give --encoder_mixer_hidden_dim 128 "
            "--encoder_mixer_token_dim 64 --encoder_mixer_depth 6");
    if (from->job == MT_JOB_TRAIN && !is_later && mt_settings_source(settings, VERSION_KEY) == MT_BY_FILE &&
        !mt_settings_has(settings, "use_augment_fixes"))
        mt_log(from->logger,
               "%s is older than Diffusion Planner's fixes to the augmentation, which a new run gets; "
               "--use_augment_fixes false leaves them out",
               mt_settings_origin(settings, VERSION_KEY));
}

static void drop_and_list(mt_settings *settings, const char *const *patterns, int count,
                          const mt_logger *logger)
{
    char names[sizeof(mt_error)] = "";
    for (int i = 0; i < count; i++)
        mt_settings_drop(settings, patterns[i], names, sizeof names);
    if (*names)
        mt_log(logger, "ignored, as they change nothing here: %s", names);
}

/* Drops the keys that only that trainer has. Those with one supported value have it, and go unlisted. */
static void drop_its_keys(mt_settings *settings, const mt_logger *logger)
{
    char unlisted[1] = "";
    mt_settings_drop(settings, augment_type.key.name, unlisted, sizeof unlisted);
    for (int i = 0; i < MT_COUNT(fixed); i++)
        mt_settings_drop(settings, fixed[i].key.name, unlisted, sizeof unlisted);
    for (int i = 0; i < MT_COUNT(later_fixed); i++)
        mt_settings_drop(settings, later_fixed[i].key.name, unlisted, sizeof unlisted);
    drop_and_list(settings, ignored, MT_COUNT(ignored), logger);
    drop_and_list(settings, later_ignored, MT_COUNT(later_ignored), logger);
}

mt_status mt_planner_adopt(mt_settings *settings, const mt_adoption *from, mt_error *err)
{
    const char *later_key = key_of_later_file(settings);
    const char *original = key_of_original(settings);
    if (original)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: has %s and no " VERSION_KEY
                       ", so it has the layout of the original (nuPlan) Diffusion Planner. "
                       "Only TIER IV's version %d is supported, whose scenes and network differ: train this "
                       "one in the original's code",
                       mt_settings_origin(settings, original), original, MAJOR_VERSION);
    if (mt_settings_has(settings, VERSION_KEY))
        MT_TRY(fill_in_older_file(settings, from->logger, err));
    else if (mt_settings_has(settings, "exp_name") && mt_settings_has(settings, "state_normalizer"))
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: has no " VERSION_KEY
                       "; expected %d, since earlier versions have the same tensors but other "
                       "maths. If it is of that version, give --" VERSION_KEY " %d",
                       mt_settings_origin(settings, "state_normalizer"), MAJOR_VERSION, MAJOR_VERSION);
    MT_TRY(refuse_unsupported(settings, err));
    if (later_key && !from->only_packs) {
        MT_TRY(settle_later_encoder(settings, later_key, from, err));
        MT_TRY(translate_schedule(settings, mt_settings_origin(settings, later_key), from, err));
    }
    log_other_defaults(settings, later_key != NULL, from);
    drop_its_keys(settings, from->logger);
    return MT_OK;
}

/* Returns one agent's [x, y, cos, sin] from state_normalizer, which may wrap it in one more list. */
static json_t *row_of(const json_t *state, const char *field, size_t agent)
{
    json_t *row = json_array_get(json_object_get(state, field), agent);
    return json_is_array(json_array_get(row, 0)) && json_array_size(row) == 1 ? json_array_get(row, 0) : row;
}

static mt_status add_futures(json_t *table, const json_t *state, mt_error *err)
{
    size_t agents = json_array_size(json_object_get(state, "mean"));
    if (agents == 0 || json_array_size(json_object_get(state, "std")) != agents)
        return mt_fail(err, MT_BAD_INPUT,
                       "state_normalizer needs \"mean\" and \"std\", each with a row for every agent");
    for (size_t agent = 2; agent < agents; agent++)
        if (!json_equal(row_of(state, "mean", agent), row_of(state, "mean", 1)) ||
            !json_equal(row_of(state, "std", agent), row_of(state, "std", 1)))
            return mt_fail(
                err, MT_BAD_INPUT,
                "row %zu of state_normalizer differs from row 1; expected all neighbours to share one",
                agent);
    size_t roles = agents == 1 && json_object_get(table, "neighbor") ? 1 : 2;
    for (size_t role = 0; role < roles; role++)
        json_object_set_new(table, role ? "neighbor" : "ego",
                            json_pack("{s:O, s:O}", "mean", row_of(state, "mean", role % agents), "std",
                                      row_of(state, "std", role % agents)));
    return MT_OK;
}

static mt_status load_embedded(mt_normalizer *normalizer, const mt_planner_config *c, const char *origin,
                               const mt_declaration *from, mt_heap *heap, mt_error *err)
{
    if (!c->state_normalizer || !c->observation_normalizer)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: has only one of state_normalizer and observation_normalizer: give both, or "
                       "--normalization_file_path FILE",
                       origin);
    const char *place = mt_heap_format(heap, err, "%s: its normalisers", origin);
    if (!place)
        return MT_NO_MEMORY;
    json_t *table = json_deep_copy(c->observation_normalizer);
    mt_status status = add_futures(table, c->state_normalizer, err) == MT_OK
                           ? mt_normalizer_from_json(normalizer, &c->scene, table, place, from, heap, err)
                           : mt_error_prefix(err, "%s", place);
    json_decref(table);
    return status;
}

/* Returns whether normalization_file_path can be read, and gives other numbers than the model has. */
static bool file_differs(const mt_planner *m, mt_heap *heap)
{
    mt_normalizer other = {.has_futures = true};
    mt_error unreadable;
    if (mt_normalizer_load(&other, &m->config.scene, &(mt_declaration){.logger = &(mt_logger){0}}, heap,
                           &unreadable) != MT_OK)
        return false;
    json_t *used = mt_normalizer_to_json(&m->normalizer, &m->config.scene);
    json_t *unused = mt_normalizer_to_json(&other, &m->config.scene);
    bool differs = !json_equal(used, unused);
    json_decref(unused);
    json_decref(used);
    return differs;
}

/* Returns whether the job continues a run that was trained with the normalisers in the settings. */
static bool resumes_with_embedded(const mt_planner_config *c, const mt_declaration *from, mt_heap *heap)
{
    mt_normalizer embedded = {.has_futures = true};
    const mt_declaration quiet = {.logger = &(mt_logger){0}, .resumed = from->resumed};
    mt_error unusable;
    if (!from->resumed || load_embedded(&embedded, c, "", &quiet, heap, &unusable) != MT_OK)
        return false;
    json_t *table = mt_normalizer_to_json(&embedded, &c->scene);
    bool is_same = json_equal(table, from->resumed);
    json_decref(table);
    return is_same;
}

/* An args.json names the file that its normalisers were once read from. Only a path from elsewhere, such as a
 * flag, asks for other numbers. A run that is under way keeps those that it began with. */
mt_status mt_planner_load_normalizer(mt_planner *m, const mt_declaration *from, mt_heap *heap, mt_error *err)
{
    static const char path_key[] = "normalization_file_path";
    const mt_planner_config *c = &m->config;
    const char *path = c->scene.normalization_file_path;
    const char *origin = mt_settings_origin(from->settings, c->state_normalizer ? "state_normalizer"
                                                                                : "observation_normalizer");
    m->normalizer.has_futures = true;
    if (!c->state_normalizer && !c->observation_normalizer)
        return mt_normalizer_load(&m->normalizer, &c->scene, from, heap, err);
    const bool asks_for_file = path && strcmp(mt_settings_origin(from->settings, path_key), origin) != 0;
    if (asks_for_file && !resumes_with_embedded(c, from, heap)) {
        if (!from->only_packs)
            mt_log(from->logger, "%s replaces the normalisers in %s", path, origin);
        return mt_normalizer_load(&m->normalizer, &c->scene, from, heap, err);
    }
    MT_TRY(load_embedded(&m->normalizer, c, origin, from, heap, err));
    if (asks_for_file)
        mt_log(from->logger,
               "the run in save_dir began with the normalisers in %s and keeps them, so %s is not read; for "
               "a run that reads it, choose a new save_dir",
               origin, path_key);
    else if (path && (!mt_settings_is_recorded(from->settings, path_key) || file_differs(m, heap)))
        mt_log(from->logger, "%s has its own normalisers, so %s is not read; as a flag it would replace them",
               origin, path_key);
    return MT_OK;
}

static json_t *rows_of(json_t *table, const char *field, int64_t agents)
{
    json_t *rows = json_array();
    for (int64_t agent = 0; agent < agents; agent++)
        json_array_append_new(
            rows,
            json_pack("[O]", json_object_get(json_object_get(table, agent ? "neighbor" : "ego"), field)));
    return rows;
}

void mt_planner_annotate(const void *state, json_t *args)
{
    const mt_planner *m = state;
    json_t *table = mt_normalizer_to_json(&m->normalizer, &m->config.scene);
    int64_t agents = mt_agent_slots(&m->config);
    json_object_set_new(args, "state_normalizer",
                        json_pack("{s:o, s:o}", "mean", rows_of(table, "mean", agents), "std",
                                  rows_of(table, "std", agents)));
    json_object_del(table, "ego");
    if (agents > 1) /* with only the ego, state_normalizer has no neighbour's row, so the entry stays */
        json_object_del(table, "neighbor");
    json_object_set_new(args, "observation_normalizer", table);
    json_object_set_new(args, VERSION_KEY, json_integer(MAJOR_VERSION));
}
