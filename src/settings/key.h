/* key.h - one row of a settings table. Tables drive parsing, `--help` and the reference page. */
#ifndef MT_SETTINGS_KEY_H
#define MT_SETTINGS_KEY_H

#include "base/memory.h"
#include "format/json.h"

typedef enum mt_key_type {
    MT_KEY_INT,    /* int64_t in [least, most] */
    MT_KEY_REAL,   /* double in [least, most] */
    MT_KEY_RATE,   /* double in [0, 1) */
    MT_KEY_BYTES,  /* int64_t in [least, most], written as a number or as "12GiB" */
    MT_KEY_BOOL,   /* bool */
    MT_KEY_CHOICE, /* const char *, one of `choices` */
    MT_KEY_PATH,   /* const char *, absolute; NULL if unset */
    MT_KEY_PLACE,  /* a path, MT_PLACE_AUTO or MT_PLACE_OFF; never NULL */
    MT_KEY_SET,    /* a path, or a generated data set */
    MT_KEY_LIST,   /* mt_numbers, each in [least, most]; empty if unset */
    MT_KEY_OBJECT  /* const json_t *, which lasts as long as the settings; NULL if unset */
} mt_key_type;

enum { MT_MOST_NUMBERS = 256 };

typedef struct mt_numbers {
    int64_t count;
    double of[MT_MOST_NUMBERS];
} mt_numbers;

#define MT_SYNTHETIC_PREFIX "synthetic:"
#define MT_PLACE_AUTO "auto"
#define MT_PLACE_OFF "off"

/* A table ends with a row that has no name. */
typedef struct mt_key {
    const char *name;
    size_t offset; /* of its field in the struct that the table fills */
    mt_key_type type;
    const char *fallback; /* the default, as a user would write it; NULL: unset */
    const char *help;
    double least, most;
    const char *choices; /* "auto, cpu, cuda" */
    /* It changes no trained weight, or only through what it resolves to. So checkpoints leave it out. */
    bool is_incidental;
} mt_key;

/* The first two columns of a row, for a field named like its key. */
#define MT_FIELD(type, field) #field, offsetof(type, field)
#define MT_INCIDENTAL .is_incidental = true

/* Whether null, as well as "", leaves it unset. */
bool mt_key_may_be_unset(const mt_key *key);
/* Writes what the key accepts, such as "a whole number from 1 to 64", and returns `text`. */
const char *mt_key_accepts(const mt_key *key, char *text, size_t size);

/* Store `value` in the key's field of `target`. A relative path starts at `folder`. */
mt_status mt_key_parse(const mt_key *key, const json_t *value, const char *folder, void *target,
                       mt_heap *heap, mt_error *err);
/* The key's field of `target` as a new JSON value that parses back to the same. */
json_t *mt_key_to_json(const mt_key *key, const void *target);
/* Likewise its default. NULL if that is a path. */
json_t *mt_key_default(const mt_key *key);

#endif
