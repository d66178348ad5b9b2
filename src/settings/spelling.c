#include "settings/spelling.h"

#include "base/numeric.h"

#include <ctype.h>
#include <string.h>

enum { LONGEST = 63 };

static int folded(char c)
{
    return c == '-' || c == ' ' ? '_' : tolower((unsigned char)c);
}

/* Returns how many characters must be inserted, deleted, replaced or swapped with a neighbour to turn the
 * first LONGEST of `a` into those of `b`: the optimal string alignment distance. */
static int64_t edit_distance(const char *a, const char *b)
{
    int64_t d[LONGEST + 1][LONGEST + 1] = {{0}};
    int64_t rows = (int64_t)strnlen(a, LONGEST);
    int64_t cols = (int64_t)strnlen(b, LONGEST);
    for (int64_t i = 0; i <= LONGEST; i++)
        d[i][0] = d[0][i] = i;
    for (int64_t i = 1; i <= rows; i++) {
        for (int64_t j = 1; j <= cols; j++) {
            d[i][j] = mt_min(d[i - 1][j - 1] + (folded(a[i - 1]) != folded(b[j - 1])),
                             1 + mt_min(d[i - 1][j], d[i][j - 1]));
            if (i > 1 && j > 1 && folded(a[i - 1]) == folded(b[j - 2]) &&
                folded(a[i - 2]) == folded(b[j - 1]))
                d[i][j] = mt_min(d[i][j], d[i - 2][j - 2] + 1);
        }
    }
    return d[rows][cols];
}

/* The most edits by which a name of this length may differ from the one that it is taken for. */
static int64_t most_edits(size_t length)
{
    return (length >= 3) + (length >= 8) + (length >= 16);
}

static bool spells_initials(const char *letters, const char *words)
{
    for (const char *at = words; *at; at++)
        if ((at == words || at[-1] == '_') && *letters++ != *at)
            return false;
    return *letters == '\0' && strchr(words, '_');
}

static bool has_words(const char *name, const char *words)
{
    size_t length = strlen(words);
    for (const char *at = name; *at; at++)
        if ((at == name || at[-1] == '_') && strncmp(at, words, length) == 0 &&
            (at[length] == '\0' || at[length] == '_'))
            return true;
    return false;
}

void mt_spelling_offer(mt_spelling *search, const char *known)
{
    int64_t distance = spells_initials(search->given, known) ? 0 : edit_distance(search->given, known);
    if (distance <= most_edits(strlen(search->given)) && (!search->nearest || distance < search->distance)) {
        search->nearest = known;
        search->distance = distance;
    }
    if (has_words(known, search->given)) {
        search->longer = known;
        search->longer_count++;
    }
}

const char *mt_spelling_result(const mt_spelling *search)
{
    if (search->nearest)
        return search->nearest;
    return search->longer_count == 1 ? search->longer : NULL;
}
