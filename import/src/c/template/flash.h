
#ifndef ELMAN_FLASH_TYPES
#define ELMAN_FLASH_TYPES

/* Below zero is an error. */
typedef int32_t elman_status;
enum {
    ELMAN_OK = 0,
    ELMAN_FALLBACK = 1,            /* It loaded, but the other slot may have held a later model. */
    ELMAN_BAD_LABEL = -1,
    ELMAN_WINDOW_TOO_LONG = -2,    /* It has more steps than _TAPE_STEPS. */
    ELMAN_BAD_OPTIMIZER = -3,      /* A setting is outside its range. */
    ELMAN_NOT_FINITE = -4,         /* The weights stay as they were. An update drops the gradient. */
    ELMAN_NO_CHECKPOINT = -5,
    ELMAN_DAMAGED_CHECKPOINT = -6,
    ELMAN_FOREIGN_CHECKPOINT = -7, /* It is of another model, or of a later format. */
    ELMAN_BAD_SLOTS = -8,          /* They are too small, or do not hold the offset. */
    ELMAN_FLASH_FAULT = -9,
    ELMAN_NO_IMAGE = -10,
    ELMAN_DAMAGED_IMAGE = -11,
    ELMAN_FOREIGN_IMAGE = -12,     /* It is of another model. */
    ELMAN_IMAGE_VERSION = -13,     /* It is from another version of elman. */
    ELMAN_IMAGE_CORE = -14,        /* It was packed for another core. */
    ELMAN_MISALIGNED = -15,        /* An image starts at a multiple of 8, or on a computer of 64. */
    ELMAN_DOWNLOAD_OVER = -16      /* It is finished, and takes no more bytes. */
};

/* Two slots for checkpoints or images in a NOR flash, one after the other. Each function gives false if it
 * fails, and `read` must do so, and not fault, for words that a power cut has torn. */
typedef struct {
    /* Any bytes. */
    bool (*read)(void *context, uint32_t offset, uint8_t *bytes, uint32_t count);
    /* 512 erased bytes, a multiple of 512 into a slot. `bytes` is aligned to 4. */
    bool (*write)(void *context, uint32_t offset, const uint8_t *bytes, uint32_t count);
    /* One whole slot. */
    bool (*erase)(void *context, uint32_t offset, uint32_t count);
    /* The caller's own. It may be null. */
    void *context;
    /* The offset, or the address, of the first slot. */
    uint32_t start;
    /* Whole erase units, and for checkpoints at least _SLOT_BYTES. */
    uint32_t slot_bytes;
} elman_flash;

#endif
