/* The questions that a helper takes. A file may have taken the parser over, so every answer is checked. */
#include <string.h>

#include "helper/queue.h"

#define MAX_ERRNO 4095

const char *const trait_sections[SECTION_TRAITS] = { ".eh_frame", ".debug_frame",   ".ARM.exidx",
						     ".symtab",	  ".gnu_debugdata", ".debug_line",
						     ".gopclntab" };

void held_file_clear(struct held_file *file)
{
	closep(&file->fd);
	closep(&file->root_fd);
	closep(&file->debug_fd);
	file->fd = file->root_fd = file->debug_fd = -1;
}

/* A file system can give any error, which must not pass for the caller's lack of memory or for a wait. */
static int error_of(const struct message *answer)
{
	int status = answer->header.status;

	if (status == -ENOMEM || status == -EINPROGRESS)
		return -EIO;
	return status < -MAX_ERRNO ? -EBADMSG : MIN(status, 0);
}

static struct request about_file(enum message_type type, const struct held_file *file, void *context)
{
	return (struct request){
		type, { file->fd, file->root_fd, file->debug_fd }, file->path, .context = context
	};
}

static struct request about_process(enum message_type type, void *context)
{
	return (struct request){ type, { -1, -1, -1 }, .context = context };
}

#define IS_TEXT(array) memchr(array, '\0', sizeof(array))

static bool is_bool(const bool *value)
{
	return *(const uint8_t *)value <= 1;
}

static bool are_sound_facts(const struct file_facts *facts)
{
	const struct interpreter *python = &facts->interpreter;

	return facts->id && (facts->pointer_size == 4 || facts->pointer_size == 8) &&
	       IS_TEXT(facts->build_id) && !facts->build_id[strspn(facts->build_id, "0123456789abcdef")] &&
	       facts->segment_count <= MAX_LOADED_SEGMENTS && is_bool(&facts->has_interpreter) &&
	       IS_TEXT(python->version) && IS_TEXT(python->problem) && IS_TEXT(python->origin) &&
	       is_bool(&python->supported) && is_bool(&python->debug) && is_bool(&python->free_threaded) &&
	       is_bool(&python->untested) &&
	       (!python->supported || python->layout.pointer_size == facts->pointer_size);
}

static void deliver_facts(const struct request *request, const struct question *question,
			  struct message *answer)
{
	_cleanup_(held_file_clear) struct held_file file = { .fd = -1, .root_fd = -1, .debug_fd = -1 };
	const struct file_facts *facts = (const void *)answer->body.data;
	int r = error_of(answer);

	if (r == 0 && (answer->body.size != sizeof(*facts) || !are_sound_facts(facts)))
		r = -EBADMSG;
	if (r == 0)
		file = (struct held_file){ facts->id,
					   question->device,
					   question_path(question),
					   TAKE_FD(answer->fds[FD_FILE]),
					   TAKE_FD(answer->fds[FD_ROOT]),
					   -1 };
	request->callback.opened(request->context, r, r == 0 ? facts : NULL, &file);
}

int helper_open(struct helper *helper, const struct mapped_file *mapping, int earlier_fd,
		opened_callback callback, void *context)
{
	struct request request = about_process(ASK_OPEN, context);

	request.fds[FD_FILE] = earlier_fd;
	request.path = mapping->path;
	request.deliver = deliver_facts;
	request.callback.opened = callback;
	return helper_ask(helper, &request,
			  &(struct question){ .pid = mapping->pid,
					      .address = mapping->start,
					      .end = mapping->end,
					      .device = mapping->device,
					      .inode = mapping->inode });
}

int helper_describe(struct helper *helper, const struct held_file *file, opened_callback callback,
		    void *context)
{
	struct request request = about_file(ASK_FACTS, file, context);

	request.deliver = deliver_facts;
	request.callback.opened = callback;
	return helper_ask(helper, &request, &(struct question){ .id = file->id, .device = file->device });
}

/* Each page's rows start at 0 and go up from there. */
static bool split_pages(const struct buffer *body, unwind_rows *pages, size_t count)
{
	struct unwind_row *rows = (void *)body->data;
	size_t found = 0;

	for (size_t i = 0; i < body->size / sizeof(*rows); i++) {
		if (rows[i].start == 0 && found < count)
			pages[found++] = (unwind_rows){ .items = &rows[i] };
		else if (!found || rows[i].start <= rows[i - 1].start)
			return false;
		if (rows[i].start >= CODE_PAGE_SIZE || rows[i].rule.base > UNWIND_AUX)
			return false;
		pages[found - 1].count++;
	}
	return found == count;
}

static void deliver_rules(const struct request *request, const struct question *question,
			  struct message *answer)
{
	unwind_rows pages[MAX_PAGES_PER_QUESTION];
	int r = error_of(answer);

	if (r == 0 && !split_pages(&answer->body, pages, question->data_size / sizeof(uint64_t)))
		r = -EBADMSG;
	request->callback.rules(request->context, r, r == 0 ? pages : NULL);
}

int helper_compile_rules(struct helper *helper, const struct held_file *file, const uint64_t *addresses,
			 size_t count, rules_callback callback, void *context)
{
	const struct question question = { .id = file->id,
					   .device = file->device,
					   .data_size = count * sizeof(*addresses) };
	struct request request = about_file(ASK_RULES, file, context);

	request.fds[FD_ROOT] = request.fds[FD_DEBUG] = -1;
	request.data = addresses;
	request.deliver = deliver_rules;
	request.callback.rules = callback;
	return count <= MAX_PAGES_PER_QUESTION ? helper_ask(helper, &request, &question) : -E2BIG;
}

