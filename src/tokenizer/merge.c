#include "tokenizer/merge.h"

#include "base/numeric.h"
#include "format/utf8.h"

/* A byte queues 2 at first, and a merge 4. */
enum { NO_TOKEN = -1, WORD_BITS = 64, PAIRS_PER_BYTE = 6 };

/* A run of equal tokens. Its index in `runs` is 1 + the offset of its first byte. So indices are in text
 * order, and a run that splits always finds a free slot. The list starts and ends with a run of NO_TOKEN. A
 * run that has been merged away has NO_TOKEN too. */
typedef struct mt_token_run {
    int32_t token, count, width; /* `width` is the bytes per token */
    int32_t previous;
} token_run;

/* A candidate pair: the first token of `run` and the token before it, or two tokens within `run`. Other
 * merges may have changed the run since, so apply() checks the pair again. `next` links the pairs of one
 * rank. */
typedef struct mt_waiting_pair {
    int32_t run, next;
} waiting_pair;

static int64_t words_of(const mt_tokenizer *t)
{
    return mt_ceil_div(t->merge_count, WORD_BITS);
}

int64_t mt_merger_bytes(const mt_tokenizer *t, int64_t most_symbols)
{
    return MT_UTF8_BYTES * most_symbols *
               (int64_t)(sizeof(token_run) + PAIRS_PER_BYTE * sizeof(waiting_pair)) +
           t->merge_count * (int64_t)sizeof(int32_t);
}

mt_status mt_merger_start(mt_merger *m, const mt_tokenizer *t, int64_t most_symbols, mt_heap *heap,
                          mt_error *err)
{
    *m = (mt_merger){t, .words = (int32_t)words_of(t)};
    MT_NEW(heap, m->runs, MT_UTF8_BYTES * most_symbols + 2, err);
    MT_NEW(heap, m->pairs, PAIRS_PER_BYTE * (MT_UTF8_BYTES * most_symbols + 1), err);
    MT_NEW(heap, m->first_pair, t->merge_count, err);
    MT_NEW(heap, m->waiting, m->words, err);
    m->runs[0] = (token_run){NO_TOKEN, 1, 1};
    return MT_OK;
}

static inline int32_t after(const token_run *runs, int32_t run)
{
    return run + runs[run].count * runs[run].width;
}

/* Appends tokens after the run `last`, extending that run if it has the same token. Returns the new last
 * run. */
static inline int32_t append(token_run *runs, int32_t last, int32_t token, int32_t count, int32_t width)
{
    if (runs[last].token == token) {
        runs[last].count += count;
        return last;
    }
    int32_t added = after(runs, last);
    runs[added] = (token_run){token, count, width, last};
    return added;
}

static inline void enqueue(mt_merger *m, int32_t rank, int32_t run)
{
    if (rank == MT_NO_RANK)
        return;
    m->pairs[++m->pair_count] = (waiting_pair){run, m->first_pair[rank]};
    m->first_pair[rank] = m->pair_count;
    m->waiting[rank / WORD_BITS] |= UINT64_C(1) << rank % WORD_BITS;
    m->lowest_word = (int32_t)mt_min(m->lowest_word, rank / WORD_BITS);
}

/* Queues the merge of two tokens within a run, if the vocabulary has one. */
static inline void enqueue_within(mt_merger *m, int32_t run)
{
    if (m->runs[run].count > 1)
        enqueue(m, m->tokenizer->entries[m->runs[run].token].doubling, run);
}

/* Queues the merge of `left` with `right`, the first token of `run`, if the vocabulary has one. Either may be
 * NO_TOKEN, since that is in no merge. */
static inline void enqueue_across(mt_merger *m, int32_t left, int32_t right, int32_t run)
{
    enqueue(m, mt_slot_of(m->tokenizer, left, right)->rank, run);
}

/* Rebuilds the list after a merge. `joined` follows the run `last`, then comes `rest`, the remainder of the
 * merge's right-hand run, and then the run `end`. Queues the pairs that are new; a pair whose place and
 * tokens did not change is queued already. */
static inline void relink(mt_merger *m, int32_t last, token_run joined, token_run rest, int32_t end)
{
    token_run *runs = m->runs;
    const int32_t before = runs[last].token;
    last = append(runs, last, joined.token, joined.count, joined.width);
    const int32_t own = last;
    if (before != joined.token)
        enqueue_across(m, before, joined.token, own);
    if (rest.count > 0) {
        last = append(runs, last, rest.token, rest.count, rest.width);
        enqueue_across(m, joined.token, rest.token, last);
        enqueue_within(m, last);
    } else if (runs[end].token != joined.token) {
        enqueue_across(m, joined.token, runs[end].token, end);
    } else {
        runs[own].count += runs[end].count;
        runs[end].token = NO_TOKEN;
        end = after(runs, own);
    }
    runs[end].previous = last;
    enqueue_within(m, own);
}

