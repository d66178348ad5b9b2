/* tokenize.c - `trainer tokenize`. tokenizer/job.h does the work; this file turns its result into JSON. */
#include "commands/command.h"
#include "tokenizer/job.h"

/* Appends a new empty list to `parent`, and returns it; NULL if memory ran out. */
static json_t *add_list(json_t *parent)
{
    json_t *list = json_array();
    return json_array_append_new(parent, list) == 0 ? list : NULL;
}

/* Gives {"ids": [chunks][ids]}, or after decoding {"actions": [chunks][steps][dims]}. */
static mt_status list_chunks(const mt_tokenize_job *job, json_t **out, mt_error *err)
{
    json_t *chunks = json_array();
    const float *action = job->actions;
    int failed = 0;
    for (int64_t c = 0; c < job->chunks; c++) {
        json_t *chunk = add_list(chunks);
        for (int64_t i = job->starts[c]; !job->decodes && i < job->starts[c + 1]; i++)
            failed |= json_array_append_new(chunk, json_integer(job->ids[i]));
        for (int64_t step = 0; job->decodes && step < job->steps; step++) {
            json_t *row = add_list(chunk);
            for (int64_t col = 0; col < job->dims; col++)
                failed |= json_array_append_new(row, mt_json_number(*action++, 9));
        }
    }
    *out = failed ? NULL : json_pack("{s:O}", job->decodes ? "actions" : "ids", chunks);
    json_decref(chunks);
    return *out ? MT_OK : mt_fail(err, MT_NO_MEMORY, "out of host memory for the JSON: use --out FILE");
}

static mt_status tokenize(mt_invocation *call, mt_error *err)
{
    mt_tokenize_job job = {mt_option(call, "fit") != NULL,
                           mt_option(call, "decode") != NULL,
                           mt_option(call, "relaxed") != NULL,
                           mt_option(call, "out"),
                           call->console.logger,
                           &call->inputs};
    MT_TRY(mt_input_files_add(&call->inputs, mt_option(call, "config"), err));
    mt_status status = mt_tokenize(&job, call->settings, err);
    call->figures = job.figures;
    if (status == MT_OK && mt_option(call, "json") && !job.out && !job.fits)
        status = list_chunks(&job, &call->json, err);
    mt_tokenize_free(&job);
    return status;
}

static const mt_flag flags[] = {
    {"out", "FILE", "Write the tokens here, as .npz. Without it, --json prints the ids."},
    {"fit", NULL, "First fit a tokenizer to the actions, and save it in tokenizer_path."},
    {"decode", NULL, "Turn tokens back into actions."},
    {"relaxed", NULL, "With --decode, accept a wrong number of coefficients."},
    {NULL},
};

const mt_command mt_tokenize_command = {
    "tokenize",
    tokenize,
    "Fit a FAST tokenizer, encode actions or decode them.",
    flags,
    mt_tokenize_keys,
    .usage = "--tokenizer_path DIR --in FILE",
    .details = "Without --fit or --decode, it encodes the actions. It takes no model's keys.",
};
