/* files.c - load and save a tokenizer's folder, in the form that Python's `tokenizers` and FAST's processor
 * use. */
#include "format/file.h"
#include "tokenizer/vocabulary.h"

#include <string.h>

#define VOCABULARY_FILE "tokenizer.json"
#define PROCESSOR_FILE "processor_config.json"
#define SUBFOLDER "bpe_tokenizer" /* where transformers 5 saves VOCABULARY_FILE */

/* The values that tokenizer.json must have, since any other would give different ids. Where the value is
 * null, the key may also be absent, empty, false or 0. */
static const struct {
    const char *part, *key, *value;
} required[] = {
    {"model", "type", "\"BPE\""},
    {"pre_tokenizer", "type", "\"ByteLevel\""},
    {"pre_tokenizer", "use_regex", "true"},
    {"pre_tokenizer", "add_prefix_space", "false"},
    {NULL, "normalizer", "null"},
    {NULL, "added_tokens", "null"},
    {"model", "unk_token", "null"},
    {"model", "dropout", "null"},
    {"model", "continuing_subword_prefix", "null"},
    {"model", "end_of_word_suffix", "null"},
    {"model", "byte_fallback", "null"},
    {"model", "ignore_merges", "null"},
};

static bool is_unset(const json_t *value)
{
    return !value || json_is_null(value) || json_is_false(value) ||
           (json_is_array(value) && !json_array_size(value)) ||
           (json_is_string(value) && !json_string_length(value)) ||
           (json_is_number(value) && json_number_value(value) == 0);
}

static mt_status check_kind(const json_t *file, const char *path, mt_error *err)
{
    for (int i = 0; i < MT_COUNT(required); i++) {
        const char *part = required[i].part;
        const json_t *value = json_object_get(part ? json_object_get(file, part) : file, required[i].key);
        json_t *wanted = json_loads(required[i].value, JSON_DECODE_ANY, NULL);
        bool is_default = json_is_null(wanted) ? is_unset(value) : !value && json_is_true(wanted);
        bool fits = is_default || json_equal(value, wanted);
        json_decref(wanted);
        if (!fits)
            return mt_fail(
                err, MT_BAD_INPUT,
                "%s: %s%s%s is not %s, as it is in an action tokenizer: give a FAST tokenizer's folder", path,
                part ? part : "", part ? "." : "", required[i].key, required[i].value);
    }
    return MT_OK;
}

/* Gives FOLDER/USUAL, unless only FOLDER/OTHER exists. */
static mt_status find_file(char path[MT_PATH_MAX], const char *folder, const char *usual, const char *other,
                           mt_error *err)
{
    char other_path[MT_PATH_MAX];
    MT_TRY(mt_path_join(path, folder, usual, err));
    MT_TRY(mt_path_join(other_path, folder, other, err));
    return !mt_file_exists(path) && mt_file_exists(other_path) ? mt_path_join(path, "", other_path, err)
                                                               : MT_OK;
}

mt_status mt_tokenizer_vocabulary_path(char path[MT_PATH_MAX], const char *folder, mt_error *err)
{
    return find_file(path, folder, VOCABULARY_FILE, SUBFOLDER "/" VOCABULARY_FILE, err);
}

static mt_status read_both(const char *folder, json_t **vocabulary, json_t **processor, mt_error *err)
{
    char path[MT_PATH_MAX];
    MT_TRY(mt_tokenizer_vocabulary_path(path, folder, err));
    if (!mt_file_exists(path))
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: is no folder with " VOCABULARY_FILE " and " PROCESSOR_FILE
                       ": give a FAST tokenizer's, or make one with `trainer tokenize --fit`",
                       folder);
    MT_TRY(mt_json_load_with_nul(path, vocabulary, err));
    MT_TRY(check_kind(*vocabulary, path, err));
    MT_TRY(mt_path_join(path, folder, "../" SUBFOLDER, err));
    const bool is_subfolder = mt_is_same_file(folder, path);
    MT_TRY(
        find_file(path, folder, PROCESSOR_FILE, is_subfolder ? "../" PROCESSOR_FILE : PROCESSOR_FILE, err));
    MT_TRY(mt_json_load(path, processor, err));
    if (!json_is_object(*processor))
        return mt_fail(err, MT_BAD_INPUT, "%s: holds %s; expected an object with scale and min_token", path,
                       mt_json_kind(*processor));
    json_object_update(*processor, json_object_get(*vocabulary, "model"));
    return MT_OK;
}

