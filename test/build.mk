# One C file each: a cmocka program, a program to measure, a plugin, a preloaded or mock library.
UNIT_TESTS := $(patsubst test/%.c,$(BUILD)/%,$(wildcard test/unit/test_*.c))
FIXTURES += $(patsubst test/%.c,$(BUILD)/%,$(wildcard test/fixtures/targets/*.c))
FIXTURES += $(foreach kind,plugins mocks,$(patsubst test/fixtures/$(kind)/%.c,\
	$(BUILD)/fixtures/$(kind)/lib%.so,$(wildcard test/fixtures/$(kind)/*.c)))
BENCH_PROGRAMS += $(patsubst test/%.c,$(BUILD)/%,$(wildcard test/bench/*.c))

C_FILES = $(shell find host plugins sdk test -name '*.[ch]' -o -name '*.[ch]pp')
TIDY_FILES ?= $(filter %.c,$(C_FILES))
PYTHON_FILES = scripts/check-layout $(wildcard *.py) $(shell find host plugins sdk test -name '*.py')
SHELL_FILES = .ci/run sdk/scorep/scorep-config test/kernels/init \
	$(filter-out $(PYTHON_FILES),$(wildcard scripts/*))
# Many tests wait, so one more than there are cores. TEST_JOBS=0 runs them in pytest's own process.
TEST_JOBS ?= $(shell expr $$(nproc) + 1)
TEST_ENVIRONMENT = METRIHOST_BUILD=$(abspath $(BUILD)) METRIHOST_SANITIZE=$(SANITIZE) \
	PYTHONDONTWRITEBYTECODE=1

.PHONY: test test-programs test-unit test-e2e bench bench-programs format
.PHONY: lint lint-format lint-layout lint-python lint-javascript lint-shell lint-man lint-c

# A fixture that needs more sets PART_FLAGS or PART_LIBS for its own target.
$(BUILD)/unit/%: test/unit/%.c $(HOST_ARCHIVE)
	$(call step,CC)
	$(Q)$(COMPILE) $(SANITIZER) $(HOST_FLAGS) -I. $< $(filter %.o,$^) $(HOST_ARCHIVE) \
		$(PART_LIBS) $(HOST_LIBS) -lcmocka -o $@

# These compare our JSON code with json-c's.
$(BUILD)/unit/test_json $(BUILD)/unit/test_json_writer: private PART_LIBS += -ljson-c

$(BUILD)/fixtures/targets/%: test/fixtures/targets/%.c
	$(call step,CC)
	$(Q)$(COMPILE) $< $(PART_LIBS) -o $@

$(BUILD)/bench/%: test/bench/%.c
	$(call step,CC)
	$(Q)$(COMPILE) $< $(PART_LIBS) -o $@

$(BUILD)/fixtures/plugins/lib%.so: test/fixtures/plugins/%.c $(SDK_LIBRARY)
	$(call step,CC)
	$(Q)$(COMPILE) -Wno-missing-prototypes -shared $< $(SDK_LIBRARY) $(PART_LIBS) -o $@

# It throws a C++ exception on request.
$(BUILD)/fixtures/plugins/libpuppet.so: PART_LIBS += -ldl -Wl,--no-as-needed -lstdc++

$(BUILD)/fixtures/mocks/lib%.so: test/fixtures/mocks/%.c
	$(call step,CC)
	$(Q)$(COMPILE) -Wno-missing-prototypes -fvisibility=default -shared $< $(PART_LIBS) -ldl -o $@

test:
	@scripts/install-packages build test
	@$(MAKE) --no-print-directory -j$$(nproc) test-programs
	@$(MAKE) --no-print-directory test-unit test-e2e

.SECONDEXPANSION:
test-programs: all $(UNIT_TESTS) $$(FIXTURES)
bench-programs: all $$(FIXTURES) $$(BENCH_PROGRAMS)

test-unit: $(UNIT_TESTS)
	$(Q)for program in $^; do $$program || exit; done

# TESTS takes pytest's arguments: make test-e2e TESTS='test/e2e/record/test_run.py -k signal'
test-e2e: test-programs
	$(Q)$(TEST_ENVIRONMENT) $(PYTHON) -m pytest -q -n $(TEST_JOBS) $(TESTS)

# BENCH picks by name: make bench BENCH='record export'
bench: bench-programs
	$(Q)$(TEST_ENVIRONMENT) $(PYTHON) test/bench $(BENCH)

format:
	$(Q)clang-format -i $(C_FILES)

lint: lint-format lint-layout lint-python lint-javascript lint-shell lint-man lint-c

lint-format:
	$(Q)clang-format --dry-run --Werror $(C_FILES)

lint-layout:
	$(Q)$(PYTHON) scripts/check-layout

lint-python:
	$(Q)$(PYTHON) -m flake8 $(PYTHON_FILES)
	$(Q)$(PYTHON) -m mypy --strict --cache-dir=$(BUILD)/mypy $(filter-out test/%,$(PYTHON_FILES))

lint-javascript:
	$(Q)scripts/lint-javascript $$(find host plugins sdk test -name '*.js')

lint-shell:
	$(Q)shellcheck $(SHELL_FILES)

lint-man:
	$(Q)mandoc -Tlint -Wwarning $(MAN_PAGES)

lint-c: $$(LINT_NEEDS)
	$(Q)printf '%s\n' $(TIDY_FILES) | xargs -P $$(nproc) -I {} \
		clang-tidy --quiet {} -- $(SOURCE_FLAGS) $(LINT_FLAGS) -I. -fno-caret-diagnostics
