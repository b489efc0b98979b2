#include "flash.h"

#include <string.h>

enum { PAGE = 4096, SLOT = (EXERCISES_SLOT_BYTES + PAGE - 1) / PAGE * PAGE };

static uint8_t cells[2 * SLOT];
static int operations_left = -1;

void flash_cut_power_after(int operations) {
    operations_left = operations;
}

static bool has_power(void) {
    return operations_left != 0 && (operations_left < 0 || operations_left--);
}

static bool flash_read(void *context, uint32_t offset, uint8_t *bytes, uint32_t count) {
    memcpy(bytes, (uint8_t *)context + offset, count);
    return true;
}

static bool flash_write(void *context, uint32_t offset, const uint8_t *bytes, uint32_t count) {
    if (!has_power()) {
        return false;
    }
    /* A write can only clear bits. */
    for (uint32_t i = 0; i < count; i++) {
        ((uint8_t *)context)[offset + i] &= bytes[i];
    }
    return true;
}

static bool flash_erase(void *context, uint32_t offset, uint32_t count) {
    if (!has_power()) {
        return false;
    }
    memset((uint8_t *)context + offset, 0xff, count);
    return true;
}

const elman_flash flash = {flash_read, flash_write, flash_erase, cells, 0, SLOT};
