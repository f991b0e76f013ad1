# The tests of export and of the page need traces longer than Python writes quickly.
FIXTURES += $(BUILD)/bench/long_trace
