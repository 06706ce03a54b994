/* The memory of the MPS2 board with its AN386 image. Nothing here provides for a heap, so a program
   that calls malloc does not link. */
MEMORY {
    flash (rx) : ORIGIN = 0x00000000, LENGTH = 4M
    ram (rw) : ORIGIN = 0x20000000, LENGTH = 4M
}
ENTRY(reset)
timer = 0x40000000;

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > flash
    .ARM.exidx : { *(.ARM.exidx*) } > flash
    .weights : { *(.weights) } > flash

    /* Far more than is needed, so that the paint can show how much is. It comes first, so that an
       overflow faults. */
    .stack (NOLOAD) : { stack_begin = .; . += 16K; stack_end = .; } > ram
    .data : ALIGN(4) { data_begin = .; *(.data*) . = ALIGN(4); data_end = .; } > ram AT > flash
    data_in_flash = LOADADDR(.data);
    .bss (NOLOAD) : { *(.bss*) *(COMMON) . = ALIGN(4); zeros_end = .; } > ram
}
