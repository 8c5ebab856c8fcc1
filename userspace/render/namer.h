/* Turns the addresses and code ids of one tally into a profile's frames. */
#pragma once

#include "process/module.h"
#include "profile/profile.h"
#include "stacks/code_table.h"
#include "stacks/tally.h"
#include "symbols/kernel_symbols.h"

/* An address: `count` of the namer's frames from `first`, the physical function before those inlined. */
struct place {
	uint32_t first;
	uint16_t count; /* 0 for a kernel address that has no name */
	uint8_t meaning; /* enum role, or in the kernel enum wait_sign */
};

struct places {
	address_set addresses;
	struct place *places;
	struct map by_address;
};

/* Set the members up to `names_only`. */
struct namer {
	struct profile *profile;
	const struct module_table *modules;
	const struct code_table *codes;
	struct kernel_symbols *kernel_symbols;
	bool debuginfod, names_only;

	struct places native, kernel;
	ARRAY(uint32_t) frames;
	struct intern python; /* code id and offset -> frame id */
	struct buffer scratch;
};

/* Names all native and kernel addresses at once, so that each symbol table is read only once. */
int namer_prepare(struct namer *namer, const struct tally *tally);
void namer_clear(struct namer *namer);

static inline const struct place *place_of(const struct places *places, uint64_t address)
{
	return map_get(&places->by_address, address);
}

enum name_fault {
	NAME_WHOLE,
	NAME_UNREADABLE = 1 << 0,
	NAME_WITHOUT_LINE = 1 << 1,
};

/* Returns an enum name_fault. */
int namer_python(struct namer *namer, const struct python_frame *frame, uint32_t *ret_id);
int namer_marker(struct namer *namer, const char *marker, uint32_t *ret_id);
