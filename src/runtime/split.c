#include "runtime/split.h"

#include "runtime/validation.h"

/* The training split is that of train_set_list, unless the user names other data over a run's args.json. */
static bool takes_train_set_list(const mt_setup *setup, mt_data_split split)
{
    const mt_config *c = &setup->config;
    if (!c->train_set_list || !c->valid_set_list)
        return c->train_set_list != NULL;
    return split == MT_SPLIT_TRAIN && (!mt_settings_is_recorded(setup->settings, "train_set_list") ||
                                       mt_settings_is_recorded(setup->settings, "valid_set_list"));
}

/* A file that is gone counts too, so that the error names it. */
static bool is_path(const char *where)
{
    return where && strcmp(where, MT_IN_MEMORY) != 0 && !mt_names_synthetic_set(where);
}

mt_status mt_follow_split(const mt_setup *setup, mt_set_spec *spec, const char **where, mt_error *err)
{
    const char *name = setup->config.split;
    const char *origin = mt_settings_origin(setup->settings, "split");
    spec->split = MT_SPLIT_AUTO;
    while (strcmp(mt_split_name(spec->split), name) != 0)
        spec->split++;
    if (spec->split != MT_SPLIT_AUTO && setup->options.start != MT_RUN_TO_EVALUATE)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: split is %s, but only eval and predict take a split: leave it out", origin, name);
    if (mt_holds_out_share(setup) &&
        spec->split != MT_SPLIT_TEST) { /* both are parts of the training split */
        spec->split = MT_SPLIT_TRAIN;
        spec->key = "train_set_list";
        *where = setup->config.train_set_list;
        return MT_OK;
    }
    if (!*where && spec->format && spec->format->splits_in_time && is_path(setup->config.train_set_list)) {
        spec->key = "train_set_list";
        *where = setup->config.train_set_list;
        return MT_OK;
    }
    if (spec->split == MT_SPLIT_AUTO)
        return MT_OK;
    mt_data_split usual = MT_SPLIT_VALID; /* the split that the set is, if its data names none */
    if (takes_train_set_list(setup, spec->split)) {
        usual = MT_SPLIT_TRAIN;
        spec->key = "train_set_list";
        *where = setup->config.train_set_list;
        mt_log(spec->logger, "split %s: taken from train_set_list", name);
    }
    spec->needs_named_split = spec->split != usual;
    if (!*where || !spec->needs_named_split ||
        (spec->format && spec->format->has_splits && !mt_names_synthetic_set(*where)))
        return MT_OK;
    return mt_fail(err, MT_BAD_INPUT,
                   "%s: split is %s, but %s (%s) is one set, with no named splits: give the samples that you "
                   "want as --valid_set_list, and leave split out",
                   origin, name, spec->key, *where);
}
