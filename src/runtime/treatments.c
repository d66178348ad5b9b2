#include "runtime/treatments.h"

#include "model/prefix_rules.h"

#include <stdio.h>

enum { LIST_BYTES = 1200 };

static bool spares_from_decay(const mt_config *c)
{
    return !c->decay_norms_and_biases && c->weight_decay > 0;
}

bool mt_treatments_differ(const mt_setup *setup)
{
    const mt_config *c = &setup->config;
    return setup->options.trains && (c->freeze || c->lr_multipliers || spares_from_decay(c));
}

/* The length of the longest start of `prefix` that ends in a dot and that some parameter's name shares. */
static size_t known_length(const mt_model_spec *model_spec, const char *prefix)
{
    size_t known = 0;
    for (const mt_parameter *p = model_spec->parameters; p; p = p->next)
        for (size_t i = 0; prefix[i] && prefix[i] == p->name[i]; i++)
            known = prefix[i] == '.' && i >= known ? i + 1 : known;
    return known;
}

/* Lists the prefixes that add one part of a name to the first `known` bytes of `prefix`, each after a space.
 */
static void list_choices(const mt_model_spec *model_spec, const char *prefix, size_t known,
                         char list[LIST_BYTES])
{
    size_t used = 0;
    *list = '\0';
    for (const mt_parameter *p = model_spec->parameters; p && used < LIST_BYTES; p = p->next) {
        if (strncmp(p->name, prefix, known) != 0)
            continue;
        size_t length = known + strcspn(p->name + known, ".");
        length += p->name[length] == '.';
        if (!memmem(list, used, p->name, length))
            used += (size_t)snprintf(list + used, LIST_BYTES - used, " %.*s", (int)length, p->name);
    }
    if (used >= LIST_BYTES)
        memcpy(list + LIST_BYTES - sizeof "...", "...", sizeof "...");
}

static mt_status refuse_idle_rule(const mt_setup *setup, const mt_prefix_rule *rule, mt_error *err)
{
    const mt_model_spec *model_spec = &setup->model_spec;
    if (mt_model_spec_count(model_spec, rule->prefix) > 0)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: \"%s\" has no effect, as longer prefixes cover all its parameters; remove it",
                       rule->key, rule->prefix);
    if (strchr(rule->prefix, '*'))
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: \"%s\" has a *, but a prefix is no pattern: give only the start of the names",
                       rule->key, rule->prefix);
    char choices[LIST_BYTES];
    list_choices(model_spec, rule->prefix, known_length(model_spec, rule->prefix), choices);
    return mt_fail(err, MT_BAD_INPUT, "%s: no parameter of %s starts with \"%s\"; the nearest prefixes are%s",
                   rule->key, setup->model->name, rule->prefix, choices);
}

/* Tells the user what a rule decides, or refuses it if that is nothing. */
static mt_status report_rule(const mt_setup *setup, const mt_prefix_rules *rules, const mt_prefix_rule *rule,
                             mt_error *err)
{
    long long tensors = 0;
    long long values = 0;
    for (const mt_parameter *p = setup->model_spec.parameters; p; p = p->next) {
        if (mt_prefix_rule_for(rules, p->name) == rule) {
            tensors++;
            values += p->rows * p->cols;
        }
    }
    if (tensors == 0)
        return refuse_idle_rule(setup, rule, err);
    char effect[64] = "frozen";
    if (rule->lr_multiplier > 0)
        snprintf(effect, sizeof effect, "at %g times the learning rate", rule->lr_multiplier);
    mt_log(&setup->options.logger, "%s*: %s, %lld parameters in %lld tensors", rule->prefix, effect, values,
           tensors);
    return MT_OK;
}

mt_status mt_assign_treatments(mt_setup *setup, mt_error *err)
{
    mt_model_spec *model_spec = &setup->model_spec;
    mt_prefix_rules rules;
    MT_TRY(mt_prefix_rules_parse(&setup->config, &setup->heap, &rules, err));
    for (int i = 0; i < rules.count; i++)
        MT_TRY(report_rule(setup, &rules, &rules.items[i], err));
    for (mt_parameter *p = model_spec->parameters; p; p = p->next) {
        const mt_prefix_rule *rule = mt_prefix_rule_for(&rules, p->name);
        p->treatment = (mt_treatment){.lr_multiplier = rule ? rule->lr_multiplier : 1,
                                      .decays = p->dims.rank > 1 || !spares_from_decay(&setup->config)};
    }
    if (mt_model_spec_count_frozen(model_spec) == mt_model_spec_count(model_spec, ""))
        return mt_fail(
            err, MT_BAD_INPUT,
            "freeze: \"%.200s\" covers every parameter of %s, which leaves nothing to train; remove a "
            "prefix, or make it longer",
            setup->config.freeze, setup->model->name);
    return mt_model_spec_regroup(model_spec, err);
}
