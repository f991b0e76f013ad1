#include "report/report.h" /* OLD */
