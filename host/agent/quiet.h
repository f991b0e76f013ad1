/* Keeps a plugin's prints out of the program's stdout, by sending them to stderr. */
#pragma once

/* For the whole process, so only while a library's constructors run. Pass the result on. */
int quiet_divert_stdout(void);
void quiet_restore_stdout(int saved);

/* Rebinds one library's references to stdout, std::cout, printf and their kin. */
void quiet_library(void *handle);
