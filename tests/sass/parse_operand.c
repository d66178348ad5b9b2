/* parse_operand.c - read one operand as cuobjdump prints it. Every character must be understood. */
#include "sass/instruction.h"

#include "gpusim/control.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Each take function moves *at past what it reads, and leaves *at alone if it returns false. */

static bool take(const char **at, const char *word)
{
    size_t length = strlen(word);
    bool found = strncmp(*at, word, length) == 0;
    *at += found ? length : 0;
    return found;
}

/* `prefix`, then a number below `limit`. *index becomes `first` plus that number. */
static bool take_numbered(const char **at, const char *prefix, int limit, int first, uint16_t *index)
{
    const char *digits = *at;
    if (!take(&digits, prefix) || !isdigit((unsigned char)*digits))
        return false;
    char *end = NULL;
    long number = strtol(digits, &end, 10);
    if (number >= limit)
        return false;
    *index = (uint16_t)(first + number);
    *at = end;
    return true;
}

static bool take_uniform_register(const char **at, uint16_t *index)
{
    *index = SASS_RZ;
    return take(at, "URZ") || take_numbered(at, "UR", 63, SASS_FIRST_UNIFORM_REGISTER, index);
}

static bool take_lane_register(const char **at, uint16_t *index)
{
    *index = SASS_RZ;
    return take(at, "RZ") || take_numbered(at, "R", SASS_RZ, 0, index);
}

static bool take_predicate(const char **at, uint16_t *index)
{
    *index = SASS_PT;
    return take(at, "PT") || take(at, "UPT") || take_numbered(at, "P", SASS_PT, 0, index) ||
           take_numbered(at, "UP", SASS_PT, SASS_FIRST_UNIFORM_PREDICATE, index);
}

static bool take_hexadecimal(const char **at, int64_t *value)
{
    const char *digits = *at;
    bool negative = take(&digits, "-");
    if (!take(&digits, "0x") || !isxdigit((unsigned char)*digits))
        return false;
    char *end = NULL;
    uint64_t size = strtoull(digits, &end, 16);
    *value = (int64_t)(negative ? 0 - size : size);
    *at = end;
    return true;
}

static bool is_decimal_number(const char *text)
{
    const char *size = text + (*text == '-' || *text == '+');
    if (strcmp(size, "INF") == 0 || strcmp(size, "QNAN") == 0 || strcmp(size, "SNAN") == 0)
        return true;
    return isdigit((unsigned char)*size) && strspn(size, "0123456789.e+-") == strlen(size);
}

/* What follows an opening bracket: a register, a uniform register and an offset, or some of them. */
static bool parse_bracketed(const char *at, sass_operand *operand)
{
    if (take_lane_register(&at, &operand->index)) {
        uint16_t scale = 1;
        operand->is_wide = take(&at, ".64");
        if (!operand->is_wide && !take(&at, ".U32"))
            take_numbered(&at, ".X", 17, 0, &scale);
        operand->scale = (uint8_t)scale;
        take(&at, "+");
    }
    if (take_uniform_register(&at, &operand->uniform))
        take(&at, "+");
    take_hexadecimal(&at, &operand->value);
    return take(&at, "]") && (!operand->absolute || take(&at, "|")) && !*at;
}

static bool parse_register_suffixes(const char *at, sass_operand *operand)
{
    uint16_t byte = 0;
    if (operand->absolute && !take(&at, "|"))
        return false;
    if (take(&at, ".H0_H0"))
        operand->halves = SASS_LOW_TWICE;
    else if (take(&at, ".H1_H1"))
        operand->halves = SASS_HIGH_TWICE;
    else if (take_numbered(&at, ".B", 4, 0, &byte))
        operand->byte = (uint8_t)byte;
    else if (!take(&at, ".ROW")) /* .ROW and .COL only label the operands of a matrix multiplication */
        take(&at, ".COL");
    return !*at;
}

static bool parse_special(const char *text, sass_operand *operand)
{
#define SPECIAL_NAME(id, name) name,
    static const char *const names[] = {SASS_SPECIALS(SPECIAL_NAME)};
    for (operand->index = 0; operand->index < GPUSIM_COUNT(names); operand->index++)
        if (strcmp(text, names[operand->index]) == 0)
            return true;
    return false;
}

bool sass_parse_operand(const char *text, sass_operand *operand)
{
    *operand = (sass_operand){.kind = SASS_IMMEDIATE, .index = SASS_RZ, .uniform = SASS_RZ, .scale = 1};
    const char *at = text;
    if (take_hexadecimal(&at, &operand->value))
        return !*at;
    operand->is_decimal = is_decimal_number(text);
    if (operand->is_decimal)
        return true;

    operand->negate = take(&at, "-");
    operand->invert = !operand->negate && (take(&at, "~") || take(&at, "!"));
    operand->absolute = take(&at, "|");
    if (take_lane_register(&at, &operand->index) || take_uniform_register(&at, &operand->index)) {
        operand->kind = SASS_REGISTER;
        return parse_register_suffixes(at, operand);
    }
    if (take(&at, "c[0x0][") || take(&at, "c[0x0] [")) {
        operand->kind = SASS_CONSTANT;
        return parse_bracketed(at, operand);
    }
    /* A descriptor holds a cache policy, which changes no value. */
    uint16_t descriptor = 0;
    if (take(&at, "desc[") && !(take_uniform_register(&at, &descriptor) && take(&at, "]") && *at == '['))
        return false;
    if (take(&at, "[")) {
        operand->kind = SASS_ADDRESS;
        return parse_bracketed(at, operand);
    }
    if (take(&at, "PR"))
        operand->kind = SASS_ALL_PREDICATES;
    else if (take_predicate(&at, &operand->index))
        operand->kind = SASS_PREDICATE;
    else if (take_numbered(&at, "B", 16, 0, &operand->index) ||
             take_numbered(&at, "SB", 6, 0, &operand->index))
        operand->kind = SASS_SYNCHRONISER;
    else
        operand->kind = SASS_SPECIAL;
    return operand->kind == SASS_SPECIAL ? parse_special(at, operand) : !*at;
}
