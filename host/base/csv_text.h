/* Users' text in a CSV file. */
#pragma once

/*
 * `text` as a cell: quoted where it must be, with an apostrophe before whatever a spreadsheet would
 * take for a formula, and '?' for what a terminal would obey. The caller frees it.
 */
char *csv_text(const char *text);
