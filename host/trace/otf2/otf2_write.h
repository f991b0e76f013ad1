#include "trace/libotf2.h"
