// The figures of a sweep: a metric against a parameter, and energy against time.
"use strict";
