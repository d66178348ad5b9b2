/* control.c - branches, exits and barriers: how a warp's lanes part and meet again.
 *
 * As on the hardware, lanes that a branch has parted meet only where the code says so: at the BSYNC that
 * belongs to an earlier BSSY, at a WARPSYNC, or at the block's barrier. Code that relies on any other
 * meeting runs with too few lanes, and faults at its next shuffle or mma. */
#include "sass/warp.h"

/* Set a path aside. It joins one that is in the same state at the same place. */
static void park(sass_warp *warp, sass_path path)
{
    for (sass_path *other = warp->parked; other < warp->parked + warp->parked_count; other++) {
        if (other->next == path.next && other->wait == path.wait && other->awaited == path.awaited &&
            path.wait != SASS_READY) {
            other->lanes |= path.lanes;
            return;
        }
    }
    if (path.lanes)
        warp->parked[warp->parked_count++] = path;
}

/* Make ready the paths at each BSYNC or WARPSYNC that all of its living lanes have reached. */
static void release_complete_meetings(sass_warp *warp)
{
    sass_path *end = warp->parked + warp->parked_count;
    for (const sass_path *path = warp->parked; path < end; path++) {
        const sass_path meeting = *path;
        if (meeting.wait != SASS_AT_BSYNC && meeting.wait != SASS_AT_WARPSYNC)
            continue;
        uint32_t missing =
            meeting.wait == SASS_AT_BSYNC ? warp->convergence[meeting.awaited] : meeting.awaited;
        for (const sass_path *other = warp->parked; other < end; other++)
            if (other->wait == meeting.wait && other->awaited == meeting.awaited)
                missing &= ~other->lanes;
        for (sass_path *other = warp->parked; other < end && !(missing & warp->alive); other++)
            if (other->wait == meeting.wait && other->awaited == meeting.awaited)
                *other = (sass_path){other->lanes, other->next, SASS_READY, 0};
    }
}

/* Run a parked path that is ready. If there is none, the warp has ended or waits at the block's barrier. */
static void switch_path(sass_warp *warp)
{
    release_complete_meetings(warp);
    warp->path.lanes = 0;
    for (int i = warp->parked_count - 1; i >= 0; i--) {
        if (warp->parked[i].wait == SASS_READY) {
            warp->path = warp->parked[i];
            warp->parked[i] = warp->parked[--warp->parked_count];
            return;
        }
    }
    for (const sass_path *path = warp->parked; path < warp->parked + warp->parked_count; path++)
        if (path->wait != SASS_AT_BLOCK_BARRIER)
            sass_fault(warp, (uint32_t)__builtin_ctz(path->lanes), cudaErrorLaunchFailure,
                       "deadlock: lanes %#x wait at %#x for others that cannot come", path->lanes,
                       (unsigned)(path->next - 1) * SASS_INSTRUCTION_BYTES);
}

/* Take `lanes` off the running path. */
static void leave_path(sass_warp *warp, uint32_t lanes)
{
    warp->path.lanes &= ~lanes;
    if (!warp->path.lanes)
        switch_path(warp);
}

static void start_waiting(sass_warp *warp, sass_wait wait, uint32_t awaited)
{
    park(warp, (sass_path){warp->executing, warp->path.next, wait, awaited});
    leave_path(warp, warp->executing);
}

void sass_leave_barrier(sass_warp *warp)
{
    for (int i = 0; i < warp->parked_count; i++)
        warp->parked[i].wait = SASS_READY;
    switch_path(warp);
}

static void jump(sass_warp *warp, uint32_t lanes, int64_t address)
{
    int target = (int)(address / SASS_INSTRUCTION_BYTES);
    if (lanes == warp->path.lanes) {
        warp->path.next = target;
    } else {
        park(warp, (sass_path){lanes, target, SASS_READY, 0});
        warp->path.lanes &= ~lanes;
    }
}

/* BRA [p,] target. A CALL is no more than this: the caller has put its return address in a register. */
static void branch(sass_warp *warp, const sass_instruction *in)
{
    jump(warp, warp->executing & sass_read_predicate(warp, &in->operands[0]), in->operands[1].value);
}

static bool has_all_lanes_of(const sass_warp *warp, const sass_operand *mask)
{
    return !(sass_read_integer(warp, mask).u[0] & warp->alive & ~warp->path.lanes);
}

/* BRA.DIV and BRA.CONV [p,] mask, target choose between code for lanes that are together, and code that
 * first gathers them. */
static void branch_if_divergent(sass_warp *warp, const sass_instruction *in)
{
    if (!has_all_lanes_of(warp, &in->operands[1]))
        jump(warp, warp->executing & sass_read_predicate(warp, &in->operands[0]), in->operands[2].value);
}

static void branch_if_convergent(sass_warp *warp, const sass_instruction *in)
{
    if (has_all_lanes_of(warp, &in->operands[1]))
        jump(warp, warp->executing & sass_read_predicate(warp, &in->operands[0]), in->operands[2].value);
}