static inline void apply(mt_merger *m, const mt_merge *merge, int32_t at)
{
    token_run *runs = m->runs;
    token_run rest = runs[at];
    token_run *left = &runs[rest.previous];
    const bool is_within_run = merge->left == merge->right;
    if (rest.token != merge->right || (is_within_run ? rest.count < 2 : left->token != merge->left))
        return;
    const int32_t end = after(runs, at);
    token_run joined = {merge->joined, 1, rest.width + (is_within_run ? rest.width : left->width)};
    int32_t last = rest.previous;
    runs[at].token = NO_TOKEN;
    if (is_within_run) {
        joined.count = merge->is_orderly ? rest.count / 2 : 1;
        rest.count -= 2 * joined.count;
    } else {
        rest.count--;
        left->count--;
        last = left->count > 0 ? last : left->previous;
        left->token = left->count > 0 ? left->token : NO_TOKEN;
    }
    relink(m, last, joined, rest, end);
}

/* Removes a pair from a rank's list, and returns its run. An orderly merge creates no pair of lower rank, so
 * its pairs may be taken in any order. For any other merge, the leftmost is taken. */
static int32_t take_pair(mt_merger *m, int32_t rank)
{
    int32_t *link = &m->first_pair[rank];
    if (!m->tokenizer->merges[rank].is_orderly)
        for (int32_t *other = link; *other; other = &m->pairs[*other].next)
            link = m->pairs[*other].run < m->pairs[*link].run ? other : link;
    const waiting_pair taken = m->pairs[*link];
    *link = taken.next;
    m->waiting[rank / WORD_BITS] &= ~((uint64_t)(m->first_pair[rank] == 0) << rank % WORD_BITS);
    return taken.run;
}

/* Appends a run, after applying the merges of two equal tokens that no other merge can precede (see
 * mt_entry.doubled). The runs on either side must have other tokens. */
static int32_t append_doubled(const mt_merger *m, int32_t last, token_run run)
{
    const int32_t count = run.count;
    int32_t halves[32]; /* the token before each doubling */
    int level = 0;
    for (; run.count > 1 && m->tokenizer->entries[run.token].doubled >= 0; run.count /= 2) {
        halves[level++] = run.token;
        run.token = m->tokenizer->entries[run.token].doubled;
    }
    last = append(m->runs, last, run.token, run.count, run.width << level);
    while (level-- > 0)
        if (count >> level & 1)
            last = append(m->runs, last, halves[level], 1, run.width << level);
    return last;
}

/* Appends the tokens for a run of symbols, and returns the new last run. Returns -1 if the vocabulary lacks
 * one of their bytes and `dropped` is NULL. */
static int32_t append_symbols(const mt_merger *m, int32_t last, mt_symbol_run symbols, int64_t *dropped)
{
    const mt_tokenizer *t = m->tokenizer;
    /* The shortcut is not safe where bytes may be dropped, since what is left of a neighbour can equal this
     * symbol. */
    if (symbols.symbol < MT_TWO_BYTE_SYMBOLS && !dropped) {
        const mt_whole_symbol whole = t->wholes[symbols.symbol];
        if (whole.rank != MT_NO_RANK &&
            (last == 0 || t->entries[m->runs[last].token].takes_lead > whole.rank))
            return append_doubled(m, last, (token_run){whole.id, symbols.count, whole.rank < 0 ? 1 : 2});
    }
    char bytes[MT_UTF8_BYTES];
    const char *end = mt_utf8_put(bytes, (uint32_t)symbols.symbol);
    for (int32_t i = 0; i < symbols.count; i++) {
        for (const char *byte = bytes; byte < end; byte++) {
            if (t->id_of_byte[(uint8_t)*byte] >= 0)
                last = append(m->runs, last, t->id_of_byte[(uint8_t)*byte], 1, 1);
            else if (dropped)
                ++*dropped;
            else
                return -1;
        }
    }
    return last;
}

int64_t mt_merge_piece(const mt_merger *merger, const mt_symbol_run *piece, int64_t count, int32_t *ids,
                       int64_t *dropped)
{
    mt_merger own = *merger; /* no store can alias a local copy, so it stays in registers */
    mt_merger *m = &own;
    token_run *runs = m->runs;
    int32_t last = 0;
    for (int64_t i = 0, before = 0; i < count;) {
        mt_symbol_run symbols = piece[i++];
        while (i < count && piece[i].symbol == symbols.symbol)
            symbols.count += piece[i++].count;
        last = append_symbols(m, last, symbols, dropped);
        if (last < 0)
            return -1 - before;
        before += symbols.count;
    }
    if (last == 0)
        return 0;
    const int32_t end = append(runs, last, NO_TOKEN, 1, 1);
    m->pair_count = 0;
    m->lowest_word = m->words;
    for (int32_t run = last; run > 0; run = runs[run].previous) {
        enqueue_within(m, run);
        enqueue_across(m, runs[runs[run].previous].token, runs[run].token, run);
    }
    while (m->lowest_word < m->words) {
        const uint64_t word = m->waiting[m->lowest_word];
        if (word == 0) {
            m->lowest_word++;
            continue;
        }
        const int32_t rank = m->lowest_word * WORD_BITS + __builtin_ctzll(word);
        apply(m, &m->tokenizer->merges[rank], take_pair(m, rank));
    }
    int64_t written = 0;
    for (int32_t run = 1; run < end; run = after(runs, run))
        for (int32_t i = 0; i < runs[run].count; i++)
            ids[written++] = runs[run].token;
    return written;
}
