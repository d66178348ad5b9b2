#include "cli/arguments.h"

#include "settings/spelling.h"

const mt_flag mt_common_flags[] = {
    {"config", "FILE",
     "Read settings from this JSON object, whose paths are relative to it. A run's folder stands for its "
     "args.json."},
    {"json", NULL, "Print the result as one JSON object. Progress goes to standard error."},
    {"help", NULL,
     "List the commands. With a command, show its flags and keys. With --model or --config, show that "
     "model's keys."},
    {"markdown", NULL, "With --help, print every key as a reference page."},
    {"man", NULL, "With --help, print the man page."},
    {"version", NULL, "Print the version, and the GPUs that this build has code for."},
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

/* Returns the key of that name from any table, or NULL, and offers every key's name to `spelling`. */
static const mt_key *find_key(const mt_registry *registry, mt_spelling *spelling)
{
    const mt_key *found = NULL;
    const mt_model *const *model = registry->models;
    const mt_command *const *command = mt_commands;
    for (const mt_key *table = mt_config_keys; table;) {
        for (const mt_key *key = table; key->name; key++) {
            mt_spelling_offer(spelling, key->name);
            found = strcmp(key->name, spelling->given) == 0 ? key : found;
        }
        table = *model ? mt_model_keys(*model++) : NULL;
        while (!table && *command)
            table = (*command++)->keys;
    }
    return found;
}

static void offer_flags(const mt_flag *flags, mt_spelling *spelling)
{
    for (const mt_flag *f = flags; f && f->name; f++)
        mt_spelling_offer(spelling, f->name);
}

/* `flag` is NULL if `name` is no flag's. It may then be a key's, or a misspelt switch. */
static mt_status refuse_without_value(const mt_registry *registry, const char *name, const mt_flag *flag,
                                      mt_error *err)
{
    mt_spelling spelling = {name};
    const mt_key *key = find_key(registry, &spelling);
    if (flag)
        return mt_fail(err, MT_BAD_INPUT, "--%s needs a value, as in --%s %s", name, name, flag->value);
    if (key)
        return mt_fail(err, MT_BAD_INPUT, "--%s needs a value, as in --%s %s", name, name,
                       key->type == MT_KEY_BOOL ? "true" : "VALUE");
    offer_flags(mt_common_flags, &spelling);
    for (const mt_command *const *command = mt_commands; *command; command++)
        offer_flags((*command)->flags, &spelling);
    if (mt_spelling_result(&spelling))
        return mt_fail(err, MT_BAD_INPUT, "unknown flag --%s; the nearest is --%s", name,
                       mt_spelling_result(&spelling));
    return mt_fail(err, MT_BAD_INPUT, "unknown flag --%s; trainer COMMAND --help lists the flags and keys",
                   name);
}

static mt_status set_option(mt_invocation *call, const char *name, const char *value, mt_error *err)
{
    if (json_object_set_new(call->options, name, json_string_nocheck(value)) != 0)
        return mt_fail(err, MT_NO_MEMORY, "out of host memory for --%s", name);
    return MT_OK;
}

/* A later flag replaces an earlier one, which a user who meant to add to it must hear. */
static mt_status set_key(mt_invocation *call, const char *name, const char *value, mt_error *err)
{
    const char *earlier = json_string_value(mt_settings_value(call->settings, name));
    if (earlier && mt_settings_source(call->settings, name) == MT_BY_FLAG && strcmp(earlier, value) != 0) {
        const mt_key *key = find_key(call->registry, &(mt_spelling){name});
        const char *advice = "";
        if (key && key->type == MT_KEY_SET)
            advice = "; a JSON list joins several sets";
        else if (key && (key->type == MT_KEY_WORDS || key->type == MT_KEY_LIST))
            advice = "; a list has commas between its items";
        mt_log(&call->console.logger, "--%s is given twice, so \"%s\" replaces \"%s\"%s", name, value,
               earlier, advice);
    }
    return mt_settings_set(call->settings, name, value, err);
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
        return refuse_without_value(call->registry, name, flag, err);
    if (!flag)
        return call->settings ? set_key(call, name, value, err) : MT_OK;
    if (call->settings && value && mt_option(call, name))
        return mt_fail(err, MT_BAD_INPUT, "--%s is given twice; keep one", name);
    return set_option(call, flag->name, value ? value : "", err);
}

static mt_status find_command(const char *name, const mt_command **out, mt_error *err)
{
    mt_spelling spelling = {name};
    for (const mt_command *const *command = mt_commands; *command; command++) {
        mt_spelling_offer(&spelling, (*command)->name);
        if (strcmp((*command)->name, name) == 0) {
            *out = *command;
            return MT_OK;
        }
    }
    if (mt_spelling_result(&spelling))
        return mt_fail(err, MT_BAD_INPUT, "unknown command \"%s\"; the nearest is \"%s\"", name,
                       mt_spelling_result(&spelling));
    return mt_fail(err, MT_BAD_INPUT,
                   "unknown command \"%s\"; --help lists them, and settings go in --config FILE", name);
}

/* Replaces a run's folder in --config with the args.json there. */
static mt_status find_config(mt_invocation *call, mt_error *err)
{
    char path[MT_PATH_MAX];
    const char *given = mt_option(call, "config");
    if (!given || !*given || !mt_folder_is_ours(given))
        return MT_OK;
    MT_TRY(mt_path_join(path, given, MT_RUN_ARGS, err));
    return set_option(call, "config", path, err);
}

/* Puts the flags in call->options, and the other words, with all after "--", in call->operands. */
static mt_status read_words(mt_invocation *call, int count, char **words, mt_error *err)
{
    json_object_clear(call->options);
    json_array_clear(call->operands);
    bool takes_flags = true;
    for (int at = 1; at < count; at++) {
        if (takes_flags && strcmp(words[at], "--") == 0)
            takes_flags = false;
        else if (takes_flags && is_flag(words[at]))
            MT_TRY(read_flag(call, count, words, &at, err));
        else if (takes_flags && words[at][0] == '-')
            return mt_fail(err, MT_BAD_INPUT,
                           "\"%s\": flags have two dashes and a whole name, as in --version; see --help",
                           words[at]);
        else if (at == 1 && (strcmp(words[at], "help") == 0 || strcmp(words[at], "version") == 0))
            MT_TRY(set_option(call, words[at], "", err));
        else if (json_array_append_new(call->operands, json_string_nocheck(words[at])) != 0)
            return mt_fail(err, MT_NO_MEMORY, "out of host memory for the arguments");
    }
    return find_config(call, err);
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

static mt_status check_words(const mt_invocation *call, const mt_command *command, mt_error *err)
{
    if (json_array_size(call->operands) > 0 && !command->takes_operands)
        return mt_fail(err, MT_BAD_INPUT,
                       "\"%s\" follows the command \"%s\" but belongs to no flag; try: trainer %s %s",
                       json_string_value(json_array_get(call->operands, 0)), command->name, command->name,
                       command->usage);
    for (void *at = json_object_iter(call->options); at; at = json_object_iter_next(call->options, at)) {
        const char *flag = json_object_iter_key(at);
        if (!find_flag(mt_common_flags, flag) && !find_flag(command->flags, flag))
            return refuse_flag(flag, command->name, err);
        if (strcmp(flag, "markdown") == 0 || strcmp(flag, "man") == 0)
            mt_log(&call->console.logger, "--%s has no effect without --help", flag);
    }
    return MT_OK;
}

/* Help is wanted most when something is wrong, so it does without a file that cannot be read. */
static mt_status load_config(mt_invocation *call, mt_error *err)
{
    const char *path = mt_option(call, "config");
    mt_status status = path ? mt_settings_load(call->settings, path, err) : MT_OK;
    if (status == MT_OK || !mt_option(call, "help"))
        return status;
    mt_log(&call->console.logger, "%s", err->message);
    return MT_OK;
}

/* The words are read twice, so that flags override the file wherever --config stands. */
mt_status mt_parse_arguments(mt_invocation *call, const mt_command **command, int count, char **words,
                             mt_error *err)
{
    if (count < 2)
        return mt_fail(err, MT_BAD_INPUT, "nothing to do: try --config FILE, or --help");
    call->options = json_object();
    call->operands = json_array();
    MT_TRY(read_words(call, count, words, err));
    if (mt_option(call, "version") && !mt_option(call, "help"))
        return MT_OK;
    MT_TRY(mt_settings_create(&call->settings, err));
    MT_TRY(load_config(call, err));
    MT_TRY(read_words(call, count, words, err));
    if (json_array_size(call->operands) > 0) {
        MT_TRY(find_command(json_string_value(json_array_get(call->operands, 0)), command, err));
        json_array_remove(call->operands, 0);
    }
    if (mt_option(call, "help"))
        return MT_OK;
    *command = *command ? *command : mt_commands[0];
    return check_words(call, *command, err);
}
