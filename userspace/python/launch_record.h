/*
 * The interpreter's own copies of its command line and environment. setproctitle() writes over those that
 * /proc shows.
 */
#pragma once

#include "base/buffer.h"
#include "base/memory_reader.h"
#include "python/interpreter.h"

/*
 * Appends the arguments, each with a NUL, and stops after about `limit` bytes. Before 3.10 there is only
 * sys.argv, so the line starts with sys.executable, and lacks the interpreter's own options.
 * Fails with -ENODATA.
 */
int python_command_line(struct memory_reader *memory, const struct interpreter *interpreter, uint64_t bias,
			size_t limit, struct buffer *out);
/* Likewise for uWSGI, which tells the interpreter of no arguments: a line that has only its module. */
int python_uwsgi_line(struct memory_reader *memory, const struct interpreter *interpreter, uint64_t bias,
		      struct buffer *out);
/* Appends at most `limit` bytes of os.environ[name], and reads no other value. Fails with -ENODATA. */
int python_variable(struct memory_reader *memory, const struct interpreter *interpreter, uint64_t bias,
		    const char *name, size_t limit, struct buffer *out);
