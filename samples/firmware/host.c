// The board's services on an ordinary computer.
#include <stdio.h>

#include "board.h"

void board_print(const char *text) { fputs(text, stdout); }
void board_print_number(long number) { printf("%ld", number); }
