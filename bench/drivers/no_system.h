// What an interpreter's library refers to, and a machine without an operating system lacks.
#pragma once

#ifndef __linux__
#include <stdio.h>

int system(const char* command) { return -1; }
char* tmpnam(char* name) { return NULL; }
FILE* tmpfile(void) { return NULL; }
#endif

#if !defined(__linux__) && !defined(__wasi__)
int rename(const char* from, const char* to) { return -1; }
FILE* freopen(const char* name, const char* mode, FILE* file) { return NULL; }
#endif
