#include "selftest/selftest.h"

#include "runtime/engine.h"

#include <stdio.h>

static mt_status read_config(mt_setup *setup, const mt_settings *settings, mt_error *err)
{
    int models = 0;
    while (mt_models[models])
        models++;
    /* Any run's settings file will do, though only its choice of device is used. */
    const mt_key **tables;
    MT_NEW(&setup->heap, tables, models + 1, err);
    for (int i = 0; i < models; i++)
        tables[i] = mt_models[i]->keys;
    tables[models] = mt_config_keys;
    MT_TRY(mt_settings_check_keys(settings, tables, models + 1, err));
    return mt_settings_bind(settings, mt_config_keys, &setup->config, &setup->heap, err);
}

mt_status mt_selftest_choose(mt_selftest *test, const mt_settings *settings, mt_logger logger, mt_error *err)
{
    mt_setup setup = {.options.logger = logger};
    mt_engine engine = {0};
    mt_status status = read_config(&setup, settings, err);
    if (status == MT_OK)
        status = mt_engine_open(&engine, &setup, err);
    if (status == MT_OK) {
        snprintf(test->instructions, sizeof test->instructions, "%s", setup.config.cpu_instructions);
        snprintf(test->device, sizeof test->device, "%s", engine.backend->describe(engine.device));
        test->backend = engine.backend;
        test->options = (mt_device_options){mt_setup_threads(&setup), test->instructions, logger};
    }
    mt_engine_close(&engine);
    mt_heap_free(&setup.heap);
    return status;
}

void mt_selftest_report(mt_selftest *test, mt_check check)
{
    check.passed = check.error <= check.limit;
    check.note = check.passed ? "" : check.note;
    test->passed += check.passed;
    test->failed += !check.passed;
    test->on_check(test->listener, &check);
}

/* One thread: the cases are small, and the reference should have little that can go wrong. */
mt_device_options mt_selftest_reference(const mt_selftest *test)
{
    return (mt_device_options){1, "portable", test->options.logger};
}
