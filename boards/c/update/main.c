/* Downloads new weights for the exercise model, and runs them from flash, with the library that
 * `elman import --c --updatable` writes. `cargo xtask update --c` builds it and runs it in QEMU,
 * where a file on the host stands for the radio. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "exercises.h"
#include "flash.h"

static const exercises_model *model;
static elman_stored stored;
static const elman_stored *running;

static void require(bool holds, const char *what) {
    if (!holds) {
        printf("cannot %s\n", what);
        fflush(stdout);
        _Exit(EXIT_FAILURE);
    }
}

static void power_on(void) {
    model = exercises_built_in();
    bool has_image = exercises_latest(&flash, &stored) == ELMAN_OK &&
                     exercises_open(&model, (const uint8_t *)(uintptr_t)stored.start, stored.count) == ELMAN_OK;
    running = has_image ? &stored : NULL;
    require(exercises_self_test(model), "pass the self-test");
}

static elman_status download(const char *path) {
    static elman_download download;
    FILE *radio = fopen(path, "rb");
    require(radio, "read the image");
    elman_status status = exercises_download_start(&download, &flash, running);
    uint8_t packet[244];
    for (size_t count; status == ELMAN_OK && (count = fread(packet, 1, sizeof packet, radio));) {
        status = exercises_download_write(&download, &flash, packet, count);
    }
    fclose(radio);
    elman_stored written;
    return status == ELMAN_OK ? exercises_download_commit(&download, &flash, &written) : status;
}

static int likeliest(const exercises_state *state) {
    float probabilities[EXERCISES_OUTPUTS];
    exercises_output(model, state, probabilities);
    int best = 0;
    for (int i = 1; i < EXERCISES_OUTPUTS; i++) {
        best = probabilities[i] > probabilities[best] ? i : best;
    }
    return best;
}

/* Scored windows overlap, so two are open at a time. */
static void score(const char *when) {
    exercises_state states[2];
    int steps_left[2] = {0}, windows = 0, correct = 0;
    FILE *recordings = fopen("data/watch/recordings.csv", "r");
    char row[80];
    require(recordings && fgets(row, sizeof row, recordings), "read the recordings");
    while (fgets(row, sizeof row, recordings)) {
        int label, number;
        float x[EXERCISES_INPUTS];
        require(sscanf(row, "%*d,%*c,%d,%f,%f,%f", &label, &x[0], &x[1], &x[2]) == 4, "read a row");
        if (sscanf(strrchr(row, ','), ",%d", &number) == 1) {
            exercises_reset(model, &states[windows % 2]);
            steps_left[windows++ % 2] = EXERCISES_WINDOW;
        }
        for (int i = 0; i < 2; i++) {
            if (steps_left[i] > 0) {
                exercises_step(model, &states[i], x);
                correct += --steps_left[i] == 0 && likeliest(&states[i]) == label;
            }
        }
    }
    fclose(recordings);
    printf("%d of %d windows correct %s\n", correct, windows, when);
}

int main(void) {
    power_on();
    require(download("target/update/foreign.image") == ELMAN_FOREIGN_IMAGE, "refuse a foreign image");
    score("with the built-in weights");

    require(download("target/update/own.image") == ELMAN_OK, "download");
    power_on();
    const exercises_model *updated = model;

    flash_cut_power_after(5);
    require(download("target/update/own.image") == ELMAN_FLASH_FAULT, "notice the power cut");
    flash_cut_power_after(-1);
    power_on();
    require(running && model == updated, "keep the image");
    score("with the image, after a power cut in the next download");
    return EXIT_SUCCESS;
}
