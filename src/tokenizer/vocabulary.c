#include "tokenizer/vocabulary.h"

#include "base/numeric.h"
#include "format/describe.h"
#include "format/utf8.h"

#include <math.h>

enum { SPELLINGS = 324, SLOTS_PER_MERGE = 8, FIRST_LEAD = 0xc2, LAST_LEAD = 0xdf };

/* Returns whether a byte is spelled by the code point of the same number. The other 68 bytes are spelled by
 * code points from 256 on. */
static bool spells_itself(uint32_t byte)
{
    return (byte >= 33 && byte <= 126) || (byte >= 161 && byte <= 255 && byte != 173);
}

uint32_t mt_spelling_of(uint8_t byte)
{
    if (spells_itself(byte))
        return byte;
    uint32_t code = MT_BYTES;
    for (uint32_t lower = 0; lower < byte; lower++)
        code += !spells_itself(lower);
    return code;
}

/* Writes the bytes that an entry's spelling stands for, and returns true. If some character spells no byte,
 * the entry stands for its own UTF-8 instead, and the result is false. */
static bool decode_spelling(mt_entry *entry, const int16_t byte_of[SPELLINGS], uint8_t *bytes)
{
    bool is_spelled = true;
    for (const char *text = entry->spelling; *text;) {
        uint32_t code = mt_utf8_next(&text);
        is_spelled &= code < SPELLINGS && byte_of[code] >= 0;
    }
    char *out = (char *)bytes;
    for (const char *text = entry->spelling; *text;) {
        uint32_t code = mt_utf8_next(&text);
        if (is_spelled)
            *out++ = (char)byte_of[code];
        else
            out = mt_utf8_put(out, code == MT_JSON_NUL ? 0 : code);
    }
    entry->bytes = bytes;
    entry->size = out - (char *)bytes;
    return is_spelled;
}

static const char *quoted(char room[MT_QUOTE_BYTES], const char *text)
{
    return mt_quote(room, text, strlen(text));
}

static mt_status take_entries(mt_tokenizer *t, json_t *vocab, mt_heap *heap, mt_error *err)
{
    char quote[MT_QUOTE_BYTES];
    size_t text_bytes = 0;
    for (void *at = json_object_iter(vocab); at; at = json_object_iter_next(vocab, at)) {
        const json_t *id = json_object_iter_value(at);
        if (!json_is_integer(id) || json_integer_value(id) < 0 || json_integer_value(id) >= MT_MOST_IDS)
            return mt_fail(err, MT_BAD_INPUT, "vocab gives \"%s\" no id from 0 to %d",
                           quoted(quote, json_object_iter_key(at)), MT_MOST_IDS - 1);
        t->size = mt_max(t->size, json_integer_value(id) + 1);
        text_bytes += strlen(json_object_iter_key(at)) + 1;
    }
    if (t->size == 0)
        return mt_fail(err, MT_BAD_INPUT,
                       "vocab is missing or empty; expected an object of entries and their ids");
    int16_t byte_of[SPELLINGS];
    memset(byte_of, 0xff, sizeof byte_of);
    memset(t->id_of_byte, 0xff, sizeof t->id_of_byte);
    for (int byte = 0; byte < MT_BYTES; byte++)
        byte_of[mt_spelling_of((uint8_t)byte)] = (int16_t)byte;
    char *text = NULL;
    uint8_t *bytes = NULL;
    MT_NEW(heap, t->entries, t->size, err);
    MT_NEW(heap, text, text_bytes, err);
    MT_NEW(heap, bytes, text_bytes, err);
    for (void *at = json_object_iter(vocab); at; at = json_object_iter_next(vocab, at)) {
        const char *key = json_object_iter_key(at);
        int32_t id = (int32_t)json_integer_value(json_object_iter_value(at));
        mt_entry *entry = &t->entries[id];
        if (entry->spelling)
            return mt_fail(err, MT_BAD_INPUT, "vocab gives the id %d twice, the second time to \"%s\"", id,
                           quoted(quote, key));
        *entry = (mt_entry){memcpy(text, key, strlen(key) + 1), .doubling = MT_NO_RANK, .doubled = -1,
                            .takes_lead = MT_NO_RANK};
        if (decode_spelling(entry, byte_of, bytes) && entry->size == 1)
            t->id_of_byte[bytes[0]] = id;
        text += strlen(key) + 1;
        bytes += entry->size;
    }
    return MT_OK;
}

static int32_t id_of(const json_t *vocab, const json_t *spelling)
{
    const json_t *id = json_is_string(spelling) ? json_object_get(vocab, json_string_value(spelling)) : NULL;
    return id ? (int32_t)json_integer_value(id) : -1;
}

