// How a campaign's names and figures are written.
"use strict";
