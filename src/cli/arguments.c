#include "cli/arguments.h"

const mt_flag mt_common_flags[] = {
    {"config", "FILE", "Settings, as one JSON object. Its paths are relative to the file."},
    {"json", NULL, "Print the result as one JSON object. Progress goes to standard error."},
    {"help", NULL, "This text."},
    {"markdown", NULL, "With --help, the settings as a reference page."},
    {"version", NULL, "The version, and the GPUs that this build has code for."},
    {NULL},
};

static bool is_flag(const char *word)
{
    return strncmp(word, "--", 2) == 0 || strcmp(word, "-h") == 0;
}

static const mt_flag *find_flag(const mt_flag *flags, const char *name)
{
    while (flags && flags->name && strcmp(flags->name, name) != 0)
        flags++;
    return flags && flags->name ? flags : NULL;
}

/* Reads "--name value", "--name=value" or a switch, and leaves *at on its last word. A flag may come before
 * its command, so it is sought among those of all commands. Any other name is a setting's. */
static mt_status read_flag(mt_invocation *call, int count, char **words, int *at, mt_error *err)
{
    char name[128]; /* "--batch-size" reads as "batch_size" */
    const char *word = words[*at] + strspn(words[*at], "-");
    size_t length = strcspn(word, "=");
    snprintf(name, sizeof name, "%.*s", (int)length, word);
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    const char *value = word[length] ? word + length + 1 : NULL;
    const mt_flag *flag = find_flag(mt_common_flags, strcmp(name, "h") == 0 ? "help" : name);
    for (const mt_command *const *command = mt_commands; *command && !flag; command++)
        flag = find_flag((*command)->flags, name);
    bool is_switch = flag && !flag->value;
    if (is_switch && value)
        return mt_fail(err, MT_BAD_INPUT, "--%s takes no value", name);
    if (!is_switch && !value && *at + 1 < count && !is_flag(words[*at + 1]))
        value = words[++*at];
    if (!is_switch && !value)
        return mt_fail(err, MT_BAD_INPUT, "--%s needs a value, as in --%s VALUE; see --help", name, name);
    if (!flag)
        return call->settings ? mt_settings_set(call->settings, name, value, err) : MT_OK;
    if (call->settings && value && mt_option(call, name))
        return mt_fail(err, MT_BAD_INPUT, "--%s is given twice; keep one", name);
    if (json_object_set_new(call->options, flag->name, json_string_nocheck(value ? value : "")) != 0)
        return mt_fail(err, MT_NO_MEMORY, "out of host memory for --%s", name);
    return MT_OK;
}

static mt_status read_words(mt_invocation *call, const char **name, int count, char **words, mt_error *err)
{
    *name = NULL;
    json_object_clear(call->options);
    for (int at = 1; at < count; at++) {
        if (is_flag(words[at]))
            MT_TRY(read_flag(call, count, words, &at, err));
        else if (*name)
            return mt_fail(err, MT_BAD_INPUT,
                           "\"%s\" follows the command \"%s\" but belongs to no flag; see --help", words[at],
                           *name);
        else
            *name = words[at];
    }
    return MT_OK;
}

static mt_status refuse_flag(const char *flag, const char *chosen, mt_error *err)
{
    char owners[256] = "";
    const char *last = "";
    for (const mt_command *const *command = mt_commands; *command; command++) {
        if (!find_flag((*command)->flags, flag))
            continue;
        snprintf(owners + strlen(owners), sizeof owners - strlen(owners), "%s%s", *owners ? ", " : "", last);
        last = (*command)->name;
    }
    return mt_fail(err, MT_BAD_INPUT, "--%s belongs to %s%s%s, not to %s", flag, owners,
                   *owners ? " and " : "", last, chosen);
}

/* The words are read twice, so that flags override the file wherever --config stands. */
mt_status mt_parse_arguments(mt_invocation *call, const mt_command **command, int count, char **words,
                             mt_error *err)
{
    const char *name = NULL;
    if (count < 2)
        return mt_fail(err, MT_BAD_INPUT, "nothing to do: try --config FILE, or --help");
    call->options = json_object();
    MT_TRY(read_words(call, &name, count, words, err));
    if (mt_option(call, "help") || mt_option(call, "version"))
        return MT_OK;
    MT_TRY(mt_settings_create(&call->settings, err));
    if (mt_option(call, "config"))
        MT_TRY(mt_settings_load(call->settings, mt_option(call, "config"), err));
    MT_TRY(read_words(call, &name, count, words, err));
    const mt_command *const *chosen = mt_commands;
    while (name && *chosen && strcmp((*chosen)->name, name) != 0)
        chosen++;
    *command = *chosen;
    if (!*chosen)
        return mt_fail(err, MT_BAD_INPUT,
                       "unknown command \"%s\"; --help lists them, and settings go in --config FILE", name);
    for (void *at = json_object_iter(call->options); at; at = json_object_iter_next(call->options, at)) {
        const char *flag = json_object_iter_key(at);
        if (!find_flag(mt_common_flags, flag) && !find_flag((*chosen)->flags, flag))
            return refuse_flag(flag, (*command)->name, err);
    }
    return MT_OK;
}
