# What report/html.c copies into each report.
PAGE_DIR := $(DATA_DIR)/page
DYGRAPHS ?= /usr/share/javascript/dygraphs/dygraph.min.js
PAGE_SOURCES := $(wildcard host/report/page/*.js host/report/page/*.css)

INSTALLED += $(PAGE_SOURCES:host/report/page/%=$(PAGE_DIR)/%)

$(PAGE_DIR)/%: host/report/page/%
	@install -D -m 644 $< $@

ifneq ($(wildcard $(DYGRAPHS)),)
INSTALLED += $(PAGE_DIR)/dygraph.js
# Its licence notice stays. A browser would look for the source map.
$(PAGE_DIR)/dygraph.js: $(DYGRAPHS)
	$(call step,GEN)
	$(Q)sed '/sourceMappingURL=/d' $< >$@
else
LEFT_OUT += html(libjs-dygraphs)
endif
