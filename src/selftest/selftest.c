#include "selftest/selftest.h"

#include "runtime/device.h"
#include "settings/unknown.h"

#include <stdio.h>

mt_status mt_selftest_choose(mt_selftest *test, const mt_settings *settings, mt_logger logger, mt_heap *heap,
                             mt_error *err)
{
    int models = 0;
    while (test->registry->models[models])
        models++;
    const mt_key **tables;
    MT_NEW(heap, tables, models + 1, err);
    mt_used_keys *used;
    MT_NEW(heap, used, models + 1, err);
    for (int i = 0; i < models; i++) {
        tables[i] = mt_model_keys(test->registry->models[i]);
        used[i] = (mt_used_keys){tables[i], NULL, test->registry->models[i]->settings.uses};
    }
    mt_config config = {0};
    mt_device *device = NULL;
    MT_TRY(mt_registry_keys(test->registry, heap, &tables[models], err));
    MT_TRY(mt_settings_check_keys(settings, tables, models + 1, err));
    MT_TRY(mt_settings_bind(settings, tables[models], &config, heap, err));
    test->options = mt_device_options_of(&config, logger);
    MT_TRY(mt_open_device(config.device, &test->options, &test->backend, &device, err));
    config.device = test->backend->name;
    used[models] = (mt_used_keys){tables[models], &config, mt_config_uses};
    mt_log_unused_keys(settings, MT_JOB_SELFTEST, used, models + 1, &logger);
    snprintf(test->device, sizeof test->device, "%s", test->backend->describe(device));
    test->backend->close(device);
    return MT_OK;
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
