/* packed_set.h - the check of a packed file that every reader of one makes. */
#ifndef MT_DATA_PACKED_SET_H
#define MT_DATA_PACKED_SET_H

#include "format/packed.h"

/* Refuses records of another kind than `kind`, which may be NULL, or of a later version. */
mt_status mt_packed_require(const mt_packed *packed, const char *kind, uint32_t version,
                            const char *model_name, mt_error *err);

#endif
