#include "base/paged_memory.h"

#include <string.h>

#include "base/proc_maps.h"
#include "base/process_memory.h"
#include "base/procfs.h"

/* Both caches are direct-mapped. Slots that are never used cost no memory. */
#define PAGE_SLOTS 512
#define STRETCH_SLOTS 1024
/* The kernel's pages in a stretch, whose entries in the page map are fetched together. */
#define STRETCH_PAGES 16
#define MAX_MAPPINGS (128 * 1024)

/* A slot is empty unless its `generation` is the present one. */
struct slot {
	uint64_t generation, number;
};

struct stretch {
	struct slot slot;
	uint64_t resident, swapped; /* a bit for each page */
};

struct paged_reader {
	struct memory_reader reader;
	struct paged_memory *memory;
};

struct paged_memory {
	struct paged_reader cached, fresh;
	struct process_memory process;
	struct saved_memory *saved; /* read instead, unless NULL */
	uint64_t generation;
	uint64_t kernel_page_size;
	struct stretch stretches[STRETCH_SLOTS];
	struct slot slots[PAGE_SLOTS];
	char pages[PAGE_SLOTS][PAGED_MEMORY_PAGE];
};

static bool holds(const struct paged_memory *memory, const struct slot *slot, uint64_t number)
{
	return slot->generation == memory->generation && slot->number == number;
}

static const struct stretch *stretch_of(struct paged_memory *memory, uint64_t page, bool anew)
{
	uint64_t number = page / STRETCH_PAGES, entries[STRETCH_PAGES];
	struct stretch *stretch = &memory->stretches[number % STRETCH_SLOTS];
	ssize_t size;

	if (!anew && holds(memory, &stretch->slot, number))
		return stretch;

	/* A kernel may be built without the page map. Then there is no telling, and reads go ahead. */
	*stretch = (struct stretch){ { memory->generation, number },
				     .resident = memory->process.pagemap_fd < 0 ? UINT64_MAX : 0 };
	size = pread(memory->process.pagemap_fd, entries, sizeof(entries), (off_t)(number * sizeof(entries)));
	for (ssize_t i = 0; i < size / (ssize_t)sizeof(*entries); i++) {
		stretch->resident |= (uint64_t) !!(entries[i] & PAGEMAP_PRESENT) << i;
		stretch->swapped |= (uint64_t) !!(entries[i] & PAGEMAP_SWAPPED) << i;
	}
	return stretch;
}

bool paged_memory_is_resident(struct paged_memory *memory, uint64_t address)
{
	uint64_t page = address / memory->kernel_page_size;

	return memory->saved || stretch_of(memory, page, false)->resident >> page % STRETCH_PAGES & 1;
}

static bool has_page(struct paged_memory *memory, uint64_t page, bool anew)
{
	const struct stretch *stretch = stretch_of(memory, page, anew);

	return (stretch->resident | stretch->swapped) >> page % STRETCH_PAGES & 1;
}

static bool fetch(struct paged_memory *memory, uint64_t address, void *out, size_t size)
{
	struct process_memory *process = &memory->process;
	uint64_t page_size = memory->kernel_page_size;

	if (memory->saved)
		return memory_read(&memory->saved->reader, address, out, size);
	if (!process->attached || address + size < address)
		return false;
	for (uint64_t page = address / page_size; size && page <= (address + size - 1) / page_size; page++) {
		/* The process may have touched the page since its stretch was looked at. */
		if (!has_page(memory, page, false) && !has_page(memory, page, true)) {
			process->absent = process->absent ?: page * page_size;
			return false;
		}
	}
	return procfs_read_opened_memory(process->tid, process->memory_fd, address, out, size) == 0;
}

static bool read_fresh(struct memory_reader *reader, uint64_t address, void *out, size_t size)
{
	return fetch(((struct paged_reader *)reader)->memory, address, out, size);
}

