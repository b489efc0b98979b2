/* Two slots after the program, by their addresses. Firmware would call its vendor's driver. */

#include "exercises.h"

extern const elman_flash flash;

/* Makes the flash stop after so many more erases and writes, as in a power cut. -1 is never. */
void flash_cut_power_after(int operations);
