/* count_step.c - the program behind tools/gpu-cost: plan a training step, and print its counts as JSON.
 *
 * Usage: count-step CARD SCENES [--config FILE] [--KEY VALUE]...
 *
 * SCENES is the train_set_list for settings that name none. The step is the run's first. Of its
 * micro-batches that share a bucket, the first stands for the rest. */
#include "cli/arguments.h"
#include "sass/cost/count_calls.h"

#include <stdio.h>
#include <sys/mman.h>

typedef struct step {
    const sass_card *card;
    mt_invocation call;
    mt_loader *loader;
    char *arena;
    json_t *micro_batches;
    /* The entries of `micro_batches`, by bucket and by whether they end the step. */
    json_t *counted[MT_MAX_BUCKETS][2];
} step;

static void print_notice(void *user, const char *text)
{
    (void)user;
    fprintf(stderr, "%s\n", text);
}

static mt_status count_micro_batch(step *s, mt_staged *staged, mt_error *err)
{
    json_t **entry = &s->counted[staged->bucket][staged->ends_batch];
    if (*entry) {
        json_t *repeats = json_object_get(*entry, "repeats");
        json_integer_set(repeats, json_integer_value(repeats) + 1);
        return MT_OK;
    }
    json_t *calls = json_array();
    *entry =
        json_pack("{s:i, s:I, s:o}", "repeats", 1, "copied_bytes", (json_int_t)staged->bytes, "calls", calls);
    json_array_append_new(s->micro_batches, *entry);

    mt_setup *setup = &s->call.runtime.setup;
    char *batch = s->arena + setup->plan.batch;
    mt_control control = {.step_key = 1, .apply = staged->ends_batch, (float)setup->config.learning_rate};
    memcpy(batch, staged->buffer, (size_t)staged->bytes);
    for (int i = 0; i < setup->model_spec.layout.control_count; i++)
        memcpy(batch + (size_t)i * sizeof control, &control, sizeof control);
    sass_micro_batch work = {
        .arena = s->arena, .batch = {(uintptr_t)batch, (size_t)staged->bytes}, .applies = staged->ends_batch};
    MT_TRY(mt_plan_calls(&setup->plan, setup->gradient_program, &setup->buckets.capacities[staged->bucket],
                         s->arena, &setup->heap, &work.list, err));
    return sass_count_calls(s->card, &work, calls, err);
}

static mt_status start(step *s, mt_settings *settings, const char *scenes, mt_error *err)
{
    const char *device = json_string_value(mt_settings_value(settings, "device"));
    if (device && strcmp(device, "cpu") == 0 && !mt_settings_is_recorded(settings, "device"))
        return mt_fail(err, MT_BAD_INPUT, "%s: device is cpu, but a GPU's step is costed: give --device cuda",
                       mt_settings_origin(settings, "device"));
    MT_TRY(mt_settings_set(settings, "device", "cuda", err));
    if (!mt_settings_has(settings, "train_set_list"))
        MT_TRY(mt_settings_set(settings, "train_set_list", scenes, err));
    mt_job_options needs = {.train_set = MT_REQUIRED, .trains = true, .without_device = true};
    needs.multiprocessors = s->card->multiprocessors;
    MT_TRY(mt_invocation_start(&s->call, needs, MT_STAGE_PLAN, err));
    const mt_setup *setup = &s->call.runtime.setup;
    s->arena = mmap(NULL, (size_t)setup->plan.bytes, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (s->arena == MAP_FAILED)
        return mt_fail(err, MT_NO_MEMORY,
                       "cannot reserve addresses for an arena of %lld bytes: lower memory_budget",
                       (long long)setup->plan.bytes);
    mt_loader_spec spec = mt_setup_train_loader(setup);
    return mt_loader_start(&s->loader, &spec, NULL, err);
}

static mt_status count_and_print(step *s, mt_error *err)
{
    double samples = 0;
    for (bool is_whole = false; !is_whole; mt_loader_give_back(s->loader)) {
        mt_staged *staged = NULL;
        MT_TRY(mt_loader_take(s->loader, &staged, err));
        MT_TRY(count_micro_batch(s, staged, err));
        samples += staged->counters[MT_COUNTER_SAMPLES];
        is_whole = staged->ends_batch;
    }
    json_t *result =
        json_pack("{s:i, s:i, s:I, s:O}", "multiprocessors", s->card->multiprocessors, "most_warps",
                  s->card->most_warps, "samples", (json_int_t)samples, "micro_batches", s->micro_batches);
    bool printed = json_dumpf(result, stdout, JSON_COMPACT) == 0 && fflush(stdout) == 0;
    json_decref(result);
    return printed ? MT_OK : mt_fail(err, MT_IO_ERROR, "cannot write the counts to standard output");
}

static mt_status run(step *s, int count, char **words, mt_error *err)
{
    for (s->card = sass_cards; count >= 3 && s->card->name && strcmp(s->card->name, words[1]) != 0;)
        s->card++;
    if (count < 3 || !s->card->name)
        return mt_fail(err, MT_BAD_INPUT, "usage: count-step h100|rtx4080 SCENES [--KEY VALUE]...");
    const mt_command *command = NULL;
    mt_status status = mt_parse_arguments(&s->call, &command, count - 2, words + 2, err);
    json_object_del(s->call.options, "config");
    json_object_del(s->call.options, "json");
    if (json_object_size(s->call.options) > 0 || (command && command != mt_commands[0]))
        return mt_fail(err, MT_BAD_INPUT, "a training step is costed, so give only --config and settings");
    MT_TRY(status);
    MT_TRY(start(s, s->call.settings, words[2], err));
    return count_and_print(s, err);
}

int main(int argc, char **argv)
{
    step s = {.call = {&mt_builtin_registry, .console.logger = {print_notice}}};
    mt_error err;
    s.micro_batches = json_array();
    mt_status status = run(&s, argc, argv, &err);
    mt_loader_destroy(s.loader);
    mt_invocation_close(&s.call);
    json_decref(s.micro_batches);
    if (status != MT_OK)
        fprintf(stderr, "%s\n", err.message);
    return status == MT_OK ? 0 : 1 + (status == MT_BAD_INPUT);
}
