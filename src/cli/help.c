#include "cli/help.h"

#include "model/config.h"
#include "model/model.h"
#include "tokenizer/job.h"

#include <stdio.h>

static const char usage[] =
    "Usage: trainer [COMMAND] --config FILE [--KEY VALUE]... [--json]\n"
    "\n"
    "Commands:\n"
    "  train     Train into save_dir, or go on with the run that is there. The default.\n"
    "  plan      Size the run: parameters, memory, arithmetic. Needs no GPU, even for --device cuda.\n"
    "  eval      Metrics on valid_set_list, for init_model_path or else the best weights in save_dir.\n"
    "  predict   What the same weights predict for valid_set_list.\n"
    "              --out FILE    gets the predictions, as .npz\n"
    "              --plot DIR    gets an SVG picture of each sample\n"
    "              --save_predictions_dir DIR  gets the files that Diffusion Planner's visualiser reads\n"
    "  probe     One forward and backward pass on the first batch, for comparing with another framework.\n"
    "              --out FILE    gets the outputs and grad.NAME, as safetensors\n"
    "              --given FILE  fixes a model's draws, or gives its outputs' gradients in place of the "
    "loss\n"
    "              --dropout     uses the first step's dropout instead of none\n"
    "  bench     Time whole training steps: max_steps of them, or a few seconds' worth. Saves no run.\n"
    "              --profile     also lists the time per op, for one micro-batch\n"
    "              --call_times FILE  with --profile, writes each call's time as JSON\n"
    "              --data_only   times the loader alone, and needs no device\n"
    "  pack      Write train_set_list as one file, which any *_set_list accepts and reads far faster.\n"
    "              --out FILE    gets the set. --config is needed only for scenes of other sizes\n"
    "  tune      Time cuBLASLt's algorithms for this run, and store the fastest in algorithm_cache.\n"
    "  tokenize  Encode the actions of --in FILE with the FAST tokenizer in --tokenizer_path DIR.\n"
    "              --out FILE    gets the tokens, as .npz; or --json prints the ids\n"
    "              --fit         first fits a tokenizer to them, and saves it in that folder\n"
    "              --decode      turns tokens back into actions; --relaxed accepts a wrong count\n"
    "  selftest  Check every kernel, and a few steps of each model, against the portable CPU path.\n"
    "              Needs no --config and no data; uses only device, num_threads and cpu_instructions.\n"
    "\n"
    "Options:\n"
    "  --config FILE  Settings, as one JSON object. Its paths are relative to the file.\n"
    "  --KEY VALUE    Override a setting. Paths are relative to the working directory.\n"
    "  --json         Print the result as one JSON object. Progress goes to standard error.\n"
    "  --help         This text; with --markdown, the settings as a reference page.\n"
    "  --version      The version, and the GPUs that this build has code for.\n"
    "\n"
    "Exit status: 0 on success, 2 for bad settings or input, 1 for any other failure.\n"
    "SIGTERM and SIGINT make training save and end, with status 143 and 130.\n";

static const char page_start[] =
    "# Settings\n"
    "\n"
    "Settings are one flat JSON object, given as `--config FILE`. Any key can be overridden as `--key "
    "value`.\n"
    "Paths in a file are relative to that file; paths in flags and defaults, to the working directory.\n"
    "Values may be written as other tools save them: `1e-4`, `64.0`, `\"True\"`. An unknown key is an "
    "error.\n"
    "\n"
    "This page is the output of `trainer --help --markdown`.\n";

/* The first model that has the very same key. */
static const mt_model *owner_of(const mt_key *key)
{
    for (const mt_model *const *model = mt_models; *model; model++)
        for (const mt_key *other = (*model)->keys; other->name; other++)
            if (strcmp(other->name, key->name) == 0 && strcmp(other->help, key->help) == 0)
                return *model;
    return NULL;
}

static void print_keys(const mt_key *keys, const mt_model *model, bool markdown)
{
    if (markdown)
        printf("\n| key | default | accepts | meaning |\n|---|---|---|---|\n");
    for (const mt_key *key = keys; key->name; key++) {
        char accepts[256];
        const char *fallback = key->fallback ? key->fallback : "unset";
        mt_key_accepts(key, accepts, sizeof accepts);
        if (owner_of(key) != model)
            continue;
        if (markdown)
            printf("| `%s` | %s | %s | %s |\n", key->name, fallback, accepts, key->help);
        else
            printf("  --%-26s %s\n%31s(%s; default %s)\n", key->name, key->help, "", accepts, fallback);
    }
}

static void print_model(const mt_model *model, bool markdown)
{
    const char *quote = markdown ? "`" : "";
    const mt_key *last_shared = NULL;
    printf(markdown ? "\n## Model `%s`\n" : "\nSettings of model %s:\n", model->name);
    for (const mt_key *key = model->keys; key->name && owner_of(key) != model; key++)
        last_shared = key;
    if (last_shared)
        printf("%sIt also has the keys of %s%s%s, up to %s%s%s.\n", markdown ? "\n" : "  ", quote,
               owner_of(last_shared)->name, quote, quote, last_shared->name, quote);
    for (const char *const(*pair)[2] = model->defaults; pair && (*pair)[0]; pair++)
        printf("%s %s%s%s %s%s",
               pair > model->defaults ? ""
               : markdown             ? "\nIts own defaults:"
                                      : "  Its own defaults:",
               quote, (*pair)[0], quote, (*pair)[1], pair[1][0] ? "," : ".\n");
    print_keys(model->keys, model, markdown);
}

static void print_settings(bool markdown)
{
    printf(markdown ? "\n## Every model\n" : "\nSettings of every model:\n");
    print_keys(mt_config_keys, NULL, markdown);
    for (const mt_model *const *model = mt_models; *model; model++)
        print_model(*model, markdown);
    printf(markdown ? "\n## The command `tokenize`\n\nIt has these keys alone.\n"
                    : "\nSettings of tokenize, which has no others:\n");
    print_keys(mt_tokenize_keys, NULL, markdown);
}

void mt_print_help(void)
{
    printf("%s", usage);
    print_settings(false);
}

void mt_print_settings_page(void)
{
    printf("%s", page_start);
    print_settings(true);
}

void mt_print_version(void)
{
    printf("mixtrain %s\n%s%s\n", mt_version(), MT_HAVE_CUDA ? "CUDA architectures: " : "built without CUDA",
           MT_CUDA_ARCHS);
}
