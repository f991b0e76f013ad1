/* Which regions get a rate of their own in a fit, and how its corrections reach the others. */
#pragma once

#include "analysis/call_tree.h"

/* Takes those with the most time, and sets each one's `term`. */
struct terms terms_choose(struct call_tree *tree);

/* Once the costs of those regions have their corrections: corrects what all regions sampled. */
void terms_apply_corrections(struct call_tree *tree);
