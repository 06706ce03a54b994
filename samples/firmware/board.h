// What a program needs of the machine under it. board.c is a Cortex-M4, and host.c is this one.
#ifndef BOARD_H
#define BOARD_H

void board_print(const char *text);
void board_print_number(long number);

#endif
