/* symbols.c - read the running program's ELF symbol table, once.
 *
 * It is the only record of a kernel's name, and of where each __shared__ array starts and ends. */
#include "symbols.h"

#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define SHARED_TAG "gpusim_shared"

/* From the C++ runtime. */
char *demangle(const char *name, char *buffer, size_t *length, int *status) __asm__("__cxa_demangle");

static gpusim_symbol *symbols;
static size_t symbol_count;

/* The program itself is always listed first. */
static int note_load_address(struct dl_phdr_info *object, size_t size, void *result)
{
    (void)size;
    *(uintptr_t *)result = object->dlpi_addr;
    return 1;
}

/* Never unmapped: the names point into it. */
static const char *map_program(void)
{
    int file = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return NULL;
    struct stat status;
    void *image = MAP_FAILED;
    if (fstat(file, &status) == 0)
        image = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    return image == MAP_FAILED ? NULL : image;
}

static void add_symbols(const Elf64_Sym *table, size_t count, const char *names)
{
    uintptr_t load_address = 0;
    dl_iterate_phdr(note_load_address, &load_address);
    for (const Elf64_Sym *entry = table; entry < table + count; entry++) {
        const char *name = names + entry->st_name;
        bool shared = ELF64_ST_TYPE(entry->st_info) == STT_OBJECT && strstr(name, SHARED_TAG);
        if (!shared && ELF64_ST_TYPE(entry->st_info) != STT_FUNC)
            continue;
        symbols = gpusim_grow(symbols, symbol_count, sizeof *symbols);
        symbols[symbol_count++] =
            (gpusim_symbol){{load_address + entry->st_value, entry->st_size}, name, shared};
    }
}

static void load_symbols(void)
{
    const char *image = map_program();
    if (!image)
        return;
    const Elf64_Ehdr *header = (const void *)image;
    const Elf64_Shdr *sections = (const void *)(image + header->e_shoff);
    for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++)
        if (section->sh_type == SHT_SYMTAB)
            add_symbols((const void *)(image + section->sh_offset), section->sh_size / sizeof(Elf64_Sym),
                        image + sections[section->sh_link].sh_offset);
}

const gpusim_symbol *gpusim_find_symbol(uintptr_t address)
{
    if (!symbols)
        load_symbols();
    for (size_t i = 0; symbols && i < symbol_count; i++)
        if (gpusim_span_holds(symbols[i].span, address, 1))
            return &symbols[i];
    return NULL;
}

/* A static local of the function _ZNAME is mangled as _ZZNAME, then E, then its own name. */
size_t gpusim_shared_bytes_in(const gpusim_symbol *function)
{
    if (strncmp(function->mangled_name, "_Z", 2) != 0)
        return 0;
    const char *owner = function->mangled_name + 2;
    size_t length = strlen(owner);
    size_t bytes = 0;
    for (size_t i = 0; i < symbol_count; i++) {
        const char *name = symbols[i].mangled_name;
        if (symbols[i].is_shared_array && strncmp(name, "_ZZ", 3) == 0 &&
            strncmp(name + 3, owner, length) == 0 && name[3 + length] == 'E')
            bytes += symbols[i].span.bytes;
    }
    return bytes;
}

/* Step back from `end` to just after the nearest character of `stops` that is outside brackets. */
static char *scan_back(const char *text, char *end, const char *stops)
{
    for (int depth = 0; end > text; end--) {
        depth += (end[-1] == '>' || end[-1] == ')') - (end[-1] == '<' || end[-1] == '(');
        if (depth == 0 && strchr(stops, end[-1]))
            break;
    }
    return end;
}

char *gpusim_short_name(const char *mangled_name)
{
    int status = 0;
    char *text = demangle(mangled_name, NULL, NULL, &status);
    if (status != 0 || !text) {
        size_t bytes = strlen(mangled_name) + 1;
        return memcpy(gpusim_zeroed(bytes), mangled_name, bytes);
    }
    char *end = strstr(text, "[abi:" SHARED_TAG);
    if (!end)
        end = text + strlen(text);
    if (end[-1] == ')')
        end = scan_back(text, end, "(") - 1;
    *end = '\0';
    const char *start = scan_back(text, end, " :");
    return memmove(text, start, strlen(start) + 1);
}
