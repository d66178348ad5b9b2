/* outage.h - tell a few bad samples, which may be skipped, from data that has gone away.
 *
 * An outage is a whole epoch of bad samples, or MT_OUTAGE_SAMPLES in a row. A reader that meets a bad sample
 * reads on from there before it skips it. So the stream ends at an outage's first sample, and no batch that
 * the outage has thinned is ever trained on. */
#ifndef MT_DATA_OUTAGE_H
#define MT_DATA_OUTAGE_H

#include "base/error.h"

enum { MT_OUTAGE_SAMPLES = 1000 };

/* One reading thread's view of a stream. */
typedef struct mt_outage_watch {
    /* Reads the sample at a position of the stream, and throws it away. */
    mt_status (*read)(void *reader, int64_t position, mt_error *err);
    void *reader;
    const char *set_name;  /* for the message; NULL if outages are not looked for */
    int64_t epoch_samples; /* positions in each epoch */
    bool joins_epochs;     /* bad samples at an epoch's end and at the next one's start are in a row */
    /* The last bad sample's position, and that of the first good one after it. Both are 0 at first. */
    int64_t last_bad, readable_at;
} mt_outage_watch;

/* Given a bad sample's position and its error in *err, returns whether an outage begins there. If so, it adds
 * that to the message. Does not allocate. */
bool mt_outage_begins(mt_outage_watch *watch, int64_t position, mt_error *err);

#endif
