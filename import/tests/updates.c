/* Downloads an image from C to a NOR flash in RAM. `IMAGE` is for the model `shipped`, and `FOREIGN`
 * for another. */

enum { PAGE = 1024, SLOT = 16 * PAGE, START = 3 * PAGE, NEVER = -1 };

static uint8_t cells[START + 2 * SLOT] __attribute__((aligned(64)));
static int operations_left = NEVER;

static bool has_power(void) {
    return operations_left != 0 && (operations_left == NEVER || operations_left--);
}

static uint8_t *cells_at(uint32_t offset, uint32_t count) {
    REQUIRE(offset >= START && (offset - START) % SLOT + count <= SLOT && offset < sizeof cells);
    return cells + offset;
}

static bool flash_read(void *context, uint32_t offset, uint8_t *bytes, uint32_t count) {
    (void)context;
    memcpy(bytes, cells_at(offset, count), count);
    return true;
}

/* Without power, each of these stops half way. */
static bool flash_write(void *context, uint32_t offset, const uint8_t *bytes, uint32_t count) {
    (void)context;
    bool is_whole = has_power();
    for (uint32_t i = 0; i < (is_whole ? count : 9); i++) {
        REQUIRE(cells_at(offset, count)[i] == 0xff);
        cells[offset + i] = bytes[i];
    }
    return is_whole;
}

static bool flash_erase(void *context, uint32_t offset, uint32_t count) {
    (void)context;
    bool is_whole = has_power();
    uint32_t spared = is_whole ? 0 : count / 2;
    memset(cells_at(offset, count) + spared, 0xff, count - spared);
    return is_whole;
}

static const elman_flash flash = {flash_read, flash_write, flash_erase, NULL, START, SLOT};

static elman_stored stored;
static const elman_stored *running;
static const shipped_model *model;

static elman_status power_on(void) {
    operations_left = NEVER;
    model = shipped_built_in();
    elman_status status = shipped_latest(&flash, &stored);
    if (status == ELMAN_OK) {
        status = shipped_open(&model, cells + stored.start, stored.count);
    }
    running = status == ELMAN_OK ? &stored : NULL;
    return status;
}

/* `extra` bytes follow the image. */
static elman_status download(const uint8_t *image, uint32_t count, uint32_t extra) {
    static elman_download download;
    static const uint8_t signature[SLOT];
    elman_stored written;
    elman_status status = shipped_download_start(&download, &flash, running);
    for (uint32_t at = 0; at < count && status == ELMAN_OK; at += 244) {
        status = shipped_download_write(&download, &flash, image + at, count - at < 244 ? count - at : 244);
    }
    status = status ? status : shipped_download_write(&download, &flash, signature, extra);
    status = status ? status : shipped_download_finish(&download, &flash, &written);
    if (status != ELMAN_OK) {
        /* The error stays. */
        REQUIRE(shipped_download_commit(&download, &flash, &written) == status);
        return status;
    }
    REQUIRE(written.count == count + extra && !memcmp(cells + written.start, image, count));
    REQUIRE(shipped_download_write(&download, &flash, image, 1) == ELMAN_DOWNLOAD_OVER);
    return shipped_download_commit(&download, &flash, &written);
}

static void refusals_leave_the_built_in_weights(void) {
    static uint8_t copy[sizeof IMAGE + 1] __attribute__((aligned(64)));
    REQUIRE(power_on() == ELMAN_NO_IMAGE && model == shipped_built_in());
    REQUIRE(download(FOREIGN, sizeof FOREIGN, 0) == ELMAN_FOREIGN_IMAGE);
    REQUIRE(download(OTHER_CORE, sizeof OTHER_CORE, 0) == ELMAN_IMAGE_CORE);
    REQUIRE(download(IMAGE, sizeof IMAGE - 1, 0) == ELMAN_DAMAGED_IMAGE);
    REQUIRE(download(IMAGE, sizeof IMAGE, SLOT) == ELMAN_BAD_SLOTS);

    memcpy(copy + 1, IMAGE, sizeof IMAGE);
    REQUIRE(shipped_open(&model, copy + 1, sizeof IMAGE) == ELMAN_MISALIGNED);
    memcpy(copy, IMAGE, sizeof IMAGE);
    REQUIRE(shipped_open(&model, copy, sizeof IMAGE) == ELMAN_OK && model != shipped_built_in());
    copy[100] ^= 4;
    REQUIRE(shipped_open(&model, copy, sizeof IMAGE) == ELMAN_DAMAGED_IMAGE);
    REQUIRE(model == shipped_built_in());
    REQUIRE(download(copy, sizeof IMAGE, 0) == ELMAN_DAMAGED_IMAGE);
    REQUIRE(power_on() == ELMAN_NO_IMAGE);

    elman_flash small = flash;
    elman_download unused;
    small.slot_bytes = shipped_image_bytes();
    REQUIRE(shipped_download_start(&unused, &small, NULL) == ELMAN_BAD_SLOTS);
    REQUIRE(shipped_download_write(&unused, &small, IMAGE, 1) == ELMAN_BAD_SLOTS);
}

/* Cuts the power at each operation in turn. The bytes after each image tell it from the others. */
static void power_cuts_leave_the_old_or_the_new(void) {
    for (uint32_t extra = 1; extra <= 3; extra++) {
        const shipped_model *old = model;
        int cuts = 0;
        while (model == old) {
            operations_left = cuts++;
            elman_status status = download(IMAGE, sizeof IMAGE, extra);
            power_on();
            REQUIRE(status == ELMAN_OK ? model != old : status == ELMAN_FLASH_FAULT);
            REQUIRE(shipped_self_test(model) && cuts < 100);
        }
        REQUIRE(cuts > 10 && running);
        REQUIRE(stored.count == shipped_image_bytes() + extra && shipped_self_test(model));
    }
    REQUIRE(shipped_wipe_slot(&flash, stored.start) == ELMAN_OK && power_on() == ELMAN_OK);
    REQUIRE(stored.count == shipped_image_bytes() + 2);
}

/* Prints the ends of the ranges, and then the output of each step. */
static void update_and_run(void) {
    refusals_leave_the_built_in_weights();
    power_cuts_leave_the_old_or_the_new();

    float min[SHIPPED_INPUTS + SHIPPED_OUTPUTS], max[SHIPPED_INPUTS + SHIPPED_OUTPUTS];
    shipped_input_ranges(model, min, max);
    shipped_output_ranges(model, min + SHIPPED_INPUTS, max + SHIPPED_INPUTS);
    print(min, sizeof min / sizeof *min);
    print(max, sizeof max / sizeof *max);

    /* Between the ends of the two ranges, the answer tells which is used. */
    float old_min[SHIPPED_INPUTS], old_max[SHIPPED_INPUTS];
    shipped_input_ranges(shipped_built_in(), old_min, old_max);
    float between[SHIPPED_INPUTS] = {(old_max[0] + max[0]) / 2, 0, 0};
    REQUIRE(shipped_clipped(shipped_built_in(), between) == 0 && shipped_clipped(model, between) == -1);

    shipped_state state;
    float input[SHIPPED_INPUTS], output[SHIPPED_OUTPUTS];
    shipped_reset(model, &state);
    while (take(input, SHIPPED_INPUTS)) {
        shipped_step(model, &state, input);
        shipped_output(model, &state, output);
        print(output, SHIPPED_OUTPUTS);
    }
    REQUIRE(shipped_erase(&flash) == ELMAN_OK && power_on() == ELMAN_NO_IMAGE);
}
