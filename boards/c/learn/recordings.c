#include "recordings.h"

#include <stdio.h>
#include <string.h>

enum { ROWS = 12592 };

static float samples[ROWS][EXERCISES_INPUTS];

static bool read_rows(FILE *file, recordings *all) {
    char row[80];
    bool is_whole = fgets(row, sizeof row, file);
    for (int at = 0; is_whole && at < ROWS; at++) {
        unsigned label;
        float *x = samples[at];
        int end;
        is_whole = fgets(row, sizeof row, file) &&
                   sscanf(row, "%*d,%*c,%u,%f,%f,%f%n", &label, &x[0], &x[1], &x[2], &end) == 4;
        /* The last two columns number the windows that start here. */
        unsigned number;
        if (is_whole && sscanf(row + end, ",%u", &number) == 1 && number < LABELLED) {
            all->labelled[number] = (window){x, label};
        }
        if (is_whole && sscanf(strrchr(row, ','), ",%u", &number) == 1 && number < SCORED) {
            all->scored[number] = (window){x, label};
        }
    }
    return is_whole;
}

static bool read_order(FILE *file, recordings *all) {
    char key[16] = "";
    while (strcmp(key, "order") != 0) {
        if (fscanf(file, "%*[^a-z]") == EOF || fscanf(file, "%15[a-z]", key) != 1) {
            return false;
        }
    }
    for (int update = 0; update < UPDATES; update++) {
        if (fscanf(file, "%*[^0-9]%u", &all->order[update]) != 1 || all->order[update] >= LABELLED) {
            return false;
        }
    }
    return true;
}

static bool read_file(const char *path, bool (*parse)(FILE *, recordings *), recordings *all) {
    FILE *file = fopen(path, "r");
    if (!file) {
        return false;
    }
    bool is_whole = parse(file, all);
    fclose(file);
    return is_whole;
}

bool recordings_read(recordings *all) {
    return read_file("data/watch/recordings.csv", read_rows, all) &&
           read_file("data/watch/expected.json", read_order, all);
}