mt_status mt_tokenizer_read(const char *folder, json_t **out, mt_error *err)
{
    json_t *vocabulary = NULL;
    *out = NULL;
    mt_status status = read_both(folder, &vocabulary, out, err);
    json_decref(vocabulary);
    if (status != MT_OK) {
        json_decref(*out);
        *out = NULL;
    }
    return status;
}

mt_status mt_tokenizer_load(mt_tokenizer **out, const char *folder, mt_error *err)
{
    json_t *object = NULL;
    MT_TRY(mt_tokenizer_read(folder, &object, err));
    return mt_tokenizer_own(out, object, err) == MT_OK ? MT_OK : mt_error_prefix(err, "%s", folder);
}

/* Steals the reference to `value`. NULL means that building it ran out of memory. */
static mt_status save(const char *folder, const char *name, json_t *value, mt_error *err)
{
    char path[MT_PATH_MAX];
    mt_status status = value ? mt_path_join(path, folder, name, err)
                             : mt_fail(err, MT_NO_MEMORY, "out of host memory for %s", name);
    if (status == MT_OK)
        status = mt_json_save_with_nul(path, value, err);
    json_decref(value);
    return status;
}

static json_t *byte_level(void)
{
    return json_pack("{s:s, s:b, s:b, s:b}", "type", "ByteLevel", "add_prefix_space", false, "trim_offsets",
                     true, "use_regex", true);
}

static mt_status save_all(json_t *object, int64_t size, const char *folder, mt_error *err)
{
    static const char processor_class[] = "UniversalActionProcessor";
    MT_TRY(mt_make_folders(folder, err));
    json_t *model = json_pack("{s:s, s:O, s:O}", "type", "BPE", "vocab", json_object_get(object, "vocab"),
                              "merges", json_object_get(object, "merges"));
    MT_TRY(save(folder, VOCABULARY_FILE,
                json_pack("{s:s, s:[], s:n, s:o, s:n, s:o, s:o}", "version", "1.0", "added_tokens",
                          "normalizer", "pre_tokenizer", byte_level(), "post_processor", "decoder",
                          byte_level(), "model", model),
                err));
    MT_TRY(save(folder, "tokenizer_config.json",
                json_pack("{s:b, s:s, s:s}", "clean_up_tokenization_spaces", false, "processor_class",
                          processor_class, "tokenizer_class", "PreTrainedTokenizerFast"),
                err));
    json_object_del(object, "vocab");
    json_object_del(object, "merges");
    json_object_set_new(object, "vocab_size", json_integer(size));
    json_object_set_new(object, "processor_class", json_string(processor_class));
    return save(folder, PROCESSOR_FILE, json_incref(object), err);
}

mt_status mt_tokenizer_check_folder(const char *folder, mt_input_files *inputs, mt_error *err)
{
    static const char *const names[] = {VOCABULARY_FILE, "tokenizer_config.json", PROCESSOR_FILE};
    static const mt_file_kind vocabulary = {"action tokenizer's", .mark = "\"added_tokens\": []"};
    static const mt_file_kind config = {"action tokenizer's", .mark = "UniversalActionProcessor"};
    for (int i = 0; i < MT_COUNT(names); i++) {
        char path[MT_PATH_MAX];
        MT_TRY(mt_path_join(path, folder, names[i], err));
        MT_TRY(mt_check_overwrite(path, i == 0 ? &vocabulary : &config, inputs, "folder", err));
    }
    return MT_OK;
}

mt_status mt_tokenizer_save(const mt_tokenizer *tokenizer, const char *folder, mt_error *err)
{
    MT_TRY(mt_tokenizer_check_folder(folder, &(mt_input_files){0}, err));
    json_t *object = mt_tokenizer_to_json(tokenizer);
    mt_status status = save_all(object, tokenizer->size, folder, err);
    json_decref(object);
    return status;
}
