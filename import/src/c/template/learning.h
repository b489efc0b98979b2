
#ifndef ELMAN_LEARNING_TYPES
#define ELMAN_LEARNING_TYPES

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
    ELMAN_FLASH_FAULT = -9
};

/* Gives a loss, and writes its gradient for each of the _OUTPUTS `logits`: the outputs, one after
 * another, before any final softmax or sigmoid. `context` is the caller's own, and may be null. */
typedef float elman_loss(void *context, uint32_t position, const float *logits, float *gradient);

/* As in PyTorch. Each optimizer ignores the settings of the others. */
typedef struct {
    float rate;         /* Above 0. */
    float weight_decay; /* 0 for none. */
    float clip;         /* The gradient's greatest norm, or 0 for no limit. */
    uint32_t batch;     /* The gradient is first divided by this. 0 counts as 1. */
    float momentum;     /* At least 0 and below 1. It is also Adam's first beta. */
    float beta2;        /* The same. */
    float epsilon;      /* Above 0. */
} elman_optimizer;

/* An initialiser with the defaults. */
#define ELMAN_OPTIMIZER(rate) {(rate), 0.0f, 1.0f, 1, 0.9f, 0.999f, 1e-8f}

/* Two slots for checkpoints in a NOR flash, one after the other. Each function gives false if it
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
    /* Whole erase units, and at least _SLOT_BYTES. */
    uint32_t slot_bytes;
} elman_flash;

#endif
