/* spelling.h - find the name that a user meant by one that is not known. */
#ifndef MT_SETTINGS_SPELLING_H
#define MT_SETTINGS_SPELLING_H

#include "base/error.h"

/* A search for the known name that is nearest to `given`. Start it as {given}, and offer it each name. */
typedef struct mt_spelling {
    const char *given;
    const char *nearest; /* NULL while no name is close */
    int64_t distance;    /* of `nearest`, in edits */
    const char *longer;  /* the last name of which `given` is some of the words */
    int longer_count;    /* how many such names there were */
} mt_spelling;

/* `known` must outlive the search. */
void mt_spelling_offer(mt_spelling *search, const char *known);
/* Returns the name that is meant, or NULL if none is close. A name is close if it differs in case or by a few
 * edits, if `given` is its initials ("lr" for learning_rate), or if it is the only one that has the words of
 * `given` ("epochs" for train_epochs). */
const char *mt_spelling_result(const mt_spelling *search);

#endif
