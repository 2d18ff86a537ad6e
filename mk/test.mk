# Each tests/unit/*_test.c and tests/screens/*_test.c is a program; each tests/live/*_test.sh runs
# the real one. `make test ONLY=regex` picks among them by path.
ONLY ?= .
pick = $(shell printf '%s\n' $(sort $(wildcard $(1))) | grep -E -e '$(ONLY)')
TEST_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(call pick,tests/unit/*_test.c tests/screens/*_test.c))
TEST_SCRIPTS := $(call pick,tests/live/*_test.sh)
SUPPORT_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard tests/support/*.c))

$(BUILD)/libsupport.a: $(SUPPORT_OBJECTS)
	@rm -f $@
	@$(AR) rcsT $@ $^

$(BUILD)/tests/%_test: $(BUILD)/obj/tests/%_test.o $(BUILD)/libsupport.a $(BUILD)/libstacktop.a
	@mkdir -p $(@D)
	@$(LINK) $^ $(LIBRARIES) -lcmocka -o $@

# The scripts take longest, so they start first.
.PHONY: test
test: $(TEST_PROGRAMS) $(if $(TEST_SCRIPTS),$(BUILD)/stacktop $(BUILD)/tests/stacktop-toy)
	@STACKTOP=$(abspath $(BUILD)/stacktop) VARIANT=$(VARIANT) ARCH=$(ARCH) \
		tests/run $(TEST_SCRIPTS) $(TEST_PROGRAMS)
