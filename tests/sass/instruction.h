/* instruction.h - a decoded SASS instruction, and the table rows that say which ones are modelled.
 *
 * NVIDIA documents only the names of its machine instructions. Their meaning here is inferred from
 * what nvcc makes of PTX, whose meaning is documented; tests/ holds each family to that. */
#ifndef SASS_INSTRUCTION_H
#define SASS_INSTRUCTION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    SASS_RZ = 255, /* reads as 0 and discards writes; URZ is decoded to it too */
    SASS_FIRST_UNIFORM_REGISTER = 256,
    SASS_REGISTERS = SASS_FIRST_UNIFORM_REGISTER + 64,
    SASS_PT = 7, /* the predicate that is always true; UPT is decoded to it too */
    SASS_FIRST_UNIFORM_PREDICATE = 8,
    SASS_PREDICATES = 16,
    SASS_NO_SCOREBOARD = 7,
    SASS_INSTRUCTION_BYTES = 16,
    SASS_MAX_OPERANDS = 8
};

typedef enum sass_operand_kind {
    SASS_REGISTER,
    SASS_PREDICATE,
    SASS_IMMEDIATE,
    SASS_CONSTANT,      /* c[0x0][index + uniform + value] */
    SASS_ADDRESS,       /* [index * scale + uniform + value] */
    SASS_SPECIAL,       /* a special register; `index` is a sass_special */
    SASS_SYNCHRONISER,  /* a convergence barrier, B0, or a scoreboard, SB0 */
    SASS_ALL_PREDICATES /* PR */
} sass_operand_kind;

/* clang-format off */
#define SASS_SPECIALS(X)                                                       \
    X(TID_X, "SR_TID.X") X(TID_Y, "SR_TID.Y") X(TID_Z, "SR_TID.Z")             \
    X(CTAID_X, "SR_CTAID.X") X(CTAID_Y, "SR_CTAID.Y") X(CTAID_Z, "SR_CTAID.Z") \
    X(LANEID, "SR_LANEID") X(BLOCK_IN_CLUSTER, "SR_CgaCtaId") X(ZERO, "SRZ")
/* clang-format on */
#define SASS_SPECIAL_ID(id, text) SASS_SR_##id,
typedef enum sass_special { SASS_SPECIALS(SASS_SPECIAL_ID) } sass_special;

/* Which halves of a register a packed instruction reads. */
typedef enum sass_halves { SASS_BOTH_HALVES, SASS_LOW_TWICE, SASS_HIGH_TWICE } sass_halves;

typedef struct sass_operand {
    int64_t value;    /* an immediate's bits, or an address's offset */
    uint16_t index;   /* of the register, predicate or barrier */
    uint16_t uniform; /* the uniform register in an address */
    uint8_t kind;     /* a sass_operand_kind */
    uint8_t halves;   /* a sass_halves */
    uint8_t byte;     /* .B1 to .B3: the byte of the register that is read */
    uint8_t scale;    /* .X4 to .X16 on an address's register; else 1 */
    bool negate;      /* -R0 */
    bool absolute;    /* |R0| */
    bool invert;      /* ~R0 or !P0 */
    bool is_wide;     /* .64: an address's register is a pair */
    bool is_decimal;  /* an immediate that is printed as a floating-point number */
} sass_operand;

/* The modifiers that change a result. A row may allow others, such as cache hints, that do not. */
/* clang-format off */
#define SASS_MODIFIERS(M)                                                     \
    M(U8) M(S8) M(U16) M(S16) M(U32) M(S32) M(U64) M(S64) M(F64) M(64) M(128) \
    M(EX) M(HI) M(L) M(W) M(SX32) M(SH) M(B1) M(B2) M(B3)                     \
    M(AND) M(OR) M(XOR) M(MIN) M(MAX) M(SUM)                                  \
    M(RM) M(RP) M(RZ) M(TRUNC) M(FLOOR) M(CEIL) M(FTZ) M(SAT) M(NAN)          \
    M(D2) M(D4) M(D8) M(M2) M(M4) M(M8) M(MT88) M(2) M(4) M(ZFILL)
