#include "runtime/misfit.h"

#include "format/describe.h"

#include <stdio.h>

enum { FLAGS_BYTES = 384 };

/* Lists the flags that would give the model's keys the values that the file shows: each whole number, and
 * each switch that adds or removes tensors. Returns whether any such key has another value now. */
static bool list_other_sizes(const mt_setup *setup, char flags[FLAGS_BYTES])
{
    json_t *shown = mt_start_settings(&setup->start, setup->model);
    json_t *of_tensors = json_object();
    if (setup->model->settings.read_sizes)
        setup->model->settings.read_sizes(setup->start.file, of_tensors);
    *flags = '\0';
    for (const mt_key *key = mt_model_keys(setup->model); key->name; key++) {
        const json_t *was = json_object_get(shown, key->name);
        json_t *now = mt_key_to_json(key, setup->model_state);
        size_t used = strlen(flags);
        if (json_is_integer(was) && !json_equal(now, was))
            snprintf(flags + used, FLAGS_BYTES - used, " --%s %lld", key->name,
                     (long long)json_integer_value(was));
        else if (json_is_boolean(json_object_get(of_tensors, key->name)) && !json_equal(now, was))
            snprintf(flags + used, FLAGS_BYTES - used, " --%s %s", key->name,
                     json_is_true(was) ? "true" : "false");
        json_decref(now);
    }
    json_decref(of_tensors);
    json_decref(shown);
    return *flags != '\0';
}

/* Returns the model that wrote the file, else the first whose sizes it shows, else NULL. */
static const char *model_of_file(const mt_setup *setup)
{
    const char *name = mt_start_model(&setup->start);
    for (const mt_model *const *model = setup->options.registry->models; *model && !name; model++) {
        json_t *sizes = mt_start_settings(&setup->start, *model);
        name = json_object_size(sizes) > 0 ? (*model)->name : NULL;
        json_decref(sizes);
    }
    return name;
}

/* Finds what the file has in front of the name of the model's first parameter, such as "backbone.". */
static bool find_prefix(const mt_setup *setup, char prefix[MT_QUOTE_BYTES])
{
    const char *wanted = setup->model_spec.parameters->name;
    for (int64_t i = 0; i < mt_tensor_file_count(setup->start.file); i++) {
        const char *name = mt_tensor_file_name(setup->start.file, i);
        size_t extra = strlen(name) > strlen(wanted) ? strlen(name) - strlen(wanted) : 0;
        if (extra > 0 && strcmp(name + extra, wanted) == 0)
            return mt_quote(prefix, name, extra) != NULL;
    }
    return false;
}

static void advise_on_other_names(const mt_setup *setup, char advice[MT_ADVICE_BYTES])
{
    char quote[MT_QUOTE_BYTES];
    const char *model = model_of_file(setup);
    if (model && strcmp(model, setup->model->name) != 0)
        snprintf(advice, MT_ADVICE_BYTES, "these are another model's weights, so give --model %s",
                 mt_quote(quote, model, strlen(model)));
    else if (find_prefix(setup, quote))
        snprintf(advice, MT_ADVICE_BYTES, "its names start with \"%s\", so save it without that prefix",
                 quote);
    else
        snprintf(advice, MT_ADVICE_BYTES, "it has none of the names of model %s, so give another file",
                 setup->model->name);
}

const char *mt_advise_on_misfit(const mt_setup *setup, mt_misfit misfit, char advice[MT_ADVICE_BYTES])
{
    char flags[FLAGS_BYTES];
    char new_head[MT_ADVICE_BYTES - FLAGS_BYTES - MT_QUOTE_BYTES] = "";
    if (misfit.wrong_in_head == misfit.wrong && setup->options.trains)
        snprintf(new_head, sizeof new_head,
                 "to train that part anew, leave %s* out of the file and give it as init_model_path; else ",
                 setup->model->graph.optional_prefix);
    if (misfit.found == 0)
        advise_on_other_names(setup, advice);
    else if (list_other_sizes(setup, flags))
        snprintf(advice, MT_ADVICE_BYTES, "%sgive the sizes that it was trained with:%s", new_head, flags);
    else if (misfit.misshapen > 0)
        snprintf(advice, MT_ADVICE_BYTES,
                 "%sgive the settings, and the size of sample, that it was trained with; mixtrain cannot "
                 "read them from it",
                 new_head);
    else
        snprintf(advice, MT_ADVICE_BYTES, "%sgive a file that has them all", new_head);
    return advice;
}

const char *mt_advise_on_spare_tensor(const mt_setup *setup, char advice[MT_ADVICE_BYTES])
{
    char flags[FLAGS_BYTES];
    if (list_other_sizes(setup, flags))
        snprintf(advice, MT_ADVICE_BYTES, "give the sizes that it was trained with:%s", flags);
    else
        snprintf(
            advice, MT_ADVICE_BYTES,
            "it is of a variant of model %s; remove such tensors from it only if the rest can do without",
            setup->model->name);
    return advice;
}
