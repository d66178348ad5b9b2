#include "cli/tokenize.h"

#include "tokenizer/job.h"

#include <stdio.h>

static void print_ids(const mt_tokenize_job *job)
{
    printf("{\"ids\": [");
    for (int64_t chunk = 0; chunk < job->chunks; chunk++) {
        printf(chunk ? ", [" : "[");
        for (int64_t i = job->starts[chunk]; i < job->starts[chunk + 1]; i++)
            printf(i > job->starts[chunk] ? ", %d" : "%d", job->ids[i]);
        printf("]");
    }
    printf("]}\n");
}

static void print_actions(const mt_tokenize_job *job)
{
    const float *value = job->actions;
    printf("{\"actions\": [");
    for (int64_t chunk = 0; chunk < job->chunks; chunk++) {
        printf(chunk ? ", [" : "[");
        for (int64_t step = 0; step < job->steps; step++) {
            printf(step ? ", [" : "[");
            for (int64_t col = 0; col < job->dims; col++)
                printf(col ? ", %.9g" : "%.9g", (double)*value++);
            printf("]");
        }
        printf("]");
    }
    printf("]}\n");
}

mt_status mt_tokenize_command(const mt_arguments *a, mt_display *display, mt_error *err)
{
    mt_tokenize_job job = {a->fit, a->decode, a->relaxed, a->out, {mt_display_notice, display}};
    mt_status status = mt_tokenize(&job, a->settings, err);
    if (status == MT_OK && a->json && !a->out && !a->fit)
        (a->decode ? print_actions : print_ids)(&job);
    else if (status == MT_OK)
        mt_print_figures(mt_figures_of(&job.figures), a->json);
    mt_tokenize_free(&job);
    return status;
}
