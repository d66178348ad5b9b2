/* mix.h - draw from the parts of a data set in the ratio of their weights.
 *
 * A share is a range of the set's samples, with a weight. Draws are numbered from the start of the run, and
 * any one can be worked out from its number alone, so a resumed run needs no state. They are dealt to the
 * shares as evenly as whole numbers allow. Each share hands out all its samples before it repeats one. */
#ifndef MT_DATA_MIX_H
#define MT_DATA_MIX_H

#include "base/logger.h"
#include "data/files.h"

typedef struct mt_share {
    int64_t first, count; /* its samples in the set */
    double weight;
    int64_t name;         /* its number in the mix's `names`, or -1 */
    int64_t weight_below; /* once the mix is finished: the sum of the earlier shares' weights, as integers */
} mt_share;

/* A zeroed mix has no shares, which stands for a set without weights. */
typedef struct mt_mix {
    int64_t count;
    mt_share *shares;
    size_t room;
    bool is_open;         /* further samples join the last share */
    int64_t total_weight; /* once the mix is finished: on the scale of `weight_below` */
    mt_file_list names;
} mt_mix;

/* Building. Samples are added in the set's order, and each weighs 1 until it is weighed anew. */

mt_status mt_mix_add(mt_mix *mix, int64_t samples, mt_error *err);
/* Starts a group, for mt_mix_weigh, and returns the number that its first share will have. */
int64_t mt_mix_begin(mt_mix *mix);
/* Ends a group: scales the shares from `first` on to this weight in all, and names those without a name. */
mt_status mt_mix_weigh(mt_mix *mix, int64_t first, double weight, const char *name, mt_error *err);
/* Readies the mix for a set that keeps every step-th sample, and tells the user of its shares under `key`. */
mt_status mt_mix_finish(mt_mix *mix, int64_t step, const char *key, const mt_logger *logger, mt_error *err);
void mt_mix_free(mt_mix *mix);

/* The rest are for a finished mix. */

const char *mt_share_name(const mt_mix *mix, int64_t share);
/* The part of all draws that a share gets. */
double mt_share_fraction(const mt_mix *mix, int64_t share);
/* Returns the sample of draw `number`. With `shuffle`, each pass over a share has an order of its own, which
 * follows from `seed`. Does not allocate. */
int64_t mt_mix_draw(const mt_mix *mix, int64_t number, bool shuffle, uint64_t seed);

#endif
