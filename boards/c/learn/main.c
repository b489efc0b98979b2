/* Adapts the exercise model to its wearer, and keeps it through a power cut, with the library that
 * `elman import --c --trainable` writes. `cargo xtask c` builds it and runs it in QEMU. */

#include <stdio.h>
#include <stdlib.h>

#include "exercises.h"
#include "flash.h"
#include "recordings.h"

static const elman_optimizer SGD = ELMAN_OPTIMIZER(0.05f);

static exercises_model model;
static exercises_trainer trainer;
static recordings data;

static void require(bool holds, const char *what) {
    if (!holds) {
        printf("cannot %s\n", what);
        fflush(stdout);
        _Exit(EXIT_FAILURE);
    }
}

static void power_on(void) {
    exercises_model_reset(&model);
    exercises_trainer_reset(&trainer);
    if (exercises_load(&model, &flash) < ELMAN_OK) {
        exercises_model_reset(&model);
    }
}

static uint32_t recognise(const float *samples) {
    exercises_state state;
    exercises_reset(&state);
    for (int step = 0; step < EXERCISES_WINDOW; step++) {
        exercises_model_step(&model, &state, samples + step * EXERCISES_INPUTS);
    }
    float probabilities[EXERCISES_OUTPUTS];
    exercises_model_output(&model, &state, probabilities);
    uint32_t best = 0;
    for (uint32_t i = 1; i < EXERCISES_OUTPUTS; i++) {
        best = probabilities[i] > probabilities[best] ? i : best;
    }
    return best;
}

static void score(const char *when) {
    int correct = 0;
    for (const window *each = data.scored; each < data.scored + SCORED; each++) {
        correct += recognise(each->samples) == each->label;
    }
    printf("%d of %d windows correct %s\n", correct, SCORED, when);
}

static void adapt(void) {
    for (int update = 0; update < UPDATES; update++) {
        window lesson = data.labelled[data.order[update]];
        float loss;
        elman_status status =
            exercises_learn(&trainer, &model, lesson.samples, EXERCISES_WINDOW, lesson.label, &loss);
        require(status == ELMAN_OK && exercises_sgd(&model, &trainer, &SGD) == ELMAN_OK, "learn");
    }
}

int main(void) {
    require(recordings_read(&data), "read the recordings");
    power_on();
    score("as trained");

    adapt();
    require(exercises_save(&model, &flash) == ELMAN_OK, "save");

    /* A save of the factory weights loses power half way, so the adapted ones must come back. */
    exercises_model_reset(&model);
    flash_cut_power_after(15);
    require(exercises_save(&model, &flash) == ELMAN_FLASH_FAULT, "notice the power cut");
    flash_cut_power_after(-1);
    power_on();
    score("when adapted, saved and loaded");
    return EXIT_SUCCESS;
}
