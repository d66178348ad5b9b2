/* algorithm_file.h - choices of algorithm on disk: the cache, and a run's own record.
 *
 *   {"mixtrain_algorithms": VERSION, "checksum": CRC, "machines": {MACHINE: {PROBLEM: CHOICE}}}
 *
 * The names and the choices are the back end's. The checksum is the CRC-32 of "machines" as compact
 * JSON with sorted keys, so it does not depend on the file's spacing. */
#ifndef MT_FORMAT_ALGORITHM_FILE_H
#define MT_FORMAT_ALGORITHM_FILE_H

#include "base/logger.h"
#include "format/json.h"

/* *machines is a new reference, or NULL if there is no such file. Fails for a file that is damaged
 * or of another version. */
mt_status mt_algorithm_file_read(const char *path, json_t **machines, mt_error *err);
/* Replaces the file by one with a single machine's choices. */
mt_status mt_algorithm_file_write(const char *path, const char *machine, json_t *choices, mt_error *err);
/* Adds to what the file holds. A file that cannot be read is first renamed, with a notice. */
mt_status mt_algorithm_file_merge(const char *path, const char *machine, json_t *choices,
                                  const mt_logger *logger, mt_error *err);

#endif
