#include "unwind/machine.h"

static const struct machine *const machines[] = {
	&machine_x86_64,
	&machine_aarch64,
	&machine_riscv64,
	&machine_arm,
};

const struct machine *machine_find(uint16_t id)
{
	for (size_t i = 0; i < ARRAY_SIZE(machines); i++)
		if (machines[i]->id == id)
			return machines[i];
	return NULL;
}

const struct machine *machine_find_by_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(machines); i++)
		if (strcmp(machines[i]->name, name) == 0)
			return machines[i];
	return NULL;
}
