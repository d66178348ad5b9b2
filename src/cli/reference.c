#include "cli/reference.h"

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

const mt_model *mt_key_owner(const mt_registry *registry, const mt_key *key)
{
    for (const mt_model *const *model = registry->models; *model; model++)
        for (const mt_key *other = mt_model_keys(*model); other->name; other++)
            if (strcmp(other->name, key->name) == 0 && strcmp(other->help, key->help) == 0)
                return *model;
    return NULL;
}

const mt_key *mt_last_shared_key(const mt_registry *registry, const mt_model *model)
{
    const mt_key *last = NULL;
    for (const mt_key *key = mt_model_keys(model); key->name && mt_key_owner(registry, key) != model; key++)
        last = key;
    return last;
}

const char *mt_key_placeholder(const mt_key *key)
{
    static const char *const words[] = {
        [MT_KEY_INT] = "N",      [MT_KEY_REAL] = "X",      [MT_KEY_RATE] = "X",
        [MT_KEY_BYTES] = "SIZE", [MT_KEY_BOOL] = "BOOL",   [MT_KEY_CHOICE] = "NAME",
        [MT_KEY_PATH] = "PATH",  [MT_KEY_PLACE] = "PATH",  [MT_KEY_SET] = "SET",
        [MT_KEY_LIST] = "LIST",  [MT_KEY_WORDS] = "WORDS", [MT_KEY_OBJECT] = "OBJECT"};
    return words[key->type];
}

/* Prints the keys that `owner` owns, which for NULL are those of no model. */
static void print_keys(const mt_registry *registry, const mt_key *keys, const mt_model *owner)
{
    char accepts[256];
    printf("\n| key | default | accepts | meaning |\n|---|---|---|---|\n");
    for (const mt_key *key = keys; key->name; key++)
        if (mt_key_owner(registry, key) == owner)
            printf("| `%s` | %s | %s | %s |\n", key->name, key->fallback ? key->fallback : "unset",
                   mt_key_accepts(key, accepts, sizeof accepts), key->help);
}

static void print_model(const mt_registry *registry, const mt_model *model)
{
    const mt_key *shared = mt_last_shared_key(registry, model);
    printf("\n## Model `%s`\n", model->name);
    if (shared)
        printf("\nIt also has the keys of `%s`, up to `%s`.\n", mt_key_owner(registry, shared)->name,
               shared->name);
    if (model->settings.defaults)
        printf("\nIts own defaults:");
    for (const mt_setting *s = model->settings.defaults; s && s->key; s++)
        printf(" `%s` %s%s", s->key, s->value, s[1].key ? "," : ".\n");
    print_keys(registry, mt_model_keys(model), model);
}

void mt_print_reference(const mt_registry *registry, const mt_key *common)
{
    printf("%s\n## Every model\n", page_start);
    print_keys(registry, common, NULL);
    for (const mt_model *const *model = registry->models; *model; model++)
        print_model(registry, *model);
    for (const mt_command *const *command = mt_commands; *command; command++) {
        if (!(*command)->keys)
            continue;
        printf("\n## The command `%s`\n\nIt has these keys alone.\n", (*command)->name);
        print_keys(registry, (*command)->keys, NULL);
    }
}
