#include "commands/command.h"

#include "predict/predictor.h"
#include "runtime/inputs.h"
#include "train/open.h"
#include "train/run.h"

#include <stdlib.h>

const char *mt_option(const mt_invocation *call, const char *name)
{
    return json_string_value(json_object_get(call->options, name));
}

mt_status mt_invocation_start(mt_invocation *call, mt_job_options needs, mt_stage stage, mt_error *err)
{
    needs.registry = call->registry;
    needs.logger = call->console.logger;
    return mt_runtime_open(&call->runtime, call->settings, &needs, stage, err);
}

mt_status mt_invocation_open_run(mt_invocation *call, mt_purpose purpose, mt_error *err)
{
    return mt_run_open_with(&call->run, call->registry, call->settings, purpose, call->console.on_event,
                            call->console.logger.listener, err);
}

static const mt_setup *setup_of(const mt_invocation *call)
{
    if (call->predictor)
        return mt_predictor_setup(call->predictor);
    return call->run ? call->run->setup : &call->runtime.setup;
}

mt_status mt_invocation_check_output(mt_invocation *call, const char *path, const mt_file_kind *kind,
                                     const char *setting, mt_error *err)
{
    if (!call->has_job_inputs) {
        MT_TRY(mt_input_files_add(&call->inputs, mt_option(call, "config"), err));
        MT_TRY(mt_list_inputs(setup_of(call), &call->inputs, err));
        call->has_job_inputs = true;
    }
    return mt_check_overwrite(path, kind, &call->inputs, setting, err);
}

void mt_invocation_close(mt_invocation *call)
{
    mt_input_files_free(&call->inputs);
    mt_run_close(call->run);
    mt_predictor_close(call->predictor);
    mt_runtime_close(&call->runtime);
    mt_heap_free(&call->heap);
    mt_settings_destroy(call->settings);
    json_decref(call->options);
    json_decref(call->operands);
    json_decref(call->json);
    json_decref(call->more_json);
    free(call->more_text);
}

json_t *mt_json_number(double value, int digits)
{
    if (value == floor(value) && fabs(value) < 1e18)
        return json_integer((json_int_t)value);
    char text[32];
    snprintf(text, sizeof text, "%.*g", digits, value);
    return isfinite(value) ? json_real(strtod(text, NULL)) : json_null();
}
