/* Joins libtcc.a into one object with its variables in two runs, which sandbox.c can reset. */
SECTIONS {
    .data.libtcc 0 : {
        libtcc_data = .;
        *(.data .data.*)
        libtcc_data_end = .;
    }
    .bss.libtcc 0 : {
        libtcc_bss = .;
        *(.bss .bss.* COMMON)
        libtcc_bss_end = .;
    }
}
