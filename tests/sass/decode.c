/* decode.c - find the row of the families' tables that models a line of the listing.
 *
 * A row fits only if it accounts for the opcode, every modifier and every operand. Nothing is skipped,
 * so an instruction that is not modelled cannot be taken for a neighbour that is. */
#include "sass/instruction.h"

#include "gpusim/control.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A line, cut into its parts. */
typedef struct parts {
    sass_text words; /* the storage of `mnemonic` */
    const char *mnemonic;
    uint32_t immediate;
    sass_operand operands[SASS_MAX_OPERANDS];
    int operand_count;
} parts;

sass_text sass_instruction_text(const sass_instruction *instruction)
{
    const char *start = instruction->line;
    for (int field = 0; field < 2; field++) {
        start += strcspn(start, " \n");
        start += *start == ' ';
    }
    sass_text copy;
    snprintf(copy.text, sizeof copy.text, "%.*s", (int)strcspn(start, "\n"), start);
    return copy;
}

static bool refuse(sass_text *problem, const char *what, const char *name, size_t length)
{
    snprintf(problem->text, sizeof problem->text, "%s %.*s is not modelled", what, (int)length, name);
    return false;
}

/* Cut off the next word, in place. The one space within a word is that of "c[0x0] [0x28]". */
static char *next_word(char **rest)
{
    char *word = *rest + strspn(*rest, " ,");
    char *end = word + strcspn(word, " ,");
    if (end[0] == ' ' && end[1] == '[' && end[-1] == ']')
        end += 1 + strcspn(end + 1, " ,");
    *rest = end + (*end != '\0');
    *end = '\0';
    return word;
}

static sass_schedule schedule_of(unsigned long control)
{
    return (sass_schedule){control & 15, control >> 5 & 7, control >> 8 & 7, control >> 11 & 63};
}

static bool cut_line(sass_instruction *in, parts *line, sass_text *problem)
{
    char *rest = NULL;
    line->immediate = (uint32_t)strtoul(in->line, &rest, 16);
    in->schedule = schedule_of(strtoul(rest, NULL, 16));
    line->words = sass_instruction_text(in);
    rest = line->words.text;
    const char *guard = *rest == '@' ? next_word(&rest) + 1 : "PT";
    if (!sass_parse_operand(guard, &in->guard) || in->guard.kind != SASS_PREDICATE)
        return refuse(problem, "the guard", guard, strlen(guard));
    line->mnemonic = next_word(&rest);
    bool follows_decimal = false;
    for (const char *word = next_word(&rest); *word; word = next_word(&rest)) {
        sass_operand operand;
        if (!sass_parse_operand(word, &operand) || line->operand_count == SASS_MAX_OPERANDS)
            return refuse(problem, "the operand", word, strlen(word));
        /* Two numbers in a row are the halves of one packed immediate. */
        if (!operand.is_decimal || !follows_decimal)
            line->operands[line->operand_count++] = operand;
        follows_decimal = operand.is_decimal;
    }
    return true;
}

static bool is_listed(const char *list, const char *word, size_t length)
{
    for (; *list; list += strspn(list, " ")) {
        size_t listed = strcspn(list, " ");
        if (listed == length && memcmp(list, word, length) == 0)
            return true;
        list += listed;
    }
    return false;
}

/* The first of the modifiers ".A.B" that the form does not allow, or NULL. */
static const char *first_unknown_modifier(const sass_form *form, const char *modifiers)
{
    for (const char *at = modifiers; *at; at += 1 + strcspn(at + 1, "."))
        if (!is_listed(form->modifiers, at + 1, strcspn(at + 1, ".")))
            return at;
    return NULL;
}

static void set_modifiers(sass_instruction *in, const char *mnemonic)
{
#define MODIFIER_NAME(name) #name,
    static const char *const names[] = {SASS_MODIFIERS(MODIFIER_NAME)};
    /* Each stands at the number that is its set of outcomes. */
    static const char *const comparisons[] = {"F",   "LT",  "EQ",  "LE",  "GT",  "NE",  "GE", "NUM",
                                              "NAN", "LTU", "EQU", "LEU", "GTU", "NEU", "GEU"};
    for (const char *at = strchr(mnemonic, '.'); at; at = strchr(at + 1, '.')) {
        size_t length = strcspn(at + 1, ".");
        for (size_t i = 0; i < GPUSIM_COUNT(names); i++)
            in->modifiers |= (uint64_t)is_listed(names[i], at + 1, length) << i;
        for (size_t i = 0; i < GPUSIM_COUNT(comparisons); i++)
            if (is_listed(comparisons[i], at + 1, length))
                in->comparison = (uint8_t)i;
    }
}

