#include "runtime/algorithm_cache.h"

#include "format/algorithm_file.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define CACHE_NAME "algorithm-cache.json"

/* The files of one source. Where two disagree, the later one wins. */
typedef struct places {
    char paths[3][MT_PATH_MAX];
    int count;
} places;

static void add_place(places *p, const char *folder, const char *name)
{
    mt_error too_long;
    p->count += folder && mt_path_join(p->paths[p->count], folder, name, &too_long) == MT_OK;
}

static bool is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

/* The default has a second place because in a container, save_dir may be the only folder that can be written
 * to. */
static void find_caches(const mt_config *c, places *p)
{
    const char *xdg = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    p->count = 0;
    if (strcmp(c->algorithm_cache, MT_PLACE_OFF) == 0)
        return;
    if (strcmp(c->algorithm_cache, MT_PLACE_AUTO) != 0) {
        add_place(p, "", c->algorithm_cache);
        return;
    }
    if (xdg && xdg[0] == '/')
        add_place(p, xdg, "mixtrain/" CACHE_NAME);
    else if (home && is_folder(home))
        add_place(p, home, ".cache/mixtrain/" CACHE_NAME);
    add_place(p, c->save_dir, CACHE_NAME);
}

/* The records of the run that this one branches from, of the run in save_dir, and of the run whose args.json
 * gave the settings. Flags may override any key, so all keys are asked for that file's name. */
static void find_records(const mt_setup *setup, places *p)
{
    const mt_config *c = &setup->config;
    char folder[MT_PATH_MAX];
    mt_error too_long;
    p->count = 0;
    if (setup->start.kind == MT_START_BRANCH && mt_path_folder(folder, setup->start.path, &too_long) == MT_OK)
        add_place(p, folder, MT_RUN_ALGORITHMS);
    add_place(p, c->save_dir, MT_RUN_ALGORITHMS);
    for (const mt_key *key = mt_config_keys; key->name; key++) {
        const char *origin = mt_settings_origin(setup->settings, key->name);
        if (mt_path_folder(folder, origin, &too_long) != MT_OK || !mt_folder_owns(folder, origin))
            continue;
        if (!mt_folder_owns(c->save_dir, origin) && setup->start.kind != MT_START_CONTINUE)
            add_place(p, folder, MT_RUN_ALGORITHMS);
        return;
    }
}

static void offer(mt_algorithms *algorithms, mt_algorithm_source source, const char *path,
                  const mt_logger *logger)
{
    json_t *machines = NULL;
    mt_error problem;
    if (mt_algorithm_file_read(path, &machines, &problem) != MT_OK)
        mt_log(logger, "algorithms: ignoring %s", problem.message);
    if (!machines)
        return;
    json_t *table = json_object_get(machines, algorithms->machine);
    if (json_object_update(algorithms->offers[source].table, table) == 0)
        mt_log(logger, "algorithms: reading %s", path);
    else
        mt_log(logger, "algorithms: ignoring %s: it has none for this GPU and library (%s)", path,
               algorithms->machine);
    json_decref(machines);
}

void mt_offer_stored_algorithms(const mt_engine *engine)
{
    if (!engine->backend->algorithms)
        return;
    mt_algorithms *algorithms = engine->backend->algorithms(engine->device);
    const mt_setup *setup = engine->setup;
    places files[MT_ALGORITHM_SOURCES] = {0};
    if (setup->options.start != MT_NAMED_WEIGHTS)
        find_records(setup, &files[MT_FROM_RECORD]);
    find_caches(&setup->config, &files[MT_FROM_CACHE]);
    for (mt_algorithm_source source = 0; source < MT_ALGORITHM_SOURCES; source++)
        for (int i = 0; i < files[source].count; i++)
            offer(algorithms, source, files[source].paths[i], &setup->options.logger);
}

/* How many choices that came from a record the cache would have made otherwise. */
static int64_t count_overruled(const mt_algorithms *algorithms)
{
    int64_t count = 0;
    json_t *chosen = algorithms->chosen;
    for (void *at = json_object_iter(chosen); at; at = json_object_iter_next(chosen, at)) {
        const char *problem = json_object_iter_key(at);
        const json_t *cached = json_object_get(algorithms->offers[MT_FROM_CACHE].table, problem);
        const json_t *recorded = json_object_get(algorithms->offers[MT_FROM_RECORD].table, problem);
        count += cached && json_equal(recorded, json_object_iter_value(at)) && !json_equal(recorded, cached);
    }
    return count;
}

void mt_log_algorithm_sources(const mt_engine *engine)
{
    if (!engine->backend->algorithms)
        return;
    const mt_algorithms *algorithms = engine->backend->algorithms(engine->device);
    const mt_algorithm_offer *record = &algorithms->offers[MT_FROM_RECORD];
    const mt_algorithm_offer *cache = &algorithms->offers[MT_FROM_CACHE];
    const mt_logger *logger = &engine->setup->options.logger;
    if (json_object_size(record->table) + json_object_size(cache->table) == 0)
        return;
    int64_t others = (int64_t)json_object_size(algorithms->chosen) - record->taken - cache->taken;
    mt_log(logger, "algorithms: %lld from the earlier run, %lld from the cache, %lld by the heuristic",
           (long long)record->taken, (long long)cache->taken, (long long)others);
    if (record->refused + cache->refused > 0)
        mt_log(logger, "algorithms: ignoring %lld stored ones that do not work here, so the bits may change",
               (long long)record->refused + cache->refused);
    if (count_overruled(algorithms) > 0)
        mt_log(logger, "algorithms: the earlier run's are kept so that its bits repeat; for the tuned ones, "
                       "delete its " MT_RUN_ALGORITHMS);
}

static mt_status make_writable(const char *path, mt_error *err)
{
    char folder[MT_PATH_MAX];
    if (is_folder(path))
        return mt_fail(err, MT_BAD_INPUT, "%s: is a folder; give the name of a file", path);
    MT_TRY(mt_path_folder(folder, path, err));
    MT_TRY(mt_make_folders(folder, err));
    if (access(folder, W_OK | X_OK) != 0)
        return mt_fail(err, MT_BAD_INPUT, "%s: cannot write there (%s); choose another place", folder,
                       strerror(errno));
    return MT_OK;
}

mt_status mt_writable_cache(const mt_setup *setup, char path[MT_PATH_MAX], mt_error *err)
{
    places caches;
    find_caches(&setup->config, &caches);
    if (caches.count == 0)
        return mt_fail(err, MT_BAD_INPUT,
                       "algorithm_cache is %s, which leaves tune nowhere to store its choices: name a file",
                       setup->config.algorithm_cache);
    for (int i = 0; i < caches.count; i++)
        if (make_writable(caches.paths[i], err) == MT_OK)
            return mt_path_join(path, "", caches.paths[i], err);
    return mt_error_prefix(err, "algorithm_cache");
}
