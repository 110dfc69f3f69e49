// A console and an exit, by semihosting.

#ifndef BOARD_H
#define BOARD_H

#include <stdbool.h>

void board_print(const char *text);
_Noreturn void board_exit(bool succeeded);

#endif
