/* algorithm_file.h - the file of tuned GEMM algorithms, which serves as the algorithm cache and as a run's
 * record of the algorithms that it used.
 *
 *   {"mixtrain_algorithms": VERSION, "checksum": CRC, "machines": {MACHINE: {PROBLEM: CHOICE}}}
 *
 * The back end decides what MACHINE, PROBLEM and CHOICE look like. The checksum is the CRC-32 of "machines"
 * as compact JSON with sorted keys, so it does not depend on the file's spacing. */
#ifndef MT_FORMAT_ALGORITHM_FILE_H
#define MT_FORMAT_ALGORITHM_FILE_H

#include "base/logger.h"
#include "format/json.h"
#include "format/overwrite.h"

extern const mt_file_kind mt_algorithm_file_kind;

/* Sets *machines to a new reference to the file's "machines" object, or to NULL if the file does not exist.
 * Fails with MT_BAD_INPUT if the file is damaged or has another format version. */
mt_status mt_algorithm_file_read(const char *path, json_t **machines, mt_error *err);
/* Replaces the file with one that holds only `choices`, an object {PROBLEM: CHOICE}, for `machine`. */
mt_status mt_algorithm_file_write(const char *path, const char *machine, json_t *choices, mt_error *err);
/* Adds `choices` to those that the file has for `machine`, replacing any for the same problems. A file that
 * cannot be read is first renamed to PATH.ignored-N, and the new name is logged. */
mt_status mt_algorithm_file_merge(const char *path, const char *machine, json_t *choices,
                                  const mt_logger *logger, mt_error *err);

#endif
