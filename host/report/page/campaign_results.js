// The figures of every campaign: its runs, their order, and candidates beside their baselines.
"use strict";
