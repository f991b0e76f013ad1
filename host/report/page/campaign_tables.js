// The tables of a campaign's page.
"use strict";
