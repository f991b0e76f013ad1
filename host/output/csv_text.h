/* Users' text in a CSV file. */
#pragma once

/*
 * `text` as a cell: quoted where it must be, and with an apostrophe before whatever a spreadsheet
 * would take for a formula. The caller frees it.
 */
char *csv_text(const char *text);
