/* sidecar.h - NAME.json beside a sample's file NAME.npz, in which its maker may mark it as unfit. */
#ifndef MT_DATA_SIDECAR_H
#define MT_DATA_SIDECAR_H

#include "data/files.h"
#include "format/json.h"

typedef enum mt_verdict {
    MT_UNMARKED, /* there is no sidecar, or it has no mark */
    MT_MARKED,
    MT_UNCLEAR /* it cannot be read, or is a list, as a sequence's is */
} mt_verdict;

/* Gives a file's sidecar, which the caller releases with json_decref, or NULL if it has none. */
mt_status mt_sidecar_load(const char *file, json_t **notes, mt_error *err);
/* Reads the sidecars of those of the files that the filter accepts, on up to `threads` threads. `verdicts`
 * comes zeroed, with a place for each file. */
mt_status mt_judge_sidecars(const mt_file_list *files, const mt_file_filter *filter, int threads,
                            mt_verdict *verdicts, mt_error *err);

#endif
