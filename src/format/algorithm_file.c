#include "format/algorithm_file.h"

#include "format/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FORMAT_VERSION = 1 };
static const char version_key[] = "mixtrain_algorithms";

const mt_file_kind mt_algorithm_file_kind = {"file of algorithms", .mark = version_key};

static mt_status out_of_memory(const char *path, mt_error *err)
{
    return mt_fail(err, MT_NO_MEMORY, "%s: out of host memory for its algorithms", path);
}

static mt_status checksum_of(const char *path, const json_t *machines, json_int_t *checksum, mt_error *err)
{
    char *text = json_dumps(machines, JSON_COMPACT | JSON_SORT_KEYS);
    if (!text)
        return out_of_memory(path, err);
    *checksum = libdeflate_crc32(0, text, strlen(text));
    free(text);
    return MT_OK;
}

static mt_status verify(const char *path, const json_t *file, mt_error *err)
{
    const json_t *version = json_object_get(file, version_key);
    const json_t *machines = json_object_get(file, "machines");
    if (!json_is_integer(version))
        return mt_fail(err, MT_BAD_INPUT, "%s: is not a file of algorithms", path);
    if (json_integer_value(version) != FORMAT_VERSION)
        return mt_fail(err, MT_BAD_INPUT, "%s: has format version %lld, and this program reads version %d",
                       path, (long long)json_integer_value(version), FORMAT_VERSION);
    json_int_t checksum = -1;
    if (json_is_object(machines))
        MT_TRY(checksum_of(path, machines, &checksum, err));
    if (checksum < 0 || checksum != json_integer_value(json_object_get(file, "checksum")))
        return mt_fail(err, MT_BAD_INPUT, "%s: is damaged: its checksum does not match", path);
    return MT_OK;
}

mt_status mt_algorithm_file_read(const char *path, json_t **machines, mt_error *err)
{
    json_t *file = NULL;
    *machines = NULL;
    if (!mt_file_exists(path))
        return MT_OK;
    MT_TRY(mt_json_load(path, &file, err));
    mt_status status = verify(path, file, err);
    if (status == MT_OK)
        *machines = json_incref(json_object_get(file, "machines"));
    json_decref(file);
    return status;
}

/* Adds `choices` to `machines` and saves the result. Steals the reference to `machines`, which may be
 * NULL. */
static mt_status save_with(const char *path, json_t *machines, const char *machine, json_t *choices,
                           mt_error *err)
{
    machines = machines ? machines : json_object();
    if (!json_is_object(json_object_get(machines, machine)))
        json_object_set_new(machines, machine, json_object());
    json_int_t checksum = 0;
    mt_status status = json_object_update(json_object_get(machines, machine), choices) == 0
                           ? checksum_of(path, machines, &checksum, err)
                           : out_of_memory(path, err);
    json_t *file =
        json_pack("{s:i, s:I, s:o}", version_key, FORMAT_VERSION, "checksum", checksum, "machines", machines);
    if (status == MT_OK)
        status = file ? mt_json_save(path, file, err) : out_of_memory(path, err);
    json_decref(file);
    return status;
}

mt_status mt_algorithm_file_write(const char *path, const char *machine, json_t *choices, mt_error *err)
{
    return save_with(path, NULL, machine, choices, err);
}

/* Renames an unreadable file instead of overwriting it. It may be a newer release's cache. */
static mt_status set_aside(const char *path, const mt_logger *logger, mt_error *err)
{
    char aside[MT_PATH_MAX + 32];
    struct stat info;
    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode))
        return MT_OK;
    int number = 1;
    do
        snprintf(aside, sizeof aside, "%s.ignored-%d", path, number++);
    while (mt_file_exists(aside));
    if (rename(path, aside) != 0)
        return mt_fail(err, MT_IO_ERROR, "%s: cannot move it aside: %s", path, strerror(errno));
    mt_log(logger, "the file that was ignored is now %s", aside);
    return MT_OK;
}

static mt_status merge(const char *path, const char *machine, json_t *choices, const mt_logger *logger,
                       mt_error *err)
{
    json_t *machines = NULL;
    mt_status status = mt_algorithm_file_read(path, &machines, err);
    MT_TRY(status == MT_BAD_INPUT ? set_aside(path, logger, err) : status);
    return save_with(path, machines, machine, choices, err);
}

/* Writers take turns through a lock on the folder, where the file system has locks. Readers need no lock,
 * since the file is replaced atomically. */
mt_status mt_algorithm_file_merge(const char *path, const char *machine, json_t *choices,
                                  const mt_logger *logger, mt_error *err)
{
    char folder[MT_PATH_MAX];
    MT_TRY(mt_path_folder(folder, path, err));
    int lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock >= 0)
        flock(lock, LOCK_EX);
    mt_status status = merge(path, machine, choices, logger, err);
    if (lock >= 0)
        close(lock);
    return status;
}
