/* npz.c - a .npz file is a ZIP archive of .npy files.
 *
 * Names resolve as in NumPy: a member called exactly NAME is preferred to NAME.npy, and if two members have
 * the same name, the later one is used. */
#include "format/npz.h"

#include "base/numeric.h"
#include "format/describe.h"
#include "format/npy.h"
#include "format/zip.h"

#include <stdio.h>
#include <string.h>

struct mt_npz {
    mt_heap heap;
    mt_zip zip;
};

mt_status mt_npz_create(mt_npz **out, size_t max_array_bytes, mt_error *err)
{
    *out = NULL;
    mt_heap heap = {0};
    mt_npz *npz = NULL;
    MT_NEW(&heap, npz, 1, err);
    npz->heap = heap;
    mt_status status = mt_zip_init(&npz->zip, &npz->heap, max_array_bytes, err);
    if (status == MT_OK)
        *out = npz;
    else
        mt_npz_destroy(npz);
    return status;
}

mt_status mt_npz_create_for(mt_npz **out, const char *path, mt_error *err)
{
    MT_TRY(mt_npz_create(out, 0, err));
    MT_TRY(mt_npz_open(*out, path, err));
    const uint64_t most_possible = (*out)->zip.members_end * MT_MOST_INFLATION;
    uint64_t largest = 0;
    mt_zip_member member;
    for (size_t cursor = 0; mt_zip_next(&(*out)->zip, &cursor, &member);)
        largest = member.bytes > largest && member.bytes <= most_possible ? member.bytes : largest;
    mt_npz_destroy(*out);
    MT_TRY(mt_npz_create(out, largest, err));
    return mt_npz_open(*out, path, err);
}

void mt_npz_destroy(mt_npz *npz)
{
    if (!npz)
        return;
    mt_zip_release(&npz->zip);
    mt_heap_free(&npz->heap);
}

size_t mt_npz_host_bytes(size_t max_array_bytes)
{
    return sizeof(mt_npz) + mt_zip_buffer_bytes(max_array_bytes);
}

mt_status mt_npz_open(mt_npz *npz, const char *path, mt_error *err)
{
    return mt_zip_open(&npz->zip, path, err);
}

static size_t length_without_suffix(mt_bytes name)
{
    bool has_suffix = name.size >= 4 && memcmp((const char *)name.data + name.size - 4, ".npy", 4) == 0;
    return has_suffix ? name.size - 4 : name.size;
}

static bool find(const mt_npz *npz, const char *name, mt_zip_member *out)
{
    size_t length = strlen(name);
    bool found = false;
    bool found_exact = false;
    mt_zip_member member;
    for (size_t cursor = 0; mt_zip_next(&npz->zip, &cursor, &member);) {
        bool exact = member.name.size == length;
        bool candidate = exact || (!found_exact && length_without_suffix(member.name) == length);
        if (candidate && memcmp(member.name.data, name, length) == 0) {
            *out = member;
            found = true;
            found_exact = exact;
        }
    }
    return found;
}

bool mt_npz_has(const mt_npz *npz, const char *name)
{
    mt_zip_member member;
    return find(npz, name, &member);
}

bool mt_npz_has_only(const mt_npz *npz, char name[MT_NPZ_NAMES_BYTES])
{
    size_t cursor = 0;
    mt_zip_member member;
    if (!mt_zip_next(&npz->zip, &cursor, &member) || cursor < npz->zip.directory.size)
        return false;
    snprintf(name, MT_NPZ_NAMES_BYTES, "%.*s", (int)length_without_suffix(member.name),
             (const char *)member.name.data);
    return true;
}

const char *mt_npz_names(const mt_npz *npz, char names[MT_NPZ_NAMES_BYTES])
{
    memcpy(names, "none", sizeof "none");
    size_t used = 0;
    mt_zip_member member;
    for (size_t cursor = 0; mt_zip_next(&npz->zip, &cursor, &member);) {
        char quote[MT_QUOTE_BYTES];
        bool full = used + sizeof quote + sizeof ", , ..." > MT_NPZ_NAMES_BYTES;
        const char *next =
            full ? "..." : mt_quote(quote, member.name.data, length_without_suffix(member.name));
        used += (size_t)snprintf(names + used, MT_NPZ_NAMES_BYTES - used, "%s%s", used ? ", " : "", next);
        if (full)
            break;
    }
    return names;
}

static mt_status require(const mt_npz *npz, const char *name, mt_zip_member *member, mt_error *err)
{
    char names[MT_NPZ_NAMES_BYTES];
    if (find(npz, name, member))
        return MT_OK;
    return mt_fail(err, MT_BAD_INPUT, "%s: has no array %s; it has %s", npz->zip.path, name,
                   mt_npz_names(npz, names));
}

static mt_status parse(const mt_npz *npz, const char *name, mt_bytes npy, mt_array *array, mt_error *err)
{
    if (mt_npy_parse(npy.data, npy.size, array, err) != MT_OK)
        return mt_error_prefix(err, "%s: %s", npz->zip.path, name);
    return MT_OK;
}

mt_status mt_npz_load(mt_npz *npz, const char *name, mt_array *array, mt_error *err)
{
    mt_zip_member member;
    mt_bytes npy;
    MT_TRY(require(npz, name, &member, err));
    MT_TRY(mt_zip_read(&npz->zip, &member, &npy, err));
    return parse(npz, name, npy, array, err);
}

mt_status mt_npz_load_into(mt_npz *npz, const char *name, mt_heap *heap, mt_array *array,
                           int64_t *scratch_bytes, mt_error *err)
{
    mt_zip_member member;
    mt_bytes npy;
    MT_TRY(require(npz, name, &member, err));
    MT_TRY(mt_zip_read_into(&npz->zip, &member, heap, &npy, err));
    *scratch_bytes = mt_max(*scratch_bytes, (int64_t)mt_zip_scratch_bytes(&member));
    return parse(npz, name, npy, array, err);
}
