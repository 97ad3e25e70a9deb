/* Steps an exported policy on QEMU's STM32F405, through semihosted files.
 *
 * rows: for each step, 1 for a fresh start or else 0, then the inputs.    commands: each step's outputs.
 * counts: flash bytes, RAM bytes, the timer's count for CALIBRATION instructions, then each step's count and stack bytes.
 */
#include <stdint.h>
#include <string.h>

#include "policy.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define CPACR REGISTER(0xE000ED88)
#define TIM2_CONTROL REGISTER(0x40000000)
#define TIM2_COUNT REGISTER(0x40000024)
#define FLASH_START 0x08000000u
#define PAINT 0xA5C3E187u
#define PAINTED_WORDS 4096

enum { OPEN = 1, WRITE = 5, READ = 6, EXIT = 0x18 };
enum { READ_BINARY = 1, WRITE_BINARY = 5 };
enum { FINISHED = 0x20026, FAILED = 0x20023 };

extern uint32_t data_image[], data_start[], data_end[], bss_start[], bss_end[], flash_end[], stack_top[];

static float row[1 + ROBOTRL_INPUT_SIZE], state[1 + ROBOTRL_STATE_SIZE], outputs[ROBOTRL_OUTPUT_SIZE];

static uint32_t host(uint32_t operation, uintptr_t argument) {
    register uint32_t r0 __asm__("r0") = operation, r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

static uint32_t host_file(uint32_t operation, uintptr_t first, uintptr_t second, uintptr_t third) {
    const uintptr_t block[] = {first, second, third};
    return host(operation, (uintptr_t)block);
}

static uint32_t open_file(const char *name, uint32_t mode) { return host_file(OPEN, (uintptr_t)name, mode, strlen(name)); }

static void record(uint32_t file, uint32_t value) { host_file(WRITE, file, (uintptr_t)&value, sizeof value); }

static uint32_t time_known_instructions(void) {
    uint32_t turns = CALIBRATION / 2;
    const uint32_t start = TIM2_COUNT;
    __asm__ volatile("1: subs %0, #1\n bne 1b" : "+r"(turns) : : "cc");
    return TIM2_COUNT - start;
}

static void measured_step(uint32_t counts) {
    volatile uint32_t *top, *word;
    __asm__ volatile("mov %0, sp" : "=r"(top) : : "memory");
    for (word = top - PAINTED_WORDS; word < top; ++word) *word = PAINT;
    const uint32_t start = TIM2_COUNT;
    robotrl_policy_step(row + 1, state, outputs);
    const uint32_t count = TIM2_COUNT - start;
    for (word = top - PAINTED_WORDS; word < top && *word == PAINT; ++word) continue;
    record(counts, count);
    record(counts, (uintptr_t)top - (uintptr_t)word);
}

static __attribute__((noinline)) void run(void) {
    const uint32_t rows = open_file("rows", READ_BINARY);
    const uint32_t commands = open_file("commands", WRITE_BINARY), counts = open_file("counts", WRITE_BINARY);
    TIM2_CONTROL = 1;
    record(counts, (uintptr_t)flash_end - FLASH_START);
    record(counts, (uintptr_t)bss_end - (uintptr_t)data_start);
    record(counts, time_known_instructions());
    while (host_file(READ, rows, (uintptr_t)row, sizeof row) == 0) {
        if (row[0] != 0) memset(state, 0, sizeof state);
        measured_step(counts);
        host_file(WRITE, commands, (uintptr_t)outputs, sizeof outputs);
    }
}

void reset(void) {
    CPACR |= 0xFu << 20; /* the floating-point unit */
    __asm__ volatile("dsb\n isb" : : : "memory");
    memcpy(data_start, data_image, (uintptr_t)data_end - (uintptr_t)data_start);
    memset(bss_start, 0, (uintptr_t)bss_end - (uintptr_t)bss_start);
    run();
    host(EXIT, FINISHED);
}

static void fault(void) { host(EXIT, FAILED); }

static const struct {
    uint32_t *stack;
    void (*handlers[3])(void);
} vectors __attribute__((section(".vectors"), used)) = {stack_top, {reset, fault, fault}};
