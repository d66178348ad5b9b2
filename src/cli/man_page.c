#include "cli/man_page.h"

#include "cli/arguments.h"
#include "cli/reference.h"

#include <stdarg.h>

enum { SOURCE_WIDTH = 78, TEXT_BYTES = 2048 };

/* Hyphenation is off, since it would break the names of keys. */
static const char page_start[] =
    ".\\\" The output of `trainer --help --man`. Change src/cli or the tables of keys, not this file.\n"
    ".TH TRAINER 1 2026-12-31 mixtrain \"User Commands\"\n"
    ".nh\n"
    ".ad l\n"
    ".SH NAME\n"
    "trainer \\- train MLP-Mixer models on a GPU or the CPU, and predict with them\n";

typedef struct entry {
    const char *tag, *text;
} entry;

static const entry files[] = {
    {"args.json", "Every setting of the run. It is a valid --config."},
    {"train_log.tsv", "A row for each step, with the validation that follows it."},
    {"chart.svg", "The loss, the chief metrics and the learning rate so far."},
    {"latest.safetensors", "The checkpoint from which training goes on."},
    {"best.safetensors", "The checkpoint of the best validation, which eval and predict use."},
    {NULL},
};

static const entry statuses[] = {
    {"0", "Success."},
    {"1", "A failure that is not the input's, such as a full disk or a fault of the device."},
    {"2", "Bad settings or input."},
    {"129, 130, 141, 143", "SIGHUP, SIGINT, a closed pipe or SIGTERM ended it. Training saves first."},
    {NULL},
};

/* Whether a hyphen is one that users type, as in "--out" and "1e-4", and not one between two words. */
static bool is_minus(const char *word, const char *at)
{
    return at == word || at[-1] == '-' || at[1] == ' ' || (at[1] >= '0' && at[1] <= '9');
}

/* Prints formatted text, escaped for roff, as one or more whole lines. */
static MT_PRINTF(1, 2) void print_text(const char *format, ...)
{
    char text[TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    int column = 0;
    for (const char *word = text; *word; word += strspn(word, " ")) {
        const char *end = word + strcspn(word, " ");
        if (column > 0 && column + 2 * (end - word) > SOURCE_WIDTH)
            column = printf("\n") - 1;
        else if (column > 0)
            column += printf(" ");
        if (column == 0 && strchr(".'", *word))
            column += printf("\\&");
        for (const char *at = word; at < end; at++) {
            if (*at == '\\')
                column += printf("\\e");
            else
                column += printf(*at == '-' && is_minus(word, at) ? "\\%c" : "%c", *at);
        }
        word = end;
    }
    putchar('\n');
}

static void print_tag(const char *name, const char *value)
{
    printf(".TP\n\\fB\\-\\-%s\\fR", name);
    if (value)
        printf(" \\fI%s\\fR", value);
    putchar('\n');
}

static void print_flags(const mt_flag *flags)
{
    for (const mt_flag *f = flags; f && f->name; f++) {
        print_tag(f->name, f->value);
        print_text("%s", f->help);
    }
}

/* Prints the keys that `owner` owns, which for NULL are those of no model. */
static void print_keys(const mt_registry *registry, const mt_key *keys, const mt_model *owner)
{
    for (const mt_key *key = keys; key && key->name; key++) {
        char accepts[256];
        if (mt_key_owner(registry, key) != owner)
            continue;
        print_tag(key->name, mt_key_placeholder(key));
        print_text("%s (%s; default %s)", key->help, mt_key_accepts(key, accepts, sizeof accepts),
                   key->fallback ? key->fallback : "unset");
    }
}

static void print_model(const mt_registry *registry, const mt_model *model)
{
    const mt_key *shared = mt_last_shared_key(registry, model);
    printf(".SS Model %s\n", model->name);
    if (shared)
        print_text("It also has the keys of %s, up to %s.", mt_key_owner(registry, shared)->name,
                   shared->name);
    if (model->settings.defaults)
        print_text("Its own defaults:");
    for (const mt_setting *s = model->settings.defaults; s && s->key; s++)
        print_text("%s %s%s", s->key, s->value, s[1].key ? "," : ".");
    print_keys(registry, mt_model_keys(model), model);
}

static void print_entries(const entry *entries)
{
    for (const entry *e = entries; e->tag; e++) {
        printf(".TP\n.B %s\n", e->tag);
        print_text("%s", e->text);
    }
}

void mt_print_man_page(const mt_registry *registry, const mt_key *common)
{
    printf("%s.SH SYNOPSIS\n.B trainer\n", page_start);
    print_text("%s", MT_SYNOPSIS);
    printf(".SH DESCRIPTION\n");
    print_text(
        "Settings are one flat JSON object, given as --config FILE. Any key can be overridden as --KEY "
        "VALUE. Paths in a file are relative to that file, and paths in flags to the working directory. "
        "An unknown key is an error, and one that the command does not use gets a notice.");
    printf(".PP\n");
    print_text("Results go to standard output, and progress to standard error. On a terminal, sizes are in "
               "MiB. In a pipe, a file or JSON they are in bytes.");
    printf(".SH OPTIONS\n");
    print_flags(mt_common_flags);
    printf(".SH COMMANDS\n");
    for (const mt_command *const *command = mt_commands; *command; command++) {
        printf(".SS\n");
        print_text("%s %s", (*command)->name, (*command)->usage);
        print_text("%s %s", (*command)->summary, (*command)->details);
        print_flags((*command)->flags);
        print_keys(registry, (*command)->keys, NULL);
    }
    printf(".SH SETTINGS\n.SS Every model\n");
    print_keys(registry, common, NULL);
    for (const mt_model *const *model = registry->models; *model; model++)
        print_model(registry, *model);
    printf(".SH FILES\n");
    print_text("These are the chief files in a run's save_dir.");
    print_entries(files);
    printf(".SH EXIT STATUS\n");
    print_entries(statuses);
}
