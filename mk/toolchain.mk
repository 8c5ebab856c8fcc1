# Compilers, flags and libraries.

CLANG ?= clang
PKG_CONFIG ?= pkg-config

# CROSS=aarch64 (or riscv64, arm, x86_64) builds build/aarch64/pyperfd with clang, against Debian's packages for that
# architecture, which are downloaded into $(CACHE). SYSROOT names another tree of headers and libraries.
ifdef CROSS
TRIPLET := $(CROSS)-linux-gnu$(if $(filter arm,$(CROSS)),eabihf)
RELEASE.aarch64 := bookworm-arm64
RELEASE.arm := bookworm-armhf
RELEASE.riscv64 := trixie-riscv64
RELEASE.x86_64 := bookworm-amd64
RELEASE := $(or $(RELEASE.$(CROSS)),$(error CROSS is one of aarch64, arm, riscv64 and x86_64))
ifndef SYSROOT
SYSROOT := $(shell $(PYTHON) -m packages.sysroot $(CACHE)/sysroots $(RELEASE))
$(if $(SYSROOT),,$(error cannot make a sysroot for $(RELEASE)))
endif
ifeq ($(origin BUILD),file)
BUILD := $(BUILD)/$(CROSS)
endif
CC := $(CLANG)
TARGET_FLAGS := --target=$(TRIPLET) --sysroot=$(SYSROOT)
# Older versions of lld cannot link for RISC-V.
TARGET_LDFLAGS := --ld-path=$(firstword $(shell command -v ld.lld-19) ld.lld)
PKG_CONFIG := PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/$(TRIPLET)/pkgconfig:$(SYSROOT)/usr/share/pkgconfig \
	PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) $(PKG_CONFIG)
AR := llvm-ar
else
# The compiler's word counts, not the kernel's: 32-bit Raspberry Pi OS runs on a 64-bit kernel.
TRIPLET := $(shell $(CC) -dumpmachine)
endif
# As `uname -m` says it: x86_64, aarch64, riscv64 or armv7l.
ARCH := $(patsubst arm%,armv7l,$(firstword $(subst -, ,$(TRIPLET))))

CFLAGS ?= -O2 -g
PACKAGES := libbpf libelf libdw zlib liblzma libcjson libcurl libmicrohttpd ncursesw
ALL_CPPFLAGS = $(TARGET_FLAGS) -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DPYPERFD_VERSION='"$(VERSION)"' \
	-Iinclude -Iuserspace -I. -isystem $(BUILD)/generated $(CPPFLAGS)
ALL_CFLAGS = -std=gnu11 -Wall -Wextra -Wshadow -Wmissing-prototypes -fstack-protector-strong -pthread $(CFLAGS)
ALL_LDFLAGS = $(TARGET_FLAGS) $(TARGET_LDFLAGS) -Wl,--as-needed,-z,relro,-z,now $(LDFLAGS)
LDLIBS = $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -liberty -lresolv -lm

# SANITIZE=1 builds everything with AddressSanitizer and UndefinedBehaviorSanitizer.
ifdef SANITIZE
ALL_CFLAGS += -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
endif
