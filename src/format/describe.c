/* describe.c - recognise, by their signatures, the files that people give in place of the expected kind. */
#include "format/describe.h"

#include "format/packed.h"
#include "format/utf8.h"

#include <stdio.h>
#include <string.h>

typedef struct signature {
    const char *bytes;
    const char *description;
} signature;

static const char web_page[] = "a web page, probably from a failed download; download the file again";
static const char workbook[] = "a spreadsheet's workbook; save the sheet as CSV, in UTF-8";
static const char pickle[] = "a Python pickle, such as an old PyTorch checkpoint";

static const signature signatures[] = {
    {"version https://git-lfs", "a Git LFS pointer; fetch the real file with `git lfs pull`"},
    {"/annex/objects/", "a git-annex pointer; fetch the real file with `git annex get`"},
    {"<!DOCTYPE", web_page},
    {"<!doctype", web_page},
    {"<html", web_page},
    {"<?xml", web_page},
    {"PK\3\4", "a ZIP archive, such as a NumPy .npz or a PyTorch .pth"},
    {"\x93NUMPY", "a single NumPy array (.npy)"},
    {MT_PACKED_MAGIC,
     "a packed set, which is a train_set_list or valid_set_list; in a list, it must not be named .npz"},
    {"\xd0\xcf\x11\xe0", workbook},
    {"PAR1\x15", "a Parquet file; save the table as CSV"},
    {"\x89HDF", "an HDF5 file"},
    {"\x1f\x8b\x08", "a gzip file; unpack it first"},
    {"\x28\xb5\x2f\xfd", "a zstd file; unpack it first"},
    {"\x80\x02", pickle},
    {"\x80\x03", pickle},
    {"\x80\x04", pickle},
    {"\x80\x05", pickle},
};

/* An .xlsx or .ods file is a ZIP archive, which the name of its first member gives away. */
static bool is_workbook(const char *head, size_t size)
{
    enum { NAME_AT = 30 };
    static const char *const names[] = {"[Content_Types]", "_rels/", "docProps/", "xl/", "mimetype"};
    for (int i = 0; i < MT_COUNT(names); i++)
        if (size >= NAME_AT + strlen(names[i]) && memcmp(head, "PK\3\4", 4) == 0 &&
            memcmp(head + NAME_AT, names[i], strlen(names[i])) == 0)
            return true;
    return false;
}

const char *mt_describe_head(const void *head, size_t size)
{
    if (size == 0)
        return "empty; copy or generate it again";
    /* A safetensors file starts with an 8-byte length, whose upper half is zero, and then '{'. Test it first,
     * since the lower half can look like any signature. */
    if (size >= 9 && memcmp((const char *)head + 4, "\0\0\0\0{", 5) == 0)
        return "a safetensors file";
    if (is_workbook(head, size))
        return workbook;
    for (int i = 0; i < MT_COUNT(signatures); i++) {
        size_t length = strlen(signatures[i].bytes);
        if (size >= length && memcmp(head, signatures[i].bytes, length) == 0)
            return signatures[i].description;
    }
    return NULL;
}

const char *mt_quote(char out[MT_QUOTE_BYTES], const void *text, size_t size)
{
    const uint8_t *bytes = text;
    size_t room = MT_QUOTE_BYTES - sizeof "...";
    size_t kept = size < room ? size : room;
    for (size_t i = 0; i < kept; i++)
        out[i] = (char)(bytes[i] < ' ' || bytes[i] == 0x7f ? '?' : bytes[i]);
    out[kept] = '\0';
    if (kept < size)
        memcpy(out + kept, "...", sizeof "...");
    return out;
}

size_t mt_escape_next(const char **text, char also, char out[MT_ESCAPED_BYTES])
{
    const char *byte = *text;
    const uint32_t code = mt_utf8_next(text);
    const bool is_control = code < ' ' || (code >= 0x7f && code < 0xa0);
    const bool is_invalid = code == MT_REPLACEMENT_CHARACTER && *text == byte + 1;
    size_t size = 0;
    for (; byte < *text; byte++) {
        if (is_control || is_invalid || code == (uint8_t)also)
            size += (size_t)snprintf(out + size, MT_ESCAPED_BYTES - size, "\\x%02x", (uint8_t)*byte);
        else
            out[size++] = *byte;
    }
    return size;
}
