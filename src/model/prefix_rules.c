#include "model/prefix_rules.h"

#include <stdlib.h>
#include <string.h>

static const double least_multiplier = 1e-9, greatest_multiplier = 1e6;

/* The most items that a list with commas, which may be NULL, can hold. */
static size_t count_items(const char *list)
{
    size_t count = list != NULL;
    for (; list && *list; list++)
        count += *list == ',';
    return count;
}

/* Cuts the spaces off both ends, in place. */
static char *trimmed(char *text)
{
    text += strspn(text, " ");
    for (char *end = text + strlen(text); end > text && end[-1] == ' ';)
        *--end = '\0';
    return text;
}

/* `number` is the text after the prefix's "=", or NULL if there is none. */
static mt_status parse_multiplier(mt_prefix_rule *rule, char *number, mt_error *err)
{
    if (!number)
        return mt_fail(err, MT_BAD_INPUT, "%s: \"%s\" has no multiplier; expected such as %.*s=0.1",
                       rule->key, rule->prefix, (int)strcspn(rule->prefix, ": "), rule->prefix);
    char *end = NULL;
    number = trimmed(number);
    rule->lr_multiplier = strtod(number, &end);
    if (!*end && rule->lr_multiplier >= least_multiplier && rule->lr_multiplier <= greatest_multiplier)
        return MT_OK;
    return mt_fail(err, MT_BAD_INPUT,
                   "%s: the multiplier of \"%s\" is \"%s\"; expected a number from %g to %g. To leave "
                   "parameters as they are, use freeze",
                   rule->key, rule->prefix, number, least_multiplier, greatest_multiplier);
}

static mt_status add_rules(const char *key, const char *list, bool has_multipliers, mt_heap *heap,
                           mt_prefix_rules *rules, mt_error *err)
{
    char *rest = list ? mt_heap_format(heap, err, "%s", list) : NULL;
    if (list && !rest)
        return MT_NO_MEMORY;
    for (char *item; (item = strsep(&rest, ","));) {
        mt_prefix_rule rule = {key, trimmed(has_multipliers ? strsep(&item, "=") : item)};
        if (!*rule.prefix)
            return mt_fail(err, MT_BAD_INPUT, "%s: has an empty prefix, in \"%.200s\"; remove that item", key,
                           list);
        if (has_multipliers)
            MT_TRY(parse_multiplier(&rule, item, err));
        const mt_prefix_rule *earlier = mt_prefix_rule_for(rules, rule.prefix);
        if (earlier && strcmp(earlier->prefix, rule.prefix) == 0)
            return mt_fail(err, MT_BAD_INPUT, "%s: \"%s\" is already in %s; give each prefix once", key,
                           rule.prefix, earlier->key);
        rules->items[rules->count++] = rule;
    }
    return MT_OK;
}

mt_status mt_prefix_rules_parse(const mt_config *config, mt_heap *heap, mt_prefix_rules *out, mt_error *err)
{
    *out = (mt_prefix_rules){0};
    MT_NEW(heap, out->items, count_items(config->freeze) + count_items(config->lr_multipliers), err);
    MT_TRY(add_rules("freeze", config->freeze, false, heap, out, err));
    return add_rules("lr_multipliers", config->lr_multipliers, true, heap, out, err);
}

const mt_prefix_rule *mt_prefix_rule_for(const mt_prefix_rules *rules, const char *name)
{
    const mt_prefix_rule *longest = NULL;
    for (const mt_prefix_rule *rule = rules->items; rule < rules->items + rules->count; rule++) {
        size_t length = strlen(rule->prefix);
        if (strncmp(name, rule->prefix, length) == 0 && (!longest || length > strlen(longest->prefix)))
            longest = rule;
    }
    return longest;
}
