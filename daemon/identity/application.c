#include "daemon/identity/application.h"

#include <string.h>

#include "base/text.h"
#include "daemon/runtime/words.h"

#define IDENTIFIER_CHARACTERS WORD_LETTERS WORD_DIGITS "_"

/* The arguments not yet looked at. */
struct arguments {
	const char *next;
	const char *end;
};

/* A program that runs somebody else's application. */
struct server {
	const char *name;
	/* The options whose value is the application; NULL if that is the first plain argument. */
	const char *application_options;
	/* Options without a value. An unknown one is taken to have a value, which then is no name. */
	const char *flags;
};

static const struct server servers[] = {
	{ "gunicorn", NULL,
	  "-D -R --daemon --preload --reload --spew --check-config --print-config --capture-output "
	  "--log-syslog --enable-stdio-inheritance --no-sendfile --reuse-port --initgroups --proxy-protocol "
	  "--disable-redirect-access-to-syslog --suppress-ragged-eofs --do-handshake-on-connect" },
	{ "uvicorn", NULL,
	  "--reload --factory --access-log --no-access-log --use-colors --no-use-colors --proxy-headers "
	  "--no-proxy-headers --server-header --no-server-header --date-header --no-date-header" },
	{ "hypercorn", NULL, "--reload --debug" },
	{ "daphne", NULL, "--proxy-headers --no-server-name" },
	{ "celery", "-A --app", NULL },
	{ "flask", "-A --app", NULL },
	{ "uwsgi", "-w --module --wsgi", NULL },
};

static const char *take(struct arguments *arguments)
{
	const char *argument = arguments->next;

	if (argument >= arguments->end)
		return NULL;
	arguments->next += strlen(argument) + 1;
	return argument;
}

static enum application_result named(const char *name, size_t length, char *ret)
{
	if (length == 0 || length >= APPLICATION_NAME_SIZE)
		return APPLICATION_UNKNOWN;

	memcpy(ret, name, length);
	ret[length] = '\0';
	return APPLICATION_NAMED;
}

/* "shop.wsgi" of "shop.wsgi:create_app('secret')". */
static enum application_result name_module(const char *reference, char *ret)
{
	size_t length = strspn(reference, IDENTIFIER_CHARACTERS ".-");

	if (reference[length] != '\0' && reference[length] != ':' && reference[length] != ']')
		return APPLICATION_UNKNOWN;
	return named(reference, length, ret);
}

static const char *find_application(const struct server *server, struct arguments *arguments)
{
	const char *argument;

	while ((argument = take(arguments))) {
		size_t length = strcspn(argument, "=");
		bool attached_value = argument[length] == '=' || (length > 2 && argument[1] != '-');

		if (server->application_options) {
			if (words_contain(server->application_options, argument, length))
				return argument[length] ? argument + length + 1 : take(arguments);
		} else if (argument[0] != '-') {
			return argument;
		} else if (!attached_value && !words_contain(server->flags, argument, length)) {
			take(arguments);
		}
	}
	return NULL;
}

/* The application if `program` is a server that names one, else the program itself. */
static enum application_result name_program(const char *program, size_t length, struct arguments *arguments,
					    char *ret)
{
	for (const struct server *server = servers; server < servers + ARRAY_SIZE(servers); server++) {
		const char *application;

		if (!words_contain(server->name, program, length))
			continue;
		application = find_application(server, arguments);
		if (application && name_module(application, ret) == APPLICATION_NAMED)
			return APPLICATION_NAMED;
	}
	return named(program, length, ret);
}

/* Where the component of `path` that ends at `end` starts. */
static const char *component_start(const char *path, const char *end)
{
	while (end > path && end[-1] != '/')
		end--;
	return end;
}

static enum application_result name_script(const char *path, struct arguments *arguments, char *ret)
{
	const char *end = path + strlen(path), *name;

	while (end > path && end[-1] == '/')
		end--;
	name = component_start(path, end);

	if (name > path && strcmp(name, "__main__.py") == 0) {
		end = name - 1;
		name = component_start(path, end);
	} else {
		const char *dot = memrchr(name, '.', end - name);

		if (dot && words_contain(".py .pyc .pyz .pyw .pex", dot, end - dot))
			end = dot;
	}

	if (words_contain(". .. -", name, end - name))
		return APPLICATION_UNKNOWN;
	return name_program(name, end - name, arguments, ret);
}

static enum application_result name_run_module(const char *module, struct arguments *arguments, char *ret)
{
	if (strstr(module, "loky.backend."))
		return APPLICATION_WORKER;
	if (module[strspn(module, IDENTIFIER_CHARACTERS ".-")])
		return APPLICATION_UNKNOWN;
	return name_program(module, strlen(module), arguments, ret);
}

static enum application_result name_code(const char *code)
{
	/* From 3.14 the forkserver's code starts with "import sys; ". */
	return strstr(code, "from multiprocessing.") || strstr(code, "loky.backend.") ? APPLICATION_WORKER :
											APPLICATION_UNKNOWN;
}

/* Follows the interpreter's own parsing: short options cluster, and -c, -m, -W and -X take a value. */
static enum application_result name_interpreter_arguments(struct arguments *arguments, char *ret)
{
	const char *argument;

	while ((argument = take(arguments)) && argument[0] == '-' && argument[1]) {
		const char *option, *value;

		if (strcmp(argument, "--") == 0) {
			argument = take(arguments);
			break;
		}
		if (argument[1] == '-') {
			if (strcmp(argument, "--check-hash-based-pycs") == 0)
				take(arguments);
			continue;
		}

		option = strpbrk(argument, "cmWX");
		if (!option)
			continue;
		value = option[1] ? option + 1 : take(arguments);
		if (!value)
			return APPLICATION_UNKNOWN;
		if (*option == 'c')
			return name_code(value);
		if (*option == 'm')
			return name_run_module(value, arguments, ret);
	}
	return argument ? name_script(argument, arguments, ret) : APPLICATION_UNKNOWN;
}

/* A title that setproctitle() wrote over the arguments, which it may quote: "gunicorn: worker [shop:app]". */
static enum application_result name_title(const char *title, char *ret)
{
	const char *bracket = strchr(title, '[');

	if (text_starts_with(title, "gunicorn: ") && bracket &&
	    name_module(bracket + 1, ret) == APPLICATION_NAMED)
		return APPLICATION_NAMED;

	title += title[0] == '[';
	title = component_start(title, title + strcspn(title, " "));
	return named(title, strspn(title, IDENTIFIER_CHARACTERS ".-"), ret);
}

enum application_result application_name(const char *line, size_t size, char ret[APPLICATION_NAME_SIZE])
{
	struct arguments arguments = { line, line + size };
	const char *first = take(&arguments), *program;

	if (!first)
		return APPLICATION_UNKNOWN;
	if (strchr(first, ' ') && (arguments.next >= arguments.end || !*arguments.next))
		return name_title(first, ret);

	/* Only a program called python is known to take the interpreter's arguments. */
	program = component_start(first, first + strlen(first));
	if (text_starts_with(program, "python") || strcmp(program, "platform-python") == 0)
		return name_interpreter_arguments(&arguments, ret);
	return name_script(first, &arguments, ret);
}
