/* Learns from C. `wave` has a stride, and `pair` has two inputs. */

enum { FLASH_START = 1024, FLASH_SLOT = WAVE_SLOT_BYTES + 2048 };

static uint8_t cells[FLASH_START + 2 * FLASH_SLOT];

static uint8_t *flash_at(void *context, uint32_t offset, uint32_t count) {
    REQUIRE(!context && offset >= FLASH_START && offset + count <= sizeof cells);
    return cells + offset;
}

static bool flash_read(void *context, uint32_t offset, uint8_t *bytes, uint32_t count) {
    return memcpy(bytes, flash_at(context, offset, count), count);
}

static bool flash_write(void *context, uint32_t offset, const uint8_t *bytes, uint32_t count) {
    REQUIRE(count == 512 && (offset - FLASH_START) % FLASH_SLOT % 512 == 0 && (uintptr_t)bytes % 4 == 0);
    for (uint32_t i = 0; i < count; i++) flash_at(context, offset, count)[i] &= bytes[i];
    return true;
}

static bool flash_erase(void *context, uint32_t offset, uint32_t count) {
    REQUIRE(count == FLASH_SLOT && (offset - FLASH_START) % FLASH_SLOT == 0);
    return memset(flash_at(context, offset, count), 0xff, count);
}

static float squares(void *calls, uint32_t position, const float *logits, float *gradient) {
    ++*(int *)calls;
    gradient[0] = logits[0] - (float)position / 8;
    return gradient[0] * gradient[0] / 2;
}

static float first(void *context, uint32_t position, const float *logits, float *gradient) {
    REQUIRE(!context && position == 0);
    gradient[0] = 1;
    return logits[0];
}

static void learn(void) {
    static wave_model model, other;
    static wave_trainer trainer;
    static wave_velocity velocity;
    static wave_moments moments;
    static float window[WAVE_TAPE_STEPS + 1][WAVE_INPUTS];
    static uint8_t bytes[WAVE_CHECKPOINT_BYTES];
    wave_state state;
    float loss, losses[8], output[WAVE_OUTPUTS];
    int calls = 0;
    REQUIRE(take(window[0], WAVE_TAPE_STEPS * WAVE_INPUTS));
    memset(&model, 0x7f, sizeof model);
    memset(&trainer, 0x7f, sizeof trainer);
    memset(&velocity, 0x7f, sizeof velocity);
    memset(&moments, 0x7f, sizeof moments);
    wave_model_reset(&model);
    wave_model_reset(&other);
    wave_trainer_reset(&trainer);
    wave_velocity_reset(&velocity);
    wave_moments_reset(&moments);

    /* The same as the Rust in training.rs. */
    const elman_optimizer how = {0.01f, 0.02f, 0.5f, 2, 0.8f, 0.9f, 1e-3f};
    for (int round = 0; round < 2; round++) {
        float *each = losses + 4 * round;
        REQUIRE(!wave_learn_with(&trainer, &model, window[0], WAVE_TAPE_STEPS, squares, &calls, each));
        REQUIRE(!wave_sgd(&model, &trainer, &how));
        wave_reset(&state);
        REQUIRE(!wave_learn_each(&trainer, &model, window[0], WAVE_TAPE_STEPS, &state, squares, &calls, each + 1));
        REQUIRE(!wave_momentum(&model, &trainer, &how, &velocity));
        REQUIRE(!wave_learn_frames(&trainer, &model, window[0], WAVE_TAPE_STEPS, squares, &calls, each + 2));
        REQUIRE(!wave_learn(&trainer, &model, window[0], WAVE_TAPE_STEPS, 1, each + 3));
        REQUIRE(!wave_adam(&model, &trainer, &how, &moments));
    }
    print(losses, 8);
    REQUIRE(calls > 6);

    elman_optimizer bad = ELMAN_OPTIMIZER(0.0f);
    REQUIRE(wave_sgd(&model, &trainer, &bad) == ELMAN_BAD_OPTIMIZER);
    bad.rate = bad.momentum = 1;
    REQUIRE(wave_adam(&model, &trainer, &bad, &moments) == ELMAN_BAD_OPTIMIZER);
    REQUIRE(wave_learn(&trainer, &model, window[0], 9, WAVE_OUTPUTS, &loss) == ELMAN_BAD_LABEL);
    REQUIRE(wave_learn(&trainer, &model, window[0], WAVE_TAPE_STEPS + 1, 0, &loss) == ELMAN_WINDOW_TOO_LONG);

    /* Slots that start at an offset, and are larger than they need be. */
    elman_flash flash = {flash_read, flash_write, flash_erase, NULL, FLASH_START, WAVE_SLOT_BYTES - 1};
    REQUIRE(wave_save(&model, &flash) == ELMAN_BAD_SLOTS);
    flash.slot_bytes = FLASH_SLOT;
    REQUIRE(wave_load(&other, &flash) == ELMAN_NO_CHECKPOINT);
    REQUIRE(!wave_save(&other, &flash) && !wave_save(&model, &flash) && !wave_load(&other, &flash));
    wave_reset(&state);
    for (int step = 0; step < WAVE_TAPE_STEPS; step++) wave_model_step(&other, &state, window[step]);
    while (wave_model_flush(&other, &state)) {}
    wave_model_output(&other, &state, output);
    print(output, WAVE_OUTPUTS);

    const uint32_t latest = cells[FLASH_START + 12] ? FLASH_START : FLASH_START + FLASH_SLOT;
    cells[latest + 40] ^= 1;
    REQUIRE(wave_load(&other, &flash) == ELMAN_FALLBACK);
    REQUIRE(wave_wipe_slot(&flash, FLASH_START - 1) == ELMAN_BAD_SLOTS);
    REQUIRE(wave_wipe_slot(&flash, FLASH_START + 2 * FLASH_SLOT) == ELMAN_BAD_SLOTS);
    REQUIRE(!wave_wipe_slot(&flash, latest + FLASH_SLOT - 1) && wave_load(&other, &flash) == ELMAN_OK);
    REQUIRE(!wave_erase(&flash) && wave_load(&other, &flash) == ELMAN_NO_CHECKPOINT);

    static pair_model two;
    static pair_trainer two_trainer;
    wave_to_bytes(&model, bytes);
    pair_model_reset(&two);
    pair_trainer_reset(&two_trainer);
    REQUIRE(pair_from_bytes(&two, bytes, sizeof bytes) == ELMAN_FOREIGN_CHECKPOINT);
    REQUIRE(wave_from_bytes(&other, bytes, sizeof bytes - 1) == ELMAN_DAMAGED_CHECKPOINT);
    REQUIRE(!wave_from_bytes(&other, bytes, sizeof bytes));
    REQUIRE(!pair_learn_with(&two_trainer, &two, window[0], 3, first, NULL, &loss));
    print(&loss, 1);
}
