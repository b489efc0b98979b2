/* A NOR flash in RAM. Firmware would call its vendor's driver in these three functions. */

#include "exercises.h"

extern const elman_flash flash;

/* Makes the flash stop after so many more erases and writes, as in a power cut. -1 is never. */
void flash_cut_power_after(int operations);
