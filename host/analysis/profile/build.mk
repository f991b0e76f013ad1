$(BUILD)/bench/stack_journal: private PART_FLAGS += $(HOST_FLAGS)
$(BUILD)/bench/stack_journal: private PART_LIBS += $(HOST_ARCHIVE) $(HOST_LIBS)
$(BUILD)/bench/stack_journal: $(HOST_ARCHIVE)
