/* The smartwatch recordings, which data/watch/README.md describes. They are read by semihosting. */

#include "exercises.h"

enum { LABELLED = 28, SCORED = 282, UPDATES = 140 };

typedef struct {
    const float *samples;
    uint32_t label;
} window;

typedef struct {
    window labelled[LABELLED];
    window scored[SCORED];
    /* The labelled window of each update, as PyTorch shuffled them. */
    unsigned order[UPDATES];
} recordings;

bool recordings_read(recordings *all);