/* Parses a merge, which is "LEFT RIGHT" or a list of the two. `joined` is -1 if the merge is not valid. */
static mt_merge merge_of(const json_t *vocab, const json_t *item)
{
    const char *text = json_string_value(item);
    const char *blank = text ? strchr(text, ' ') : NULL;
    json_t *split = blank ? json_pack("[s%, s]", text, (size_t)(blank - text), blank + 1) : NULL;
    const json_t *halves = split ? split : item;
    mt_merge merge = {id_of(vocab, json_array_get(halves, 0)), id_of(vocab, json_array_get(halves, 1)), -1};
    if (json_array_size(halves) == 2 && merge.left >= 0 && merge.right >= 0) {
        json_t *joined = json_pack("s+", json_string_value(json_array_get(halves, 0)),
                                   json_string_value(json_array_get(halves, 1)));
        merge.joined = id_of(vocab, joined);
        json_decref(joined);
    }
    json_decref(split);
    return merge;
}

static mt_status take_merges(mt_tokenizer *t, const json_t *vocab, const json_t *merges, mt_heap *heap,
                             mt_error *err)
{
    if (!json_is_array(merges))
        return mt_fail(err, MT_BAD_INPUT, "merges is %s; expected a list", mt_json_kind(merges));
    t->merge_count = (int64_t)json_array_size(merges);
    for (t->slot_bits = 1; INT64_C(1) << t->slot_bits < SLOTS_PER_MERGE * t->merge_count;)
        t->slot_bits++;
    MT_NEW(heap, t->merges, t->merge_count, err);
    MT_NEW(heap, t->slots, INT64_C(1) << t->slot_bits, err);
    for (int64_t i = 0; i < INT64_C(1) << t->slot_bits; i++)
        t->slots[i].rank = MT_NO_RANK;
    for (int32_t rank = 0; rank < t->merge_count; rank++) {
        const mt_merge merge = t->merges[rank] = merge_of(vocab, json_array_get(merges, (size_t)rank));
        if (merge.joined < 0)
            return mt_fail(err, MT_BAD_INPUT, "merge %d is not two entries of vocab that join to a third",
                           rank + 1);
        mt_pair_slot *slot = mt_slot_of(t, merge.left, merge.right);
        /* If a pair is listed twice, the later rank wins, as in Python's `tokenizers`. */
        *slot = (mt_pair_slot){mt_pair_of(merge.left, merge.right), rank};
        if (merge.left == merge.right)
            t->entries[merge.left].doubling = slot->rank;
    }
    return MT_OK;
}

/* The lowest ranks of the merges that use a token as their left part, and as their right part. */
typedef struct first_use {
    int32_t as_left, as_right;
} first_use;

static void find_whole_symbols(mt_tokenizer *t, const first_use *uses)
{
    for (uint32_t symbol = 0; symbol < MT_TWO_BYTE_SYMBOLS; symbol++) {
        char bytes[MT_UTF8_BYTES] = {0};
        bool is_single = mt_utf8_put(bytes, symbol) == bytes + 1;
        int32_t first = t->id_of_byte[(uint8_t)bytes[0]];
        int32_t second = t->id_of_byte[(uint8_t)bytes[1]];
        int32_t rank = is_single || first < 0 || second < 0 ? MT_NO_RANK : mt_slot_of(t, first, second)->rank;
        bool is_sure = rank != MT_NO_RANK && t->merges[rank].is_orderly && uses[second].as_left > rank;
        mt_whole_symbol *whole = &t->wholes[symbol];
        *whole = (mt_whole_symbol){first, is_single && first >= 0 ? -1 : MT_NO_RANK};
        if (is_sure)
            *whole = (mt_whole_symbol){t->merges[rank].joined, rank};
    }
}

/* Sets mt_entry.takes_lead for every token. */
static void find_lead_ranks(mt_tokenizer *t)
{
    /* A second pass changes something only if some merge is not orderly. */
    for (bool changed = true; changed;) {
        changed = false;
        for (int32_t rank = (int32_t)t->merge_count - 1; rank >= 0; rank--) {
            mt_entry *left = &t->entries[t->merges[rank].left];
            mt_entry *right = &t->entries[t->merges[rank].right];
            const int32_t of_joined = t->entries[t->merges[rank].joined].takes_lead;
            const bool is_lead =
                right->size == 1 && right->bytes[0] >= FIRST_LEAD && right->bytes[0] <= LAST_LEAD;
            changed |= of_joined < right->takes_lead || (is_lead && rank < left->takes_lead);
            right->takes_lead = (int32_t)mt_min(right->takes_lead, of_joined);
            left->takes_lead = (int32_t)mt_min(left->takes_lead, is_lead ? rank : MT_NO_RANK);
        }
    }
}

