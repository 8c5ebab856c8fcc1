#include "daemon/commands/dump.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/text.h"
#include "daemon/output/destination.h"
#include "daemon/runtime/log.h"
#include "daemon/runtime/terminal.h"
#include "profile/names.h"

#define JSON_FORMAT_VERSION 1
#define BOLD "\033[1m"
#define DIM "\033[2m"
#define PLAIN "\033[m"

static const char *state_of(const struct snapshot_thread *thread)
{
	if (thread->wait == WAIT_NONE)
		return "running";
	return thread->wait == WAIT_RUN_QUEUE ? "runnable" : "waiting";
}

static bool wants_emphasis(void)
{
	const char *refusal = getenv("NO_COLOR");

	return !(refusal && *refusal) && terminal_takes_escapes(STDOUT_FILENO);
}

/* Empties `line`. `emphasis` may be NULL. */
static void put_line(struct buffer *out, const char *emphasis, struct buffer *line)
{
	bool emphasized = emphasis && wants_emphasis();

	buffer_puts(out, emphasized ? emphasis : "");
	text_append_printable(out, buffer_text(line));
	buffer_puts(out, emphasized ? PLAIN "\n" : "\n");
	out->failed |= line->failed;
	buffer_truncate(line, 0);
}

static void put_thread(struct buffer *out, const struct snapshot_thread *thread)
{
	_cleanup_(buffer_clear) struct buffer line = {};

	buffer_puts(out, "\n");
	buffer_printf(&line, "Thread %d \"%s\": %s", thread->tid, thread->name, state_of(thread));
	if (thread->wait != WAIT_NONE && thread->wait != WAIT_RUN_QUEUE && thread->wait != WAIT_OTHER)
		buffer_printf(&line, " (%s)", wait_reason_name(thread->wait));
	if (thread->holds_gil)
		buffer_puts(&line, ", holds the GIL");
	put_line(out, BOLD, &line);

	/* Python frames stand out from the rest. */
	for (size_t i = thread->frames.count; i-- > 0;) {
		const struct frame *frame = &thread->frames.items[i];

		buffer_puts(&line, frame->kind == FRAME_PYTHON ? "    " : "      ");
		frame_append_label(&line, frame);
		if (frame->kind == FRAME_NATIVE && *frame->file)
			buffer_printf(&line, " at %s:%" PRIu32, text_base_name(frame->file), frame->line);
		put_line(out, frame->kind == FRAME_PYTHON ? NULL : DIM, &line);
	}
}

static void put_text(struct buffer *out, const struct snapshot *snapshot)
{
	_cleanup_(buffer_clear) struct buffer line = {};

	ARRAY_FOREACH(process, &snapshot->processes) {
		buffer_puts(out, out->size ? "\n" : "");
		buffer_printf(&line, "Process %d: %s", process->pid, process->name);
		put_line(out, BOLD, &line);
		ARRAY_FOREACH(thread, &process->threads)
			put_thread(out, thread);
	}
}

static void add_text(cJSON *object, const char *key, const char *text)
{
	json_add(object, key, *text ? json_text(text) : cJSON_CreateNull());
}

static void add_frame(cJSON *frames, const struct frame *frame)
{
	cJSON *object = json_add(frames, NULL, cJSON_CreateObject());
	_cleanup_(buffer_clear) struct buffer name = {};

	frame_append_name(&name, frame);
	add_text(object, "kind", frame_kind_name(frame->kind));
	json_add(object, "name", name.failed ? NULL : json_text(buffer_text(&name)));
	add_text(object, "module", frame->module);
	add_text(object, "file", frame->file);
	json_add(object, "line", frame->line ? json_integer(frame->line) : cJSON_CreateNull());
}

static void add_thread(cJSON *threads, const struct snapshot_thread *thread)
{
	cJSON *object = json_add(threads, NULL, cJSON_CreateObject()), *frames;

	json_add(object, "tid", json_integer(thread->tid));
	add_text(object, "name", thread->name);
	add_text(object, "state", state_of(thread));
	add_text(object, "wait", wait_reason_name(thread->wait));
	json_add(object, "holds_gil", cJSON_CreateBool(thread->holds_gil));
	frames = json_add(object, "frames", cJSON_CreateArray());
	for (size_t i = thread->frames.count; i-- > 0;)
		add_frame(frames, &thread->frames.items[i]);
}

static void put_json(struct buffer *out, const struct snapshot *snapshot)
{
	_cleanup_(cJSON_Deletep) cJSON *root = cJSON_CreateObject();
	cJSON *processes;

	json_add(root, "format_version", json_integer(JSON_FORMAT_VERSION));
	processes = json_add(root, "processes", cJSON_CreateArray());
	ARRAY_FOREACH(process, &snapshot->processes) {
		cJSON *object = json_add(processes, NULL, cJSON_CreateObject()), *threads;

		json_add(object, "pid", json_integer(process->pid));
		add_text(object, "name", process->name);
		threads = json_add(object, "threads", cJSON_CreateArray());
		ARRAY_FOREACH(thread, &process->threads)
			add_thread(threads, thread);
	}
	json_print(out, root, JSON_INDENTED);
	buffer_puts(out, "\n");
}

static int print_snapshot(const struct snapshot *snapshot, bool json, struct failure *failure)
{
	_cleanup_(buffer_clear) struct buffer out = {};

	if (json)
		put_json(&out, snapshot);
	else
		put_text(&out, snapshot);

	if (buffer_status(&out) < 0)
		return failure_set(failure, -ENOMEM, "cannot print the stacks: %m");
	return destination_write_text("-", buffer_text(&out), failure);
}

int command_dump(const struct options *options)
{
	_cleanup_(snapshot_clear) struct snapshot snapshot = {};
	struct failure failure;

	if (profiler_snapshot(&options->profiler, &snapshot, &failure) < 0)
		return log_failure(&failure);

	if (!snapshot.processes.count) {
		log_error("process %d has no threads left: it has exited", options->pids.items[0]);
		return EXIT_FAILURE;
	}
	return print_snapshot(&snapshot, options->json, &failure) < 0 ? log_failure(&failure) : EXIT_SUCCESS;
}