static bool has_only_decorations_of(char letter, const sass_operand *operand)
{
    return (!operand->negate || strchr("ifdhz", letter)) && (!operand->absolute || strchr("fdh", letter)) &&
           (!operand->invert || strchr("ipc", letter)) && (!operand->halves || letter == 'h') &&
           (!operand->byte || letter == 'y') && (!operand->is_decimal || strchr("fdhH", letter));
}

/* The letters are explained at sass_form. */
static bool fits_letter(char letter, const sass_operand *operand)
{
    static const char *const letters_of[] = {
        [SASS_REGISTER] = "Dwifdhyz", [SASS_PREDICATE] = "Qpc",   [SASS_IMMEDIATE] = "wifdhHyn",
        [SASS_CONSTANT] = "wifdhyk",  [SASS_ADDRESS] = "a",       [SASS_SPECIAL] = "s",
        [SASS_SYNCHRONISER] = "b",    [SASS_ALL_PREDICATES] = "P"};
    bool is_indexed =
        operand->kind == SASS_CONSTANT && (operand->index != SASS_RZ || operand->uniform != SASS_RZ);
    return strchr(letters_of[operand->kind], letter) && has_only_decorations_of(letter, operand) &&
           (letter != 'z' || operand->index == SASS_RZ) && (letter == 'k' || !is_indexed);
}

static sass_operand absent_operand(char letter)
{
    if (strchr("Qpc", letter))
        return (sass_operand){.kind = SASS_PREDICATE, .index = SASS_PT, .invert = letter == 'c'};
    return (sass_operand){.kind = SASS_REGISTER, .index = SASS_RZ};
}

/* Give the line's operands from `next` on to the letters, and store them from `placed` on. */
static bool place_operands(const char *letters, const parts *line, int next, sass_operand *placed)
{
    letters += strspn(letters, " ");
    if (!*letters)
        return next == line->operand_count;
    bool is_optional = letters[1] == '?';
    const char *later = letters + 1 + is_optional;
    if (next < line->operand_count && fits_letter(*letters, &line->operands[next]) &&
        place_operands(later, line, next + 1, placed + 1)) {
        *placed = line->operands[next];
        if (placed->is_decimal) /* a double's immediate is its upper word */
            placed->value = (int64_t)((uint64_t)line->immediate << (*letters == 'd' ? 32 : 0));
        return true;
    }
    if (!is_optional || !place_operands(later, line, next, placed + 1))
        return false;
    *placed = absent_operand(*letters);
    return true;
}

/* Of the rows that do not fit, `problem` speaks of the one that came nearest. */
static const sass_form *find_form(const char *mnemonic, const parts *line, sass_operand *operands,
                                  sass_text *problem)
{
    static const sass_form *const families[] = {sass_integer_forms,    sass_logic_forms,   sass_float_forms,
                                                sass_conversion_forms, sass_move_forms,    sass_memory_forms,
                                                sass_collective_forms, sass_control_forms, sass_packed_forms,
                                                sass_tensor_core_forms};
    const char *understood = mnemonic;
    for (size_t i = 0; i < GPUSIM_COUNT(families); i++) {
        for (const sass_form *form = families[i]; form->name; form++) {
            size_t length = strlen(form->name);
            if (strncmp(mnemonic, form->name, length) != 0 || (mnemonic[length] && mnemonic[length] != '.'))
                continue;
            const char *unknown = first_unknown_modifier(form, mnemonic + length);
            if (!unknown && place_operands(form->operands, line, 0, operands))
                return form;
            if (!unknown) {
                understood = mnemonic + strlen(mnemonic);
                refuse(problem, "this choice of operands for", line->mnemonic, strlen(line->mnemonic));
            } else if (unknown > understood) {
                understood = unknown;
                refuse(problem, "the modifier", unknown, 1 + strcspn(unknown + 1, "."));
            }
        }
    }
    return NULL;
}

bool sass_decode(sass_instruction *instruction, sass_text *problem)
{
    parts line = {.operand_count = 0};
    if (!cut_line(instruction, &line, problem))
        return false;
    refuse(problem, "the instruction", line.mnemonic, strlen(line.mnemonic));
    bool is_uniform = line.mnemonic[0] == 'U';
    const sass_form *form = find_form(line.mnemonic + is_uniform, &line, instruction->operands, problem);
    if (!form)
        return false;
    set_modifiers(instruction, line.mnemonic);
    instruction->unit = (uint8_t)(is_uniform ? SASS_UNIFORM : form->unit);
    instruction->form = form;
    return true;
}