static mt_status find_shortcuts(mt_tokenizer *t, mt_error *err)
{
    mt_heap scratch = {0};
    first_use *uses = NULL;
    MT_NEW(&scratch, uses, t->size, err);
    for (int64_t id = 0; id < t->size; id++)
        uses[id] = (first_use){MT_NO_RANK, MT_NO_RANK};
    for (int32_t rank = (int32_t)t->merge_count - 1; rank >= 0; rank--)
        uses[t->merges[rank].left].as_left = uses[t->merges[rank].right].as_right = rank;
    for (int32_t rank = 0; rank < t->merge_count; rank++) {
        first_use use = uses[t->merges[rank].joined];
        t->merges[rank].is_orderly = mt_min(use.as_left, use.as_right) > rank;
    }
    for (int64_t id = 0; id < t->size; id++) {
        const int32_t rank = t->entries[id].doubling;
        if (rank != MT_NO_RANK && t->merges[rank].is_orderly &&
            mt_min(uses[id].as_left, uses[id].as_right) == rank)
            t->entries[id].doubled = t->merges[rank].joined;
    }
    find_whole_symbols(t, uses);
    find_lead_ranks(t);
    mt_heap_free(&scratch);
    return MT_OK;
}

static bool is_whole(const json_t *value, double least, double most)
{
    double number = json_number_value(value);
    return json_is_number(value) && number == floor(number) && number >= least && number <= most;
}

mt_status mt_tokenizer_from_json(mt_tokenizer **out, const json_t *object, mt_heap *heap, mt_error *err)
{
    const json_t *least = json_object_get(object, "min_token");
    const json_t *steps = json_object_get(object, "time_horizon");
    const json_t *dims = json_object_get(object, "action_dim");
    mt_tokenizer *t;
    MT_NEW(heap, t, 1, err);
    t->scale = json_number_value(json_object_get(object, "scale"));
    if (t->scale <= 0 || !is_whole(least, -0x1p30, 0x1p30))
        return mt_fail(err, MT_BAD_INPUT,
                       "%s is missing or unusable; expected a scale above 0, and a whole min_token",
                       t->scale <= 0 ? "scale" : "min_token");
    t->min_token = (int64_t)json_number_value(least);
    t->time_horizon = is_whole(steps, 1, INT32_MAX) ? (int64_t)json_number_value(steps) : 0;
    t->action_dim = is_whole(dims, 1, INT32_MAX) ? (int64_t)json_number_value(dims) : 0;
    MT_TRY(take_entries(t, json_object_get(object, "vocab"), heap, err));
    MT_TRY(take_merges(t, json_object_get(object, "vocab"), json_object_get(object, "merges"), heap, err));
    MT_TRY(find_shortcuts(t, err));
    *out = t;
    return MT_OK;
}

mt_status mt_tokenizer_own(mt_tokenizer **out, json_t *object, mt_error *err)
{
    mt_heap heap = {0};
    mt_status status = mt_tokenizer_from_json(out, object, &heap, err);
    json_decref(object);
    if (status == MT_OK)
        (*out)->heap = heap;
    else
        mt_heap_free(&heap);
    return status;
}

json_t *mt_tokenizer_to_json(const mt_tokenizer *t)
{
    json_t *vocab = json_object();
    json_t *merges = json_array();
    for (int64_t id = 0; id < t->size; id++)
        if (t->entries[id].spelling)
            json_object_set_new(vocab, t->entries[id].spelling, json_integer(id));
    for (const mt_merge *m = t->merges; m < t->merges + t->merge_count; m++)
        json_array_append_new(
            merges, json_pack("[s, s]", t->entries[m->left].spelling, t->entries[m->right].spelling));
    return json_pack("{s:f, s:I, s:o?, s:o?, s:o, s:o}", "scale", t->scale, "min_token",
                     (json_int_t)t->min_token, "time_horizon",
                     t->time_horizon ? json_integer(t->time_horizon) : NULL, "action_dim",
                     t->action_dim ? json_integer(t->action_dim) : NULL, "vocab", vocab, "merges", merges);
}

int64_t mt_tokenizer_size(const mt_tokenizer *tokenizer)
{
    return tokenizer->size;
}

void mt_tokenizer_destroy(mt_tokenizer *tokenizer)
{
    if (tokenizer)
        mt_heap_free(&tokenizer->heap);
}