/* RET register base. The lanes may have come from different calls. */
static void return_to_caller(sass_warp *warp, const sass_instruction *in)
{
    sass_row addresses = sass_read(warp, &in->operands[0]);
    for (uint32_t left = warp->executing; left;) {
        uint32_t address = addresses.u[__builtin_ctz(left)];
        uint32_t lanes = 0;
        SASS_EACH_LANE(l)
            lanes |= (uint32_t)(addresses.u[l] == address) << l;
        jump(warp, lanes & left, address + in->operands[1].value);
        left &= ~lanes;
    }
}

static void exit_lanes(sass_warp *warp, const sass_instruction *in)
{
    uint32_t lanes = warp->executing & sass_read_predicate(warp, &in->operands[0]);
    warp->alive &= ~lanes;
    leave_path(warp, lanes);
}

/* BSSY barrier, address: these lanes are to meet at the barrier's BSYNC. */
static void expect_lanes(sass_warp *warp, const sass_instruction *in)
{
    warp->convergence[in->operands[0].index] = warp->executing;
}

/* BREAK [p,] barrier: these lanes leave the region, and are no longer expected. */
static void excuse_lanes(sass_warp *warp, const sass_instruction *in)
{
    warp->convergence[in->operands[1].index] &=
        ~(warp->executing & sass_read_predicate(warp, &in->operands[0]));
}

static void reconverge(sass_warp *warp, const sass_instruction *in)
{
    if (warp->convergence[in->operands[0].index] & warp->alive & ~warp->executing)
        start_waiting(warp, SASS_AT_BSYNC, in->operands[0].index);
}

/* WARPSYNC mask. Lanes with different masks are separate meetings. */
static void synchronise_lanes(sass_warp *warp, const sass_instruction *in)
{
    uint32_t lanes = warp->executing;
    sass_row masks = in->operands[0].index == SASS_RZ && in->operands[0].kind == SASS_REGISTER
                         ? sass_broadcast(SASS_ALL_LANES)
                         : sass_read(warp, &in->operands[0]);
    SASS_LANES_OF(l, lanes) {
        if (!(masks.u[l] >> l & 1))
            sass_fault(warp, l, cudaErrorLaunchFailure, "the lane is not in its own mask, %#x", masks.u[l]);
        park(warp, (sass_path){1U << l, warp->path.next, SASS_AT_WARPSYNC, masks.u[l]});
    }
    leave_path(warp, lanes);
}

static void synchronise_block(sass_warp *warp, const sass_instruction *in)
{
    if (in->operands[0].value != 0)
        sass_fault(warp, 0, cudaErrorIllegalInstruction, "only barrier 0 is modelled");
    start_waiting(warp, SASS_AT_BLOCK_BARRIER, 0);
}

static void do_nothing(sass_warp *warp, const sass_instruction *in)
{
    (void)warp;
    (void)in;
}

static void trap(sass_warp *warp, const sass_instruction *in)
{
    (void)in;
    sass_fault(warp, (uint32_t)__builtin_ctz(warp->executing), cudaErrorLaunchFailure, "__trap");
}

/* clang-format off */
const sass_form sass_control_forms[] = {
    {"BRA",                 "U",              "p? n",   SASS_BRANCH,        branch},
    {"BRA.DIV",             "",               "p? i n", SASS_BRANCH,        branch_if_divergent},
    {"BRA.CONV",            "",               "p? i n", SASS_BRANCH,        branch_if_convergent},
    {"CALL.REL.NOINC",      "",               "p? n",   SASS_BRANCH,        branch},
    {"RET.REL.NODEC",       "",               "w n",    SASS_BRANCH,        return_to_caller},
    {"EXIT",                "",               "p?",     SASS_ISSUE_ONLY,    exit_lanes},
    {"BSSY",                "",               "b n",    SASS_ISSUE_ONLY,    expect_lanes},
    {"BREAK",               "",               "p? b",   SASS_ISSUE_ONLY,    excuse_lanes},
    {"BSYNC",               "",               "b",      SASS_ISSUE_ONLY,    reconverge},
    {"WARPSYNC",            "ALL EXCLUSIVE",  "w?",     SASS_ISSUE_ONLY,    synchronise_lanes},
    {"WARPSYNC.COLLECTIVE", "ALL",            "w? n",   SASS_ISSUE_ONLY,    synchronise_lanes},
    {"ENDCOLLECTIVE",       "",               "",       SASS_ISSUE_ONLY,    do_nothing},
    {"BAR.SYNC",            "DEFER_BLOCKING", "n",      SASS_ISSUE_ONLY,    synchronise_block},
    {"NOP",                 "",               "",       SASS_ISSUE_ONLY,    do_nothing},
    {"YIELD",               "",               "",       SASS_ISSUE_ONLY,    do_nothing},
    {"BPT.TRAP",            "",               "n",      SASS_ISSUE_ONLY,    trap},
    {0}};
/* clang-format on */
