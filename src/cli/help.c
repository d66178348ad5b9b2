#include "cli/help.h"

#include "cli/arguments.h"
#include "cli/man_page.h"
#include "cli/reference.h"

enum { LINE_WIDTH = 79, HELP_COLUMN = 28, TEXT_BYTES = 1024 };

/* Prints `text` from column `at` on, and breaks it between words into lines that start at `indent`. */
static void print_wrapped(const char *text, int at, int indent)
{
    for (bool is_first = true; *text; is_first = false) {
        const int length = (int)strcspn(text, " ");
        if (!is_first && at + 1 + length > LINE_WIDTH)
            at = printf("\n%*s", indent, "") - 1;
        else if (!is_first)
            at += printf(" ");
        at += printf("%.*s", length, text);
        text += length;
        text += strspn(text, " ");
    }
    putchar('\n');
}

/* Prints "--name value" with its help beside it, or below it if it is too long. `value` may be NULL. */
static void print_entry(const char *name, const char *value, const char *help)
{
    const int used = printf("  --%s%s%s", name, value ? " " : "", value ? value : "");
    if (used + 2 > HELP_COLUMN)
        printf("\n%*s", HELP_COLUMN, "");
    else
        printf("%*s", HELP_COLUMN - used, "");
    print_wrapped(help, HELP_COLUMN, HELP_COLUMN);
}

/* `model` may be NULL. */
static void print_key(const mt_key *key, const mt_model *model)
{
    const char *fallback = key->fallback;
    for (const mt_setting *s = model ? model->settings.defaults : NULL; s && s->key; s++)
        fallback = strcmp(s->key, key->name) == 0 ? s->value : fallback;
    char accepts[TEXT_BYTES];
    char help[2 * TEXT_BYTES];
    const bool is_plain = key->type != MT_KEY_CHOICE && key->type != MT_KEY_SET && key->type != MT_KEY_LIST &&
                          key->type != MT_KEY_WORDS && key->type != MT_KEY_OBJECT;
    snprintf(help, sizeof help, "%s It takes %s.", key->help, mt_key_accepts(key, accepts, sizeof accepts));
    print_entry(key->name, fallback ? fallback : mt_key_placeholder(key), is_plain ? key->help : help);
}

/* Prints those of `keys` that have an effect on one of `jobs`, under `heading` if there are any. A key that
 * no row of uses has is taken to have one on every job that reads data. `model` may be NULL. */
static void print_keys(const char *heading, const mt_key *keys, const mt_model *model, unsigned jobs)
{
    for (const mt_key *key = keys; key->name; key++) {
        const unsigned users = mt_jobs_that_use(mt_config_uses, key->name) |
                               mt_jobs_that_use(model ? model->settings.uses : NULL, key->name);
        if (!((users ? users : MT_JOBS_THAT_READ_DATA) & jobs))
            continue;
        if (heading)
            printf("\n%s, with their defaults:\n", heading);
        heading = NULL;
        print_key(key, model);
    }
}

static void print_model_keys(const mt_model *model, unsigned jobs)
{
    char heading[TEXT_BYTES];
    snprintf(heading, sizeof heading, "Keys of the model %s", model->name);
    print_keys(heading, mt_model_keys(model), model, jobs);
}

static void print_models(const mt_key *common)
{
    print_wrapped(mt_key_find(common, "model")->choices, printf("Models: "), (int)strlen("Models: "));
}

static void print_overview(const mt_key *common)
{
    printf("Usage: trainer " MT_SYNOPSIS "\n\nCommands:\n");
    for (const mt_command *const *command = mt_commands; *command; command++)
        printf("  %-10s %s\n", (*command)->name, (*command)->summary);
    putchar('\n');
    print_models(common);
    printf("  trainer COMMAND --help       A command's flags and keys.\n"
           "  trainer --help --model NAME  A model's keys.\n"
           "  trainer --help --markdown    Every key.\n"
           "  trainer --version            The version, and the GPUs that it has code for.\n"
           "  man trainer                  The commands and keys, files and exit statuses.\n");
}

static void print_model(const mt_model *model)
{
    printf("Usage: trainer [COMMAND] --model %s [--KEY VALUE]...\n", model->name);
    print_model_keys(model, ~0U);
    printf("\nFor the keys that every model has: trainer COMMAND --help --model %s\n", model->name);
}

/* `model` may be NULL. */
static void print_command(const mt_command *command, const mt_key *common, const mt_model *model)
{
    const bool has_keys = command->jobs || command->keys;
    char text[TEXT_BYTES];
    printf("Usage: trainer %s %s%s\n\n", command->name, command->usage, has_keys ? " [--KEY VALUE]..." : "");
    snprintf(text, sizeof text, "%s %s", command->summary, command->details);
    print_wrapped(text, 0, 0);
    printf("\nFlags:\n");
    for (const mt_flag *f = command->flags; f && f->name; f++)
        print_entry(f->name, f->value, f->help);
    for (const mt_flag *f = mt_common_flags; f->name; f++)
        if (strcmp(f->name, "json") == 0 || (has_keys && strcmp(f->name, "config") == 0))
            print_entry(f->name, f->value, f->help);
    if (command->keys)
        printf("\nKeys, with their defaults:\n");
    for (const mt_key *key = command->keys; key && key->name; key++)
        print_key(key, NULL);
    print_keys("Keys", common, model, command->jobs);
    if (model) {
        print_model_keys(model, command->jobs);
    } else if (command->jobs & MT_JOBS_THAT_READ_DATA) {
        printf("\nFor a model's own keys too, add --model NAME or --config FILE.\n");
        print_models(common);
    }
}

/* Finds the model as a job would, and leaves *model NULL if there are no settings. Once the model is known,
 * faults in the other settings do not matter here. */
static mt_status find_model(mt_invocation *call, const mt_model **model, mt_error *err)
{
    if (!mt_settings_next(call->settings, NULL))
        return MT_OK;
    mt_job_options needs = {call->registry};
    mt_status status = mt_runtime_open(&call->runtime, call->settings, &needs, MT_STAGE_SETTINGS, err);
    if (!call->runtime.setup.model) {
        mt_runtime_close(&call->runtime);
        needs.only_packs = true; /* the file of weights may be at fault, and this job opens none */
        status = mt_runtime_open(&call->runtime, call->settings, &needs, MT_STAGE_SETTINGS, err);
    }
    *model = call->runtime.setup.model;
    return *model ? MT_OK : status;
}

mt_status mt_print_help(mt_invocation *call, const mt_command *command, mt_error *err)
{
    const mt_key *common = NULL;
    const mt_model *model = NULL;
    MT_TRY(mt_registry_keys(call->registry, &call->heap, &common, err));
    MT_TRY(find_model(call, &model, err));
    if (mt_option(call, "markdown"))
        mt_print_reference(call->registry, common);
    else if (mt_option(call, "man"))
        mt_print_man_page(call->registry, common);
    else if (command)
        print_command(command, common, model);
    else if (model)
        print_model(model);
    else
        print_overview(common);
    return MT_OK;
}
