/* What a plugin has added to its process: threads and descriptors. */
#pragma once

/* The number of threads beside the caller. Those that are just ending get a moment. */
int leftovers_count_threads(void);

/* The number of descriptors that a program started from here would inherit. */
int leftovers_count_inheritable(void);