/* clang-format on */
#define SASS_MODIFIER_ID(name) SASS_MOD_##name,
enum { SASS_MODIFIERS(SASS_MODIFIER_ID) };
#define SASS_HAS(instruction, name) (((instruction)->modifiers >> SASS_MOD_##name & 1) != 0)

/* A comparison is the set of outcomes for which it holds: LE is SASS_LESS | SASS_EQUAL. */
enum { SASS_LESS = 1, SASS_EQUAL = 2, SASS_GREATER = 4, SASS_UNORDERED = 8 };

/* What an instruction occupies, for the timing model. */
typedef enum sass_unit {
    SASS_ALU,
    SASS_FMA,
    SASS_IMAD,
    SASS_WIDE_IMAD,
    SASS_TRANSCENDENTAL,
    SASS_FP64,
    SASS_TENSOR_CORE,
    SASS_UNIFORM,
    SASS_SHARED_MEMORY, /* shuffles too */
    SASS_GLOBAL_MEMORY,
    SASS_ASYNC_COPY,
    SASS_COMMIT_COPIES,
    SASS_AWAIT_COPIES,
    SASS_BRANCH,
    SASS_ISSUE_ONLY,
    SASS_UNIT_COUNT
} sass_unit;

typedef struct sass_warp sass_warp;
typedef struct sass_instruction sass_instruction;

/* One modelled form of an instruction. The uniform variant, UIADD3 for IADD3, needs no row of its own.
 *
 * `operands` has a letter for each operand. One that is followed by '?' may be absent, and is then
 * filled in with RZ or PT, so that `execute` finds every operand at a fixed place.
 *
 *   D  a register that is written      w  a word: register, constant or immediate
 *   Q  a predicate that is written     i  an integer word, which may have - or ~
 *   p  a predicate                     f  a float, which may have - and | |
 *   c  a carry; false if absent        d  a double, which may have - and | |
 *   n  an immediate                    h  two bf16 values, which may have -, | | or a choice of halves
 *   k  a constant                      y  a word, or one of its bytes
 *   a  an address                      z  RZ, of either sign
 *   s  a special register              b  a convergence barrier or a scoreboard
 *   P  all predicates, PR              H  an immediate of two 16-bit values */
typedef struct sass_form {
    const char *name;      /* the opcode, and the modifiers that must come first: "IMAD.WIDE" */
    const char *modifiers; /* those that may follow, with spaces between */
    const char *operands;
    sass_unit unit;
    void (*execute)(sass_warp *warp, const sass_instruction *in);
} sass_form;

/* The families, a file each in instructions/. Each table ends with a zeroed row. */
extern const sass_form sass_integer_forms[], sass_logic_forms[], sass_float_forms[], sass_packed_forms[],
    sass_conversion_forms[], sass_move_forms[], sass_memory_forms[], sass_collective_forms[],
    sass_tensor_core_forms[], sass_control_forms[];

/* What ptxas tells the scheduler about an instruction. */
typedef struct sass_schedule {
    uint8_t stall;            /* cycles before the warp may issue again */
    uint8_t write_scoreboard; /* busy until the result is written */
    uint8_t read_scoreboard;  /* busy until the operands have been read */
    uint8_t awaited;          /* a bit for each scoreboard that must be free first */
} sass_schedule;

struct sass_instruction {
    const char *line;      /* in the listing; ends with a newline */
    const sass_form *form; /* NULL until it is decoded */
    uint64_t modifiers;    /* see SASS_HAS */
    uint8_t comparison;
    uint8_t unit; /* the form's, or SASS_UNIFORM */
    sass_schedule schedule;
    sass_operand guard; /* @P0; PT if there is none */
    sass_operand operands[SASS_MAX_OPERANDS];
};

typedef struct sass_text {
    char text[256];
} sass_text;

/* Fill in the instruction from its `line`. If it is not modelled, `problem` names the part that is not. */
bool sass_decode(sass_instruction *instruction, sass_text *problem);
/* The instruction as cuobjdump printed it. */
sass_text sass_instruction_text(const sass_instruction *instruction);
/* Parse one operand, such as -|R4| or desc[UR6][R2.64+0x10]. Returns false for a form not modelled. */
bool sass_parse_operand(const char *text, sass_operand *operand);

#ifdef __cplusplus
}
#endif

#endif
