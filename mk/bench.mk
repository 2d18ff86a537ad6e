# `make bench [PARTS="cost keys"] [BASELINE=path]`.
# tests/bench/run lists the parts and the other settings.
.PHONY: bench
bench: $(BUILD)/stacktop
	@STACKTOP=$(abspath $<) BASELINE='$(BASELINE)' tests/bench/run $(PARTS)
