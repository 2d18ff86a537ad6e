# `make vm-test [BOOTS=...] [ONLY=regex]` runs tests/vm/*_test.sh on Debian 12's kernels under
# qemu-system. A boot is ARCHITECTURE-KERNEL-CPUS; ONLY is matched against FILE:FUNCTION.
# Packages: packages/vm.txt and packages/cross.txt.
BOOTS_aarch64 := arm64-6.1-2 arm64-6.12-2 arm64-6.12-16
BOOTS_x86_64 := $(BOOTS_aarch64) amd64-6.1-2 amd64-6.12-2
BOOTS ?= $(BOOTS_$(ARCH))

VM_DIRECTORY := build/vm
VM_ARCHITECTURES = $(sort $(foreach boot,$(BOOTS),$(firstword $(subst -, ,$(boot)))))
VM_NATIVE_ARCHITECTURE := $(subst x86_64,amd64,$(subst aarch64,arm64,$(ARCH)))
# The metapackages resolve to the current 6.1 and 6.12 kernels.
VM_PACKAGES = linux-image-cloud-$* linux-image-6.12-cloud-$* busybox bash gojq util-linux \
	php8.2-cli

$(VM_DIRECTORY)/%/packages.ok: mk/vm.mk
	@echo "  FETCH the $* guest packages"
	@mk/private-apt.sh sysroot $(@D)/packages $* $(VM_PACKAGES)
	@touch $@

# The workloads are prebuilt, because a guest has no compiler.
VM_WORKLOADS := $(addprefix $(BUILD)/vm-workloads/,stack_shapes frame_pointers/stack_shapes \
	stacktop-toy toy_interpreter toy_loader toy_interpreter_static_tls.so toy_interpreter_dynamic_tls.so \
	$(basename $(notdir $(wildcard tests/vm/workloads/*.c))))
VM_WORKLOAD_FLAGS_aarch64 := -mbranch-protection=standard
define compile_vm_workload
@mkdir -p $(@D)
@$(CC) -std=gnu23 -D_GNU_SOURCE -I. -O2 -g -fno-builtin -pthread -Wl,--build-id $(LDFLAGS) \
	$(VM_WORKLOAD_FLAGS_$(ARCH)) $(1) $< -o $@
endef

$(BUILD)/vm-workloads/%: tests/vm/workloads/%.c tests/workloads/clocks.h
	$(call compile_vm_workload,-fomit-frame-pointer)

$(BUILD)/vm-workloads/%: tests/workloads/%.c tests/workloads/clocks.h
	$(call compile_vm_workload,-fomit-frame-pointer)

$(BUILD)/vm-workloads/frame_pointers/%: tests/workloads/%.c tests/workloads/clocks.h
	$(call compile_vm_workload,-fno-omit-frame-pointer -momit-leaf-frame-pointer)

$(BUILD)/vm-workloads/toy_interpreter_%_tls.so: tests/workloads/toy_interpreter.c
	$(call compile_vm_workload,-shared -fPIC -DAS_LIBRARY -DTLS_PADDING=$(if $(filter static,$*),24,100000))

$(BUILD)/vm-workloads/stacktop-toy: $(BUILD)/tests/stacktop-toy
	@install -D $< $@

.PHONY: vm-test vm-root vm-cross-root
# The guests' root file system for the architecture of CC.
vm-root: $(VM_DIRECTORY)/$(VM_NATIVE_ARCHITECTURE)/packages.ok $(BUILD)/stacktop $(VM_WORKLOADS)
	@tests/vm/make-root.sh $(<D) $(BUILD) $(or $(VM_SYSROOT),/)

vm-cross-root: $(SYSROOT).ok
	@+$(CROSS_MAKE) vm-root VM_SYSROOT=$(SYSROOT)

vm-test: $(if $(filter $(VM_NATIVE_ARCHITECTURE),$(VM_ARCHITECTURES)),vm-root) \
		$(if $(filter-out $(VM_NATIVE_ARCHITECTURE),$(VM_ARCHITECTURES)),vm-cross-root)
	@ONLY='$(ONLY)' EMULATOR='tests/vm/boot.sh $(VM_DIRECTORY)' \
		TEST_TIMEOUT=3600 ALLOWED_SKIPS=tests/vm/allowed-skips.txt tests/run $(BOOTS)
