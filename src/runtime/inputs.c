#include "runtime/inputs.h"

static mt_status list_keys(const mt_setup *setup, const mt_key *table, const void *values,
                           mt_input_files *inputs, mt_error *err)
{
    for (const mt_key *key = table; key->name; key++) {
        MT_TRY(mt_input_files_add(inputs, mt_settings_origin(setup->settings, key->name), err));
        if (key->type == MT_KEY_PATH)
            MT_TRY(
                mt_input_files_add(inputs, *(const char *const *)((const char *)values + key->offset), err));
    }
    return MT_OK;
}

mt_status mt_list_named_inputs(const mt_setup *setup, mt_input_files *inputs, mt_error *err)
{
    const mt_config *c = &setup->config;
    MT_TRY(list_keys(setup, setup->keys, c, inputs, err));
    MT_TRY(list_keys(setup, mt_model_keys(setup->model), setup->model_state, inputs, err));
    MT_TRY(mt_input_files_add(inputs, c->train_set_list, err));
    MT_TRY(mt_input_files_add(inputs, setup->valid_set.count > 0 ? c->valid_set_list : NULL, err));
    return mt_input_files_add(inputs, setup->start.path, err);
}

mt_status mt_list_inputs(const mt_setup *setup, mt_input_files *inputs, mt_error *err)
{
    const mt_file_list *lists[] = {&setup->train_set.files,      &setup->train_set.companions,
                                   &setup->train_set.listings,   &setup->valid_set.files,
                                   &setup->valid_set.companions, &setup->valid_set.listings};
    for (int list = 0; list < MT_COUNT(lists); list++)
        for (int64_t i = 0; i < lists[list]->count; i++)
            MT_TRY(mt_input_files_add(inputs, mt_file_list_path(lists[list], i), err));
    return mt_list_named_inputs(setup, inputs, err);
}
