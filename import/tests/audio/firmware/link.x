/* `flash` and `stack` are set before this. */
ENTRY(reset)
SECTIONS {
    .vectors 0 : { LONG(stack) LONG(reset | 1) LONG(fault | 1) LONG(fault | 1) }
    .text flash : { *(.text .text.* .rodata .rodata.*) }
    /DISCARD/ : { *(.ARM.exidx .ARM.exidx.*) }
}
EXTERN(fault)
