# `make fuzz [ONLY=regex] [FUZZ_SECONDS=300]` runs each tests/fuzz/NAME_fuzz.c under libFuzzer, from
# the seeds in tests/fuzz/seeds/NAME/. Its corpus, log and findings stay in build/fuzz/runs/NAME/.
FUZZ_SECONDS ?= 30
FUZZ_NAMES = $(patsubst tests/fuzz/%_fuzz.c,%,$(call pick,tests/fuzz/*_fuzz.c))
IMAGE_DIRECTORY := $(abspath build/images)
CFLAGS_fuzz := $(CFLAGS_asan) -fsanitize=fuzzer-no-link

$(BUILD)/tests/%_fuzz: $(BUILD)/obj/tests/%_fuzz.o $(BUILD)/libsupport.a $(BUILD)/libstacktop.a
	@mkdir -p $(@D)
	@$(LINK) -fsanitize=fuzzer $^ $(LIBRARIES) -lcmocka -o $@

fuzz-%: $(BUILD)/tests/fuzz/%_fuzz
	@mkdir -p $(BUILD)/runs/$*/corpus
	@$< -max_total_time=$(FUZZ_SECONDS) -timeout=25 -artifact_prefix=$(BUILD)/runs/$*/ \
		$(BUILD)/runs/$*/corpus $(wildcard tests/fuzz/seeds/$* $(IMAGE_DIRECTORY)/$*) >$(BUILD)/runs/$*/log 2>&1 || \
		{ echo "FAIL $*"; tail -n 60 $(BUILD)/runs/$*/log; exit 1; }
	@echo "ok   $*: $$(grep -E '^Done|frames were named' $(BUILD)/runs/$*/log | xargs)"

$(BUILD)/stacktop-recorder: $(BUILD)/obj/ui/main.o $(BUILD)/obj/tests/fuzz/images/recorder.o \
		$(BUILD)/libstacktop.a
	@$(LINK) $^ $(LIBRARIES) -o $@

# Records the seeds of the runtime fuzzer from the workloads of the runtime tests, whose results do
# not matter here. RUNTIME_NAMES selects versions that `make runtime-test` has installed.
.PHONY: fuzz-images
fuzz-images: $(BUILD)/stacktop-recorder
	@mkdir -p $(IMAGE_DIRECTORY)/runtime
	@for script in $(or $(call pick,tests/live/runtime_*_test.sh),$(wildcard tests/live/runtime_*_test.sh)); do \
		IMAGE_DIRECTORY=$(IMAGE_DIRECTORY)/runtime STACKTOP=$(abspath $<) $$script >/dev/null; done; \
		echo "$$(find $(IMAGE_DIRECTORY)/runtime -type f | wc -l) memory images"

.PHONY: fuzz
fuzz:
	$(if $(FUZZ_NAMES),,$(error no fuzz target matches $(ONLY)))
	$(if $(filter runtime,$(FUZZ_NAMES)),@[ -d $(IMAGE_DIRECTORY)/runtime ] || $(MAKE) fuzz-images)
	@$(MAKE) --keep-going VARIANT=fuzz CC=clang-22 $(FUZZ_NAMES:%=fuzz-%)
