/* Scope-bound cleanup, and the few macros that every file wants. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h> /* MIN, MAX */
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define _printf_(format_index, first) __attribute__((format(printf, format_index, first)))
#define _unused_ __attribute__((unused))

#define _cleanup_(function) __attribute__((cleanup(function)))
#define _cleanup_free_ _cleanup_(freep)
#define _cleanup_close_ _cleanup_(closep)

/* Defines DESTRUCTORp, for use with _cleanup_(). */
#define DEFINE_CLEANUP(type, destructor)                \
	static inline void destructor##p(type *pointer) \
	{                                               \
		if (*pointer)                           \
			destructor(*pointer);           \
	}

/* Moves a value out of a variable, so that the variable's cleanup leaves it alone. */
#define TAKE(variable, empty)                         \
	({                                            \
		typeof(variable) taken_ = (variable); \
		(variable) = (empty);                 \
		taken_;                               \
	})
#define TAKE_PTR(pointer) TAKE(pointer, NULL)
#define TAKE_FD(fd) TAKE(fd, -1)

/* Stores a counter's present value, and returns whether it differs from the one that was stored. */
static inline bool update_count(uint64_t *stored, uint64_t present)
{
	bool changed = *stored != present;

	*stored = present;
	return changed;
}

/* `a() ?: b() ?: ...`, of up to six calls, in a form that stays legible over several lines. */
#define IN_TURN(...) IN_TURN_(__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define IN_TURN_(a, b, c, d, e, f, seventh, ...)                                                      \
	({                                                                                            \
		_Static_assert(sizeof(#seventh) == sizeof("0"), "IN_TURN() takes at most six calls"); \
		(a) ?: (b) ?: (c) ?: (d) ?: (e) ?: (f);                                               \
	})

static inline void freep(void *pointer)
{
	free(*(void **)pointer);
}

static inline void closep(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

DEFINE_CLEANUP(FILE *, fclose)
DEFINE_CLEANUP(DIR *, closedir)
