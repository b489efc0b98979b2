
#ifndef ELMAN_LEARNING_TYPES
#define ELMAN_LEARNING_TYPES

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

#endif
