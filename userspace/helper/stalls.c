#include "helper/stalls.h"

#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/hash.h"
#include "helper/worker.h"

/* It doubles each time that the same place stalls. */
#define FIRST_BACK_OFF (5 * NS_PER_SECOND)
#define MAX_DOUBLINGS 6
#define PATIENCE_MASK 3u

int stalls_enter(struct stalls *stalls, enum place_kind kind, uint64_t first, uint64_t second)
{
	const uint64_t parts[] = { kind, first, second };
	bool on_disk = kind == PLACE_DEVICE && major(first) != 0;
	enum patience patience = on_disk	       ? PATIENCE_DISK :
				 kind == PLACE_SERVERS ? PATIENCE_DOWNLOAD :
							 PATIENCE_SHORT;
	uint32_t place =
		(((uint32_t)hash_bytes(parts, sizeof(parts)) & ~PATIENCE_MASK) | patience) ?: ~PATIENCE_MASK;

	if (stalls->cautious && !on_disk)
		return -ETIMEDOUT;
	for (size_t i = 0; i < MAX_STALLS; i++)
		if (stalls->list[i].barred == place)
			return -ETIMEDOUT;

	stalls->place = place;
	return 0;
}

enum patience stalls_patience(const struct stalls *stalls)
{
	/* Processes that are in no place may still be loading this program. */
	return stalls->place ? stalls->place & PATIENCE_MASK : PATIENCE_DISK;
}

/* The place's own entry, or else the one that is missed least. */
static struct stall *choose_entry(struct stalls *stalls, uint32_t place)
{
	struct stall *best = stalls->list;

	for (struct stall *stall = best; stall < stalls->list + MAX_STALLS; stall++) {
		if (stall->place == place)
			return stall;
		if (!stall->barred == !best->barred ? stall->until < best->until : !stall->barred)
			best = stall;
	}
	best->count = 0;
	return best;
}

void stalls_add(struct stalls *stalls, pid_t opener, pid_t parser)
{
	struct stall *stall = choose_entry(stalls, stalls->place);

	stall->barred = stall->place = stalls->place;
	stall->until = clock_now(CLOCK_MONOTONIC) + (FIRST_BACK_OFF << MIN(stall->count, MAX_DOUBLINGS));
	stall->count++;
	stall->pids[0] = opener;
	stall->pids[1] = parser;
}

void stalls_expire(struct stalls *stalls)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC);

	stalls->cautious = workers_reap() >= MAX_LINGERING / 2;
	for (struct stall *stall = stalls->list; stall < stalls->list + MAX_STALLS; stall++)
		if (stall->barred && now >= stall->until && !worker_lingers(stall->pids[0]) &&
		    !worker_lingers(stall->pids[1]))
			stall->barred = 0;
}
