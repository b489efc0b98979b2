
#ifndef ELMAN_UPDATE_TYPES
#define ELMAN_UPDATE_TYPES

/* An image in one of the slots. */
typedef struct {
    uint32_t start; /* As the flash's functions count. */
    uint32_t count; /* The bytes of the image, and of all that was downloaded after it. */
    uint32_t opaque[3];
} elman_stored;

/* An image on its way into a slot. To abandon it is as safe as a power cut. */
typedef struct {
    uint64_t opaque[96];
} elman_download;

#endif
