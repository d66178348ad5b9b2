/* prefix_rules.h - the keys freeze and lr_multipliers, as one list of rules over parameters' names. */
#ifndef MT_MODEL_PREFIX_RULES_H
#define MT_MODEL_PREFIX_RULES_H

#include "model/config.h"

typedef struct mt_prefix_rule {
    const char *key;      /* the setting that gave it */
    const char *prefix;   /* not empty, and no other rule has the same */
    double lr_multiplier; /* 0 for a rule of freeze, and else above 0 */
} mt_prefix_rule;

typedef struct mt_prefix_rules {
    mt_prefix_rule *items;
    int count;
} mt_prefix_rules;

/* Parses the two keys, either of which may be unset. The rules are allocated in `heap`. */
mt_status mt_prefix_rules_parse(const mt_config *config, mt_heap *heap, mt_prefix_rules *out, mt_error *err);
/* The rule with the longest prefix that `name` starts with, or NULL if there is none. */
const mt_prefix_rule *mt_prefix_rule_for(const mt_prefix_rules *rules, const char *name);

#endif
