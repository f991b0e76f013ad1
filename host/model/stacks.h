/* The names by which an archive states call stacks. docs/format.md has the meaning of each. */
#pragma once

#include "model/facts.h"

#define FACT_STACKS_LOST "stacks.lost"

/* Attributes of a sample. Each is there only where it differs from the sample before. */
#define STACK_ATTRIBUTE_PID PROPERTY_PREFIX PROPERTY_PID
#define STACK_ATTRIBUTE_TID PROPERTY_PREFIX PROPERTY_TID
/* On a thread's first sample, and on the first after it was renamed. */
#define STACK_ATTRIBUTE_THREAD PROPERTY_PREFIX "thread"
#define STACK_ATTRIBUTE_PROCESS PROPERTY_PREFIX "process"
/* On each sample whose outermost frames are missing. */
#define STACK_ATTRIBUTE_CUT PROPERTY_PREFIX "cut"

/* Frames that stand for no function. Each is its own module. */
#define FUNCTION_KERNEL "[kernel]"
#define FUNCTION_NO_STACK "[no stack]"
#define FUNCTION_CUT "[cut]" /* in a profile, the root of the stacks that were cut */
