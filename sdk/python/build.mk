# Three words: where PYTHON looks for packages below PREFIX, its headers, and a module's suffix.
PYTHON_PLACES := $(shell $(PYTHON) sdk/python/places.py '$(PREFIX)' $(LIB_PATH) 2>/dev/null)
PYTHON_PACKAGE := $(TREE)/$(word 1,$(PYTHON_PLACES))/metrihost
PYTHON_FLAGS := -isystem $(word 2,$(PYTHON_PLACES)) -Isdk/region/include
PYTHON_MODULE := $(PYTHON_PACKAGE)/_regions$(word 3,$(PYTHON_PLACES))

ifeq ($(PYTHON_PLACES),)
LEFT_OUT += python(python3-dev)
else
LINT_FLAGS += $(PYTHON_FLAGS)
INSTALLED += $(PYTHON_MODULE) $(patsubst sdk/python/metrihost/%,$(PYTHON_PACKAGE)/%,\
	$(wildcard $(addprefix sdk/python/metrihost/,*.py *.pyi py.typed)))

# One object for each Python, so that `make PYTHON=...` can serve several from one build.
PYTHON_OBJECT := $(BUILD)/plain/sdk/python/regions$(basename $(word 3,$(PYTHON_PLACES))).o
$(PYTHON_OBJECT): sdk/python/regions.c $(BUILD)/settings
	$(call step,CC)
	$(Q)$(COMPILE) $(PYTHON_FLAGS) -c $< -o $@

$(PYTHON_MODULE): $(PYTHON_OBJECT)
	$(call step,LINK)
	$(Q)$(LINK) -shared $< -ldl -o $@

$(PYTHON_PACKAGE)/%: sdk/python/metrihost/%
	@install -D -m 644 $< $@
endif
