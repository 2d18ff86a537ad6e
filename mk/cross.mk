# `make cross` builds build/aarch64/stacktop on x86-64 Debian, and `make cross-test` runs the tests
# that need no sampling under qemu-user. Packages: packages/cross.txt.
SYSROOT := $(abspath build/aarch64/sysroot)
# clang takes its startup files and runtime library from the distribution's GCC.
SYSROOT_PACKAGES = libcmocka-dev libgcc-$(shell /usr/bin/gcc -dumpversion)-dev \
	$(shell awk '$$1 ~ /-dev$$/ && ($$2 == "" || $$2 == "arm64") { print $$1 }' mk/packages/build.txt)

# Signed return addresses, as distributions build for aarch64, so that the tests unwind through them.
CFLAGS_aarch64 := $(CFLAGS_) -mbranch-protection=standard
CROSS_CC ?= clang-22
CROSS_MAKE = $(MAKE) VARIANT=aarch64 CC='$(CROSS_CC) --target=aarch64-linux-gnu --sysroot=$(SYSROOT)' \
	AR=aarch64-linux-gnu-ar LDFLAGS=-fuse-ld=lld

$(SYSROOT).ok: mk/private-apt.sh mk/packages/build.txt
	@echo "  FETCH the arm64 libraries"
	@mk/private-apt.sh sysroot $(SYSROOT) arm64 $(SYSROOT_PACKAGES)
	@touch $@

.PHONY: cross cross-test
cross: $(SYSROOT).ok
	@+$(CROSS_MAKE) all

cross-test: cross
	@+EMULATOR='qemu-aarch64 -L $(SYSROOT)' $(CROSS_MAKE) test TEST_SCRIPTS=
