/* Follows the program into the programs that it starts, and keeps out of those of a plugin. */
#pragma once

#include <stdbool.h>

/* Whether these arguments are of a shell that a plugin started with system or popen. */
bool exec_is_plugins_shell(int count, char **words);