static void deliver_status(const struct request *request, _unused_ const struct question *question,
			   struct message *answer)
{
	int r = error_of(answer) ?: answer->header.status;

	if (r >= 0 && (request->type == ASK_DEBUG_FILE || request->type == ASK_PERF_MAP_FOLDER))
		r = answer->fds[FD_FILE] < 0 ? -EBADMSG : TAKE_FD(answer->fds[FD_FILE]);
	request->callback.status(request->context, r);
}

static int ask_for_status(struct helper *helper, struct request request, const struct question *question,
			  status_callback callback)
{
	request.deliver = callback ? deliver_status : NULL;
	request.callback.status = callback;
	return helper_ask(helper, &request, question);
}

int helper_find_debug_file(struct helper *helper, const struct held_file *file, status_callback callback,
			   void *context)
{
	return ask_for_status(helper, about_file(ASK_DEBUG_FILE, file, context),
			      &(struct question){ .id = file->id, .device = file->device }, callback);
}

int helper_find_traits(struct helper *helper, const struct held_file *file, status_callback callback,
		       void *context)
{
	return ask_for_status(
		helper, about_file(ASK_TRAITS, file, context),
		&(struct question){ .id = file->id, .device = file->device, .debuginfod = true }, callback);
}

int helper_find_perf_map_folder(struct helper *helper, pid_t tid, status_callback callback, void *context)
{
	return ask_for_status(helper, about_process(ASK_PERF_MAP_FOLDER, context),
			      &(struct question){ .pid = tid }, callback);
}

int helper_page_in(struct helper *helper, pid_t tid, uint64_t address, status_callback callback,
		   void *context)
{
	return ask_for_status(helper, about_process(ASK_PAGE_IN, context),
			      &(struct question){ .pid = tid, .address = address }, callback);
}

struct cursor {
	const char *at, *end;
};

static const void *take(struct cursor *cursor, size_t size)
{
	if (size > (size_t)(cursor->end - cursor->at))
		return NULL;
	cursor->at += size;
	return cursor->at - size;
}

static bool take_text(struct cursor *cursor, size_t size, const char **ret)
{
	*ret = size ? take(cursor, size) : NULL;
	return !size || (*ret && !(*ret)[size - 1]);
}

/* Returns the chain's length, or 0 if it is malformed. */
static size_t take_chain(struct cursor *cursor, struct symbol chain[MAX_INLINE_DEPTH])
{
	const uint8_t *length = take(cursor, 1);

	if (!length || *length > MAX_INLINE_DEPTH)
		return 0;

	for (struct symbol *symbol = chain; symbol < chain + *length; symbol++) {
		const void *bytes = take(cursor, sizeof(struct packed_symbol));
		struct packed_symbol packed;

		if (!bytes)
			return 0;
		memcpy(&packed, bytes, sizeof(packed));
		*symbol = (struct symbol){ .line = packed.line, .start = packed.start };
		if (!take_text(cursor, packed.name_size, &symbol->name) ||
		    !take_text(cursor, packed.file_size, &symbol->file))
			return 0;
	}
	return *length;
}

static void keep_answer(const struct request *request, _unused_ const struct question *question,
			struct message *answer)
{
	*(struct message *)request->context = TAKE(*answer, EMPTY_MESSAGE);
}

static int ask_for_names(struct helper *helper, struct request request, struct question *question,
			 size_t count, symbol_callback callback)
{
	_cleanup_(message_clear) struct message answer = EMPTY_MESSAGE;
	void *context = TAKE(request.context, &answer);
	struct cursor cursor;
	int r;

	if (!count || count > MAX_BODY_SIZE / 2 / sizeof(uint64_t))
		return count ? -E2BIG : 0;

	request.deliver = keep_answer;
	question->data_size = count * sizeof(uint64_t);
	/* Processes that have ended since the last question are not this one's fault. */
	helper_dispatch(helper);
	r = helper_ask(helper, &request, question);
	helper_wait(helper);
	r = r ?: error_of(&answer);

	cursor = (struct cursor){ buffer_text(&answer.body), buffer_text(&answer.body) + answer.body.size };
	for (size_t i = 0; i < count && r >= 0; i++) {
		struct symbol chain[MAX_INLINE_DEPTH];
		size_t length = take_chain(&cursor, chain);

		r = length ? callback(context, i, chain, length) : -EBADMSG;
	}
	return MIN(r, 0);
}

int helper_name(struct helper *helper, const struct held_file *file, enum name_detail detail,
		const uint64_t *addresses, size_t count, symbol_callback callback, void *context)
{
	struct question question = {
		.id = file->id,
		.device = file->device,
		.debuginfod = true,
		.names_only = detail == NAMES_ONLY,
		.is_last = detail == NAMES_WITH_LINES_ONCE,
	};
	struct request request = about_file(ASK_NAMES, file, context);

	request.data = addresses;
	return ask_for_names(helper, request, &question, count, callback);
}

int helper_name_generated(struct helper *helper, int folder_fd, pid_t pid, uid_t owner,
			  const uint64_t *addresses, size_t count, symbol_callback callback, void *context)
{
	struct question question = { .id = folder_fd, .pid = pid, .owner = owner, .names_only = true };
	struct request request = about_process(ASK_GENERATED_NAMES, context);

	request.fds[FD_FILE] = folder_fd;
	request.data = addresses;
	return ask_for_names(helper, request, &question, count, callback);
}
