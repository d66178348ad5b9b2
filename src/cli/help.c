#include "cli/help.h"

#include "cli/arguments.h"

static const char page_start[] =
    "# Settings\n"
    "\n"
    "Settings are one flat JSON object, given as `--config FILE`. Any key can be overridden as `--key "
    "value`.\n"
    "Paths in a file are relative to that file; paths in flags and defaults, to the working directory.\n"
    "Values may be written as other tools save them: `1e-4`, `64.0`, `\"True\"`. An unknown key is an "
    "error.\n"
    "A key that is left out takes the model's own default; else, for a model's key, the value in the file "
    "of\n"
    "weights that the job starts from; else the default in these tables.\n"
    "\n"
    "This page is the output of `trainer --help --markdown`.\n";

/* Prints each flag after `indent` spaces, with its help at least `width` columns after its start. */
static void print_flags(const mt_flag *flags, int indent, int width)
{
    for (const mt_flag *f = flags; f && f->name; f++) {
        int used = printf("%*s--%s%s%s", indent, "", f->name, f->value ? " " : "", f->value ? f->value : "");
        printf("%*s%s\n", (int)mt_max(indent + width - used, 2), "", f->help);
    }
}

static void print_usage(void)
{
    printf("Usage: trainer [COMMAND] --config FILE [--KEY VALUE]... [--json]\n\nCommands:\n");
    for (const mt_command *const *command = mt_commands; *command; command++) {
        printf("  %-9s %s\n", (*command)->name, (*command)->help);
        print_flags((*command)->flags, 14, 14);
    }
    printf("\nOptions:\n  --KEY VALUE    Override a setting. Paths are relative to the working directory.\n");
    print_flags(mt_common_flags, 2, 15);
    printf("\nExit status: 0 on success, 2 for bad settings or input, 1 for any other failure.\n"
           "SIGTERM, SIGINT, SIGHUP and a closed pipe make training save and end, with status 143, 130, 129 "
           "and 141.\n");
}

/* The first model that has the very same key, under which the key is listed; NULL if no model has it. */
static const mt_model *owner_of(const mt_registry *registry, const mt_key *key)
{
    for (const mt_model *const *model = registry->models; *model; model++)
        for (const mt_key *other = mt_model_keys(*model); other->name; other++)
            if (strcmp(other->name, key->name) == 0 && strcmp(other->help, key->help) == 0)
                return *model;
    return NULL;
}

static void print_keys(const mt_registry *registry, const mt_key *keys, const mt_model *model, bool markdown)
{
    if (markdown)
        printf("\n| key | default | accepts | meaning |\n|---|---|---|---|\n");
    for (const mt_key *key = keys; key->name; key++) {
        char accepts[256];
        const char *fallback = key->fallback ? key->fallback : "unset";
        mt_key_accepts(key, accepts, sizeof accepts);
        if (owner_of(registry, key) != model)
            continue;
        if (markdown)
            printf("| `%s` | %s | %s | %s |\n", key->name, fallback, accepts, key->help);
        else
            printf("  --%-26s %s\n%31s(%s; default %s)\n", key->name, key->help, "", accepts, fallback);
    }
}

static void print_model(const mt_registry *registry, const mt_model *model, bool markdown)
{
    const char *quote = markdown ? "`" : "";
    const char *start = markdown ? "\n" : "  ";
    const mt_key *last_shared = NULL;
    printf(markdown ? "\n## Model `%s`\n" : "\nSettings of model %s:\n", model->name);
    for (const mt_key *key = mt_model_keys(model); key->name && owner_of(registry, key) != model; key++)
        last_shared = key;
    if (last_shared)
        printf("%sIt also has the keys of %s%s%s, up to %s%s%s.\n", start, quote,
               owner_of(registry, last_shared)->name, quote, quote, last_shared->name, quote);
    if (model->settings.defaults)
        printf("%sIts own defaults:", start);
    for (const mt_setting *s = model->settings.defaults; s && s->key; s++)
        printf(" %s%s%s %s%s", quote, s->key, quote, s->value, s[1].key ? "," : ".\n");
    print_keys(registry, mt_model_keys(model), model, markdown);
}

mt_status mt_print_help(mt_invocation *call, mt_error *err)
{
    const bool markdown = mt_option(call, "markdown") != NULL;
    const mt_key *common = NULL;
    MT_TRY(mt_registry_keys(call->registry, &call->heap, &common, err));
    if (!markdown)
        print_usage();
    printf(markdown ? "%s\n## Every model\n" : "%s\nSettings of every model:\n", markdown ? page_start : "");
    print_keys(call->registry, common, NULL, markdown);
    for (const mt_model *const *model = call->registry->models; *model; model++)
        print_model(call->registry, *model, markdown);
    for (const mt_command *const *command = mt_commands; *command; command++) {
        if (!(*command)->keys)
            continue;
        printf(markdown ? "\n## The command `%s`\n\nIt has these keys alone.\n"
                        : "\nSettings of %s, which has no others:\n",
               (*command)->name);
        print_keys(call->registry, (*command)->keys, NULL, markdown);
    }
    return MT_OK;
}
