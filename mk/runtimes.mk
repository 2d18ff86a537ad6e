# `make runtime-test [RUNTIMES=all|ci|REGEX] [ONLY=regex]` installs the versions that
# packages/runtimes/ lists, and runs tests/live/runtime_*_test.sh on each.
RUNTIMES ?= all
export RUNTIME_DIRECTORY ?= $(abspath .runtimes)

.PHONY: runtime-test
runtime-test: $(BUILD)/stacktop
	@names=$$(mk/runtimes.sh '$(RUNTIME_DIRECTORY)' '$(RUNTIMES)') && \
		RUNTIME_NAMES=$$names STACKTOP=$(abspath $<) VARIANT=$(VARIANT) ARCH=$(ARCH) \
		tests/run $$(for script in $(call pick,tests/live/runtime_*_test.sh); do \
			language=$${script#*runtime_}; \
			echo "$$names" | grep -q "^$${language%%_*}-" && echo $$script; done)
