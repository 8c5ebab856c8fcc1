# Compilers, flags and libraries.

CLANG ?= clang
BPFTOOL ?= $(firstword $(shell command -v bpftool) /usr/sbin/bpftool)
PKG_CONFIG ?= pkg-config
ARCH ?= $(shell uname -m)

CFLAGS ?= -O2 -g
PACKAGES := libbpf libelf libdw zlib liblzma libcjson libprotobuf-c libcurl libmicrohttpd ncursesw
ALL_CPPFLAGS = -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DPYPERFD_VERSION='"$(VERSION)"' \
	-Iinclude -Iuserspace -I. -isystem $(BUILD)/generated $(CPPFLAGS)
ALL_CFLAGS = -std=gnu11 -Wall -Wextra -Wshadow -Wmissing-prototypes -fstack-protector-strong -pthread $(CFLAGS)
ALL_LDFLAGS = -Wl,--as-needed,-z,relro,-z,now $(LDFLAGS)
LDLIBS = $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -liberty -lm

# SANITIZE=1 builds everything with AddressSanitizer and UndefinedBehaviorSanitizer.
ifdef SANITIZE
ALL_CFLAGS += -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
endif
