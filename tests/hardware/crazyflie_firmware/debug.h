#include <stdio.h>

#define DEBUG_PRINT(text) fputs(DEBUG_MODULE ": " text, stderr)
