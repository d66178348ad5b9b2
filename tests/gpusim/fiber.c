/* fiber.c - switch stacks.
 *
 * On x86-64 a switch saves six registers; swapcontext, used elsewhere, makes a system call as well
 * and is some fifty times slower. AddressSanitizer is told of each switch. */
#include "fiber.h"

#include "card.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#if defined(__x86_64__) && !defined(GPUSIM_PORTABLE_FIBERS)
#define REGISTER_SWITCH
#else
#include <ucontext.h>
#endif

#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define ADDRESS_SANITIZER
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) && !defined(ADDRESS_SANITIZER)
#define ADDRESS_SANITIZER
#endif
#ifdef ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

enum {
    SLOT_BYTES = 256 * 1024,
    GUARD_BYTES = 64 * 1024, /* whole pages, whatever their size */
    STAGGER_BYTES = 448,     /* keeps the stacks' busy ends in different cache sets */
    STAGGERS = 64
};

struct gpusim_fiber {
#ifdef REGISTER_SWITCH
    void *stack_pointer;
#else
    ucontext_t context;
#endif
    const void *stack;
    size_t stack_bytes;
};

static gpusim_fiber host;
static gpusim_fiber fibers[GPUSIM_MAX_THREADS];
static size_t fiber_count;
static char *slots;
static void (*fiber_body)(void);

#ifdef ADDRESS_SANITIZER
static gpusim_fiber *leaving;

static void announce_switch(gpusim_fiber *from, const gpusim_fiber *to, void **fake_stack)
{
    leaving = from;
    __sanitizer_start_switch_fiber(fake_stack, to->stack, to->stack_bytes);
}

/* This is also how the bounds of the host's stack become known. */
static void confirm_switch(void *fake_stack)
{
    __sanitizer_finish_switch_fiber(fake_stack, &leaving->stack, &leaving->stack_bytes);
}

static void clear_red_zones(const gpusim_fiber *fiber)
{
    __asan_unpoison_memory_region(fiber->stack, fiber->stack_bytes);
}
#else
#define announce_switch(from, to, fake_stack) ((void)0)
#define confirm_switch(fake_stack) ((void)(fake_stack))
#define clear_red_zones(fiber) ((void)0)
#endif

static void start_fiber(void)
{
    confirm_switch(NULL);
    fiber_body();
}

#ifdef REGISTER_SWITCH
void gpusim_swap_stacks(void **save, void *load);
__asm__(".pushsection .text\n"
        ".p2align 4\n"
        ".globl gpusim_swap_stacks\n"
        ".type gpusim_swap_stacks, @function\n"
        "gpusim_swap_stacks:\n"
        "    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "    mov %rsp, (%rdi)\n"
        "    mov %rsi, %rsp\n"
        "    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "    ret\n"
        ".size gpusim_swap_stacks, . - gpusim_swap_stacks\n"
        ".popsection\n");

static void prepare_context(gpusim_fiber *fiber, char *stack)
{
    /* What a switch pops, then a null return address that leaves the stack aligned as after a call. */
    struct first_frame {
        void *registers[6];
        void (*resume)(void);
        void *caller;
    } *frame = (void *)(stack + fiber->stack_bytes - sizeof *frame);
    *frame = (struct first_frame){.resume = start_fiber};
    fiber->stack_pointer = frame;
}

static void swap_contexts(gpusim_fiber *from, gpusim_fiber *to)
{
    gpusim_swap_stacks(&from->stack_pointer, to->stack_pointer);
}
#else
static void prepare_context(gpusim_fiber *fiber, char *stack)
{
    getcontext(&fiber->context);
    fiber->context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = fiber->stack_bytes};
    makecontext(&fiber->context, start_fiber, 0);
}

static void swap_contexts(gpusim_fiber *from, gpusim_fiber *to)
{
    swapcontext(&from->context, &to->context);
}
#endif

void gpusim_switch_fiber(gpusim_fiber *from, gpusim_fiber *to)
{
    void *fake_stack = NULL;
    announce_switch(from, to, &fake_stack);
    swap_contexts(from, to);
    confirm_switch(fake_stack);
}

static _Noreturn void fail_to_map(void)
{
    perror("gpusim: cannot map a thread's stack");
    abort();
}

gpusim_span gpusim_fiber_stacks(void)
{
    const size_t bytes = (size_t)SLOT_BYTES * GPUSIM_MAX_THREADS;
    if (!slots)
        slots = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (slots == MAP_FAILED)
        fail_to_map();
    return (gpusim_span){(uintptr_t)slots, bytes};
}

gpusim_fiber *gpusim_new_fiber(void (*body)(void))
{
    gpusim_fiber_stacks();
    size_t index = fiber_count++;
    gpusim_fiber *fiber = &fibers[index];
    char *stack = slots + index * SLOT_BYTES + GUARD_BYTES;
    if (mprotect(stack, SLOT_BYTES - GUARD_BYTES, PROT_READ | PROT_WRITE) != 0)
        fail_to_map();
    fiber->stack = stack;
    fiber->stack_bytes = SLOT_BYTES - GUARD_BYTES - index % STAGGERS * STAGGER_BYTES;
    fiber_body = body;
    clear_red_zones(fiber);
    prepare_context(fiber, stack);
    return fiber;
}

gpusim_fiber *gpusim_host_fiber(void)
{
    return &host;
}

void gpusim_discard_fibers(void)
{
    fiber_count = 0;
}
