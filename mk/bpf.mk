# The BPF program, which sampler/bpf/program.c embeds. It is the same for every architecture.
BPF_CC ?= clang-22
BPF_SOURCE := sampler/bpf/capture.bpf.c
BPF_OBJECT := $(BUILD)/obj/$(BPF_SOURCE:.c=.o)
LIBRARY_OBJECTS := $(filter-out $(BPF_OBJECT),$(LIBRARY_OBJECTS))
# <linux/bpf.h> needs <asm/types.h>, which is in the host's multiarch directory.
BPF_PREPROCESS = --target=bpfel -mcpu=v3 -std=gnu23 -ffreestanding -I. \
	-idirafter /usr/include/$(shell uname -m)-linux-gnu

# -g produces the BTF that libbpf needs. Unrolled loops would take the verifier longer.
BPF_CFLAGS := -O2 -g -fno-unroll-loops -Xclang -target-feature -Xclang +allows-misaligned-mem-access

$(BPF_OBJECT): $(BPF_SOURCE)
	@mkdir -p $(@D)
	@echo "  CC $<"
	@$(BPF_CC) $(BPF_PREPROCESS) $(WARNINGS) $(BPF_CFLAGS) -fdebug-compilation-dir=. -MMD -MP -c $< -o $@

$(BUILD)/obj/sampler/bpf/program.o: $(BPF_OBJECT)
$(BUILD)/obj/sampler/bpf/program.o $(BUILD)/tidy/sampler/bpf/program.ok: \
	private PREPROCESS += --embed-dir=$(dir $(BPF_OBJECT))
# Before version 4.11, ccache does not notice that an embedded file has changed.
$(BUILD)/obj/sampler/bpf/program.o: private export CCACHE_DISABLE := 1
$(BUILD)/tidy/$(BPF_SOURCE:.c=.ok): private PREPROCESS = $(BPF_PREPROCESS)

# stacktop with the runtime of tests/workloads/toy_interpreter.c in place of the real ones.
$(BUILD)/tests/stacktop-toy: $(BUILD)/obj/ui/main.o $(BUILD)/obj/tests/capture/toy_runtime.o \
		$(BUILD)/libstacktop.a
	@mkdir -p $(@D)
	@$(LINK) $^ $(LIBRARIES) -o $@