static const char *page_at(struct paged_memory *memory, uint64_t number)
{
	size_t index = number % PAGE_SLOTS;
	struct slot *slot = &memory->slots[index];

	if (!holds(memory, slot, number)) {
		*slot = (struct slot){};
		if (!fetch(memory, number * PAGED_MEMORY_PAGE, memory->pages[index], PAGED_MEMORY_PAGE))
			return NULL;
		*slot = (struct slot){ memory->generation, number };
	}
	return memory->pages[index];
}

/* Most reads are of a word or two. A copy of unknown size becomes an instruction that is slow to start. */
static void copy(void *out, const void *from, size_t size)
{
	if (size == sizeof(uint64_t))
		memcpy(out, from, sizeof(uint64_t));
	else if (size == sizeof(uint32_t))
		memcpy(out, from, sizeof(uint32_t));
	else
		memmove(out, from, size);
}

static bool read_cached(struct memory_reader *reader, uint64_t address, void *out, size_t size)
{
	struct paged_memory *memory = ((struct paged_reader *)reader)->memory;

	if (size > PAGED_MEMORY_PAGE)
		return fetch(memory, address, out, size);

	for (size_t done = 0, part; done < size; done += part) {
		const char *page = page_at(memory, (address + done) / PAGED_MEMORY_PAGE);
		size_t offset = (address + done) % PAGED_MEMORY_PAGE;

		if (!page)
			return false;
		part = MIN(size - done, PAGED_MEMORY_PAGE - offset);
		copy((char *)out + done, page + offset, part);
	}
	return true;
}

int paged_memory_new(struct paged_memory **ret)
{
	struct paged_memory *memory = malloc(sizeof(*memory));

	if (!memory)
		return -ENOMEM;

	memset(memory, 0, offsetof(struct paged_memory, pages));
	memory->cached = (struct paged_reader){ { read_cached }, memory };
	memory->fresh = (struct paged_reader){ { read_fresh }, memory };
	memory->generation = 1;
	memory->kernel_page_size = getpagesize();
	*ret = memory;
	return 0;
}

void paged_memory_free(struct paged_memory *memory)
{
	if (memory)
		paged_memory_close(memory);
	free(memory);
}

bool paged_memory_open(struct paged_memory *memory, pid_t tid)
{
	struct process_memory *process = &memory->process;

	paged_memory_close(memory);
	process_memory_open(process, tid);
	/* Those who may not open the file read through a system call instead. */
	process->attached |= process->memory_fd == -EACCES;
	return process->attached;
}

void paged_memory_open_saved(struct paged_memory *memory, struct saved_memory *saved)
{
	paged_memory_close(memory);
	memory->saved = saved;
}

void paged_memory_forget(struct paged_memory *memory)
{
	memory->generation++;
}

void paged_memory_close(struct paged_memory *memory)
{
	process_memory_close(&memory->process);
	memory->saved = NULL;
	paged_memory_forget(memory);
}

struct memory_reader *paged_memory_cached(struct paged_memory *memory)
{
	return &memory->cached.reader;
}

struct memory_reader *paged_memory_fresh(struct paged_memory *memory)
{
	return memory->saved ? &memory->cached.reader : &memory->fresh.reader;
}

static int list_living_heaps(pid_t tid, memory_ranges *out)
{
	_cleanup_(proc_maps_close) struct proc_maps maps = {};
	struct maps_entry entry;
	int r = 0;

	proc_maps_open(&maps, tid);
	for (size_t i = 0; r == 0 && i < MAX_MAPPINGS && proc_maps_next(&maps, &entry); i++)
		if (entry.readable && entry.writable && !entry.executable && !entry.shared && !entry.inode)
			r = array_push(out, (struct memory_range){ entry.start, entry.end });
	return r;
}

int paged_memory_list_heaps(struct paged_memory *memory, memory_ranges *out)
{
	return memory->saved ? memory->saved->list_heaps(memory->saved, out) :
			       list_living_heaps(memory->process.tid, out);
}

uint64_t paged_memory_take_absent(struct paged_memory *memory)
{
	return TAKE(memory->process.absent, 0);
}
