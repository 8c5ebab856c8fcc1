#include "daemon/commands/dump.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "daemon/commands/take_snapshot.h"
#include "daemon/output/destination.h"
#include "daemon/runtime/log.h"
#include "daemon/runtime/terminal.h"
#include "profile/names.h"
#include "profile/thread_labels.h"

#define JSON_FORMAT_VERSION 1
#define BOLD "\033[1m"
#define DIM "\033[2m"
#define PLAIN "\033[m"

struct thread {
	pid_t pid;
	pid_t tid;
	size_t sample;
};

struct style {
	void (*open_process)(struct buffer *out, const struct profile_process *process, bool first);
	void (*put_thread)(struct buffer *out, const struct profile *profile, const struct sample *sample,
			   bool first);
	const char *process_end;
};

static const char *state_of(const struct sample *sample)
{
	if (labels_wait_reason(sample->labels) == WAIT_NONE)
		return "running";
	return labels_wait_reason(sample->labels) == WAIT_RUN_QUEUE ? "runnable" : "waiting";
}

/* The wait's marker ends the stack, but here the thread's heading says that. */
static size_t shown_depth(const struct profile *profile, const struct sample *sample)
{
	const struct frame *leaf = profile_frame(profile, sample->frames[sample->depth - 1]);

	return sample->depth -
	       (leaf->kind == FRAME_MARKER &&
		strcmp(leaf->name, wait_reason_marker(labels_wait_reason(sample->labels))) == 0);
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

static void open_text_process(struct buffer *out, const struct profile_process *process, bool first)
{
	_cleanup_(buffer_clear) struct buffer line = {};

	buffer_puts(out, first ? "" : "\n");
	buffer_printf(&line, "Process %d: %s", process->pid, process->name);
	put_line(out, BOLD, &line);
}

static void put_text_thread(struct buffer *out, const struct profile *profile, const struct sample *sample,
			    _unused_ bool first)
{
	_cleanup_(buffer_clear) struct buffer line = {};

	buffer_puts(out, "\n");
	buffer_printf(&line, "Thread %d \"%s\": %s", (pid_t)labels_number(sample->labels, LABEL_TID),
		      labels_text(sample->labels, LABEL_THREAD), state_of(sample));
	if (labels_wait_reason(sample->labels) != WAIT_NONE &&
	    labels_wait_reason(sample->labels) != WAIT_RUN_QUEUE &&
	    labels_wait_reason(sample->labels) != WAIT_OTHER)
		buffer_printf(&line, " (%s)", wait_reason_name(labels_wait_reason(sample->labels)));
	if (labels_hold_gil(sample->labels))
		buffer_puts(&line, ", holds the GIL");
	put_line(out, BOLD, &line);

	/* Python frames stand out from the rest. */
	for (size_t i = shown_depth(profile, sample); i-- > 0;) {
		const struct frame *frame = profile_frame(profile, sample->frames[i]);

		buffer_puts(&line, frame->kind == FRAME_PYTHON ? "    " : "      ");
		frame_append_label(&line, frame);
		if (frame->kind == FRAME_NATIVE && *frame->file)
			buffer_printf(&line, " at %s:%" PRIu32, text_base_name(frame->file), frame->line);
		put_line(out, frame->kind == FRAME_PYTHON ? NULL : DIM, &line);
	}
}

static void put_member(struct buffer *out, const char *key, const char *text)
{
	buffer_printf(out, ", \"%s\": ", key);
	if (*text)
		text_append_json(out, text);
	else
		buffer_puts(out, "null");
}

static void open_json_process(struct buffer *out, const struct profile_process *process, bool first)
{
	buffer_printf(out, "%s\n  {\"pid\": %d", first ? "" : ",", process->pid);
	put_member(out, "name", process->name);
	buffer_puts(out, ", \"threads\": [");
}

static void put_json_frame(struct buffer *out, const struct frame *frame)
{
	_cleanup_(buffer_clear) struct buffer name = {};

	frame_append_name(&name, frame);
	out->failed |= name.failed;
	buffer_printf(out, "\n      {\"kind\": \"%s\"", frame_kind_name(frame->kind));
	put_member(out, "name", buffer_text(&name));
	put_member(out, "module", frame->module);
	put_member(out, "file", frame->file);
	if (frame->line)
		buffer_printf(out, ", \"line\": %" PRIu32 "}", frame->line);
	else
		buffer_puts(out, ", \"line\": null}");
}

static void put_json_thread(struct buffer *out, const struct profile *profile, const struct sample *sample,
			    bool first)
{
	buffer_printf(out, "%s\n    {\"tid\": %d", first ? "" : ",",
		      (pid_t)labels_number(sample->labels, LABEL_TID));
	put_member(out, "name", labels_text(sample->labels, LABEL_THREAD));
	put_member(out, "state", state_of(sample));
	put_member(out, "wait", wait_reason_name(labels_wait_reason(sample->labels)));
	buffer_printf(out, ", \"holds_gil\": %s, \"frames\": [",
		      labels_hold_gil(sample->labels) ? "true" : "false");
	for (size_t i = shown_depth(profile, sample); i-- > 0;) {
		put_json_frame(out, profile_frame(profile, sample->frames[i]));
		buffer_puts(out, i ? "," : "");
	}
	buffer_puts(out, "]}");
}

/* The main thread comes first even when thread ids have wrapped around. */
static int compare_threads(const void *first, const void *second)
{
	const struct thread *a = first, *b = second;

	if (a->pid != b->pid)
		return COMPARE(a->pid, b->pid);
	return COMPARE(a->tid == a->pid ? 0 : a->tid, b->tid == b->pid ? 0 : b->tid);
}

static void put_processes(struct buffer *out, const struct profile *profile, const struct style *style)
{
	_cleanup_(array_clear) ARRAY(struct thread) threads = {};
	struct sample_room room;

	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		const struct sample *sample = profile_sample(profile, i, &room);
		const struct thread thread = { profile_process(profile, sample->process)->pid,
					       (pid_t)labels_number(sample->labels, LABEL_TID), i };

		out->failed |= array_push(&threads, thread) < 0;
	}
	array_sort(&threads, compare_threads);

	for (size_t i = 0; i < threads.count; i++) {
		const struct thread *thread = &threads.items[i];
		const struct sample *sample = profile_sample(profile, thread->sample, &room);
		bool first = i == 0 || thread[-1].pid != thread->pid;

		if (first)
			style->open_process(out, profile_process(profile, sample->process), i == 0);
		style->put_thread(out, profile, sample, first);
		if (i + 1 == threads.count || thread[1].pid != thread->pid)
			buffer_puts(out, style->process_end);
	}
}

static int print_snapshot(const struct profile *profile, bool json, struct failure *failure)
{
	_cleanup_(buffer_clear) struct buffer out = {};

	if (json) {
		buffer_printf(&out, "{\"format_version\": %d, \"processes\": [", JSON_FORMAT_VERSION);
		put_processes(&out, profile, &(struct style){ open_json_process, put_json_thread, "]}" });
		buffer_puts(&out, "]}\n");
	} else {
		put_processes(&out, profile, &(struct style){ open_text_process, put_text_thread, "" });
	}

	if (buffer_status(&out) < 0)
		return failure_set(failure, -ENOMEM, "cannot print the stacks: %m");
	return destination_write_text("-", buffer_text(&out), failure);
}

int command_dump(const struct options *options)
{
	_cleanup_(profile_freep) struct profile *profile = NULL;
	struct failure failure;

	if (snapshot_take(&options->profiler, &profile, &failure) < 0)
		return log_failure(&failure);

	if (!profile_sample_count(profile)) {
		log_error("process %d has no threads left: it has exited", options->pids.items[0]);
		return EXIT_FAILURE;
	}
	return print_snapshot(profile, options->json, &failure) < 0 ? log_failure(&failure) : EXIT_SUCCESS;
}
