/* key.h - describe one setting: its name, type, default, range and help.
 *
 * A table of keys drives parsing, `--help` and the reference page. Each key fills one field of a struct. */
#ifndef MT_SETTINGS_KEY_H
#define MT_SETTINGS_KEY_H

#include "base/memory.h"
#include "format/json.h"

/* Each comment gives the C type of the field, and the values that the key accepts. */
typedef enum mt_key_type {
    MT_KEY_INT,    /* int64_t in [least, most] */
    MT_KEY_REAL,   /* double in [least, most] */
    MT_KEY_RATE,   /* double in [0, 1) */
    MT_KEY_BYTES,  /* int64_t in [least, most], written as a number or as "12GiB" */
    MT_KEY_BOOL,   /* bool */
    MT_KEY_CHOICE, /* const char *, one of `choices` */
    MT_KEY_PATH,   /* const char *, an absolute path; NULL if unset */
    MT_KEY_PLACE,  /* const char *: an absolute path, MT_PLACE_AUTO or MT_PLACE_OFF; never NULL */
    MT_KEY_SET,  /* const char *, a data set: an absolute path, "synthetic:..." or MT_IN_MEMORY; NULL if unset
                  */
    MT_KEY_LIST, /* mt_numbers, each in [least, most]; empty if unset */
    MT_KEY_WORDS, /* const char *: text, or a list's words with commas between them; NULL if unset */
    MT_KEY_OBJECT /* const json_t *, owned by the settings; NULL if unset */
} mt_key_type;

enum { MT_MOST_NUMBERS = 256 };

/* The value of an MT_KEY_LIST: the first `count` items of `of`. */
typedef struct mt_numbers {
    int64_t count;
    double of[MT_MOST_NUMBERS];
} mt_numbers;

#define MT_SYNTHETIC_PREFIX "synthetic:"
#define MT_IN_MEMORY "<in memory>" /* the value of a data set that a program hands over; see memory_set.h */
#define MT_PLACE_AUTO "auto"
#define MT_PLACE_OFF "off"

/* One row of a table of keys. A table ends with a row whose name is NULL. */
typedef struct mt_key {
    const char *name; /* the key in a settings file, and the flag after "--" */
    size_t offset;    /* where the key's field is in the struct that the table fills */
    mt_key_type type;
    const char *fallback; /* the default, as a user would write it; NULL if the default is unset */
    const char *help;     /* what the setting does, in whole sentences */
    double least, most;   /* the range, with both ends, for the types that have one */
    const char *choices;  /* for MT_KEY_CHOICE, in lower case: "auto, cpu, cuda" */
    /* The setting does not affect the trained weights, or does so only through something that is recorded
     * separately, as `device` does through the chosen back end. A checkpoint's recipe leaves it out, so it
     * may change when a run is resumed. */
    bool is_incidental;
    /* For a model's key whose default changes what earlier releases did: the value that gives their
     * behaviour. A resumed run and a run's args.json that lack the key have this value. A resumed run keeps
     * the value that it has, but its weights do not pass it on to a new run. */
    const char *former;
} mt_key;

/* Expands to a row's name and offset, for a field of `type` that is named like its key. */
#define MT_FIELD(type, field) #field, offsetof(type, field)
#define MT_INCIDENTAL .is_incidental = true

/* Returns the table's row for the key `name`, or NULL. */
const mt_key *mt_key_find(const mt_key *table, const char *name);
bool mt_key_is_path(const mt_key *key);
/* Returns whether the key is a path or has no default. For such a key, a JSON null stands for the default
 * instead of being an error. */
bool mt_key_may_be_unset(const mt_key *key);
/* Describes the values that the key accepts, such as "a whole number from 1 to 64", and returns `text`. */
const char *mt_key_accepts(const mt_key *key, char *text, size_t size);

/* Checks `value` and stores it in the key's field of `target`. A relative path is resolved against `folder`.
 * Strings are allocated in `heap`. A refusal names the key, the value and what is accepted. */
mt_status mt_key_parse(const mt_key *key, const json_t *value, const char *folder, void *target,
                       mt_heap *heap, mt_error *err);
/* Returns the key's field of `target` as a new JSON value, which mt_key_parse turns back into the same field.
 * Returns NULL for a path that is not valid UTF-8. */
json_t *mt_key_to_json(const mt_key *key, const void *target);
/* Returns the key's default as a new JSON value, in the form that mt_key_to_json gives. Returns NULL if the
 * key is a path, or has no default that parses. */
json_t *mt_key_default(const mt_key *key);
/* The same for the value of a run that does not record the key: its `former` value, else its default. */
json_t *mt_key_unrecorded(const mt_key *key);

#endif
