#include "flash.h"

#include <string.h>

enum { START = 0x40000, PAGE = 1024, SLOT = 16 * PAGE };

static volatile uint32_t *word_at(uint32_t address) {
    return (volatile uint32_t *)(uintptr_t)address;
}

#ifdef __ARM_ARCH_6M__
/* The micro:bit has the nRF51's flash controller. Its CONFIG is 0 to read, 1 to write, 2 to erase. */
enum { READY = 0x4001E400, CONFIG = 0x4001E504, ERASEPAGE = 0x4001E508 };

static void command(uint32_t mode, uint32_t address, uint32_t word) {
    *word_at(CONFIG) = mode;
    *word_at(address) = word;
    while (!*word_at(READY)) {
    }
    *word_at(CONFIG) = 0;
}

static void program_word(uint32_t address, uint32_t word) {
    command(1, address, word);
}

static void erase_page(uint32_t address) {
    command(2, ERASEPAGE, address);
}
#else
/* The other boards keep their programs in RAM. */
static void program_word(uint32_t address, uint32_t word) {
    *word_at(address) &= word;
}

static void erase_page(uint32_t address) {
    memset((void *)(uintptr_t)address, 0xff, PAGE);
}
#endif

static int operations_left = -1;

void flash_cut_power_after(int operations) {
    operations_left = operations;
}

static bool has_power(void) {
    return operations_left != 0 && (operations_left < 0 || operations_left--);
}

static bool flash_read(void *context, uint32_t address, uint8_t *bytes, uint32_t count) {
    (void)context;
    memcpy(bytes, (const void *)(uintptr_t)address, count);
    return true;
}

static bool flash_write(void *context, uint32_t address, const uint8_t *bytes, uint32_t count) {
    (void)context;
    bool is_powered = has_power();
    for (uint32_t at = 0; is_powered && at < count; at += 4) {
        uint32_t word;
        memcpy(&word, bytes + at, sizeof word);
        program_word(address + at, word);
    }
    return is_powered;
}

static bool flash_erase(void *context, uint32_t address, uint32_t count) {
    (void)context;
    bool is_powered = has_power();
    for (uint32_t at = 0; is_powered && at < count; at += PAGE) {
        erase_page(address + at);
    }
    return is_powered;
}

const elman_flash flash = {flash_read, flash_write, flash_erase, NULL, START, SLOT};
