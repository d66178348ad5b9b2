#include "cli/arguments.h"

#include <stdio.h>
#include <string.h>

typedef struct flag {
    char name[128]; /* without its dashes; "batch-size" reads as "batch_size" */
    const char *value;
} flag;

static bool is_flag(const char *word)
{
    return strncmp(word, "--", 2) == 0 || strcmp(word, "-h") == 0;
}

static bool *switch_named(mt_arguments *a, const char *name)
{
    const struct {
        const char *name;
        bool *field;
    } switches[] = {{"json", &a->json},       {"dropout", &a->dropout},
                    {"profile", &a->profile}, {"help", &a->help},
                    {"h", &a->help},          {"markdown", &a->markdown},
                    {"version", &a->version}, {"data_only", &a->data_only},
                    {"fit", &a->fit},         {"decode", &a->decode},
                    {"relaxed", &a->relaxed}};
    for (int i = 0; i < MT_COUNT(switches); i++)
        if (strcmp(name, switches[i].name) == 0)
            return switches[i].field;
    return NULL;
}

static const char **option_named(mt_arguments *a, const char *name)
{
    const struct {
        const char *name;
        const char **field;
    } options[] = {{"config", &a->config},
                   {"given", &a->given},
                   {"out", &a->out},
                   {"plot", &a->plot},
                   {"call_times", &a->call_times},
                   {"save_predictions_dir", &a->save_predictions_dir}};
    for (int i = 0; i < MT_COUNT(options); i++)
        if (strcmp(name, options[i].name) == 0)
            return options[i].field;
    return NULL;
}

/* Reads "--name value", "--name=value" or a switch, and leaves *at on its last word. */
static mt_status read_flag(mt_arguments *a, int count, char **words, int *at, flag *f, mt_error *err)
{
    const char *word = words[*at] + strspn(words[*at], "-");
    size_t length = strcspn(word, "=");
    snprintf(f->name, sizeof f->name, "%.*s", (int)length, word);
    for (char *dash = f->name; (dash = strchr(dash, '-'));)
        *dash = '_';
    f->value = word[length] ? word + length + 1 : NULL;
    if (switch_named(a, f->name))
        return f->value ? mt_fail(err, MT_BAD_INPUT, "--%s takes no value", f->name) : MT_OK;
    if (!f->value && *at + 1 < count && !is_flag(words[*at + 1]))
        f->value = words[++*at];
    return f->value ? MT_OK
                    : mt_fail(err, MT_BAD_INPUT, "--%s needs a value, as in --%s VALUE; see --help", f->name,
                              f->name);
}

static mt_status read_words(mt_arguments *a, int count, char **words, mt_error *err)
{
    a->command = NULL;
    for (int at = 1; at < count; at++) {
        flag f;
        if (!is_flag(words[at])) {
            if (a->command)
                return mt_fail(err, MT_BAD_INPUT,
                               "\"%s\" follows the command \"%s\" but belongs to no flag; see --help",
                               words[at], a->command);
            a->command = words[at];
            continue;
        }
        MT_TRY(read_flag(a, count, words, &at, &f, err));
        bool *on = switch_named(a, f.name);
        const char **option = option_named(a, f.name);
        if (on)
            *on = true;
        else if (option && *option && *option != f.value && a->settings)
            return mt_fail(err, MT_BAD_INPUT, "--%s is given twice; keep one", f.name);
        else if (option)
            *option = f.value;
        else if (a->settings)
            MT_TRY(mt_settings_set(a->settings, f.name, f.value, err));
    }
    a->command = a->command ? a->command : "train";
    return MT_OK;
}

/* The words are read twice, so that flags override the file wherever --config stands. */
mt_status mt_parse_arguments(mt_arguments *a, int count, char **words, mt_error *err)
{
    *a = (mt_arguments){0};
    if (count < 2)
        return mt_fail(err, MT_BAD_INPUT, "nothing to do: try --config FILE, or --help");
    MT_TRY(read_words(a, count, words, err));
    if (a->help || a->version)
        return MT_OK;
    MT_TRY(mt_settings_create(&a->settings, err));
    if (a->config)
        MT_TRY(mt_settings_load(a->settings, a->config, err));
    return read_words(a, count, words, err);
}
