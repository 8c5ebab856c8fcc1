/*
 * `pyperfd daemon`: one loop that cuts the profiler's samples into intervals and hands each to the history
 * and the exporter. Both have threads of their own, so the loop never waits for a disk or a server.
 */
#include <signal.h>
#include <string.h>

#include "daemon/http/server.h"
#include "daemon/log.h"
#include "daemon/loop.h"
#include "daemon/output.h"
#include "daemon/service/commands.h"
#include "daemon/service/config.h"
#include "daemon/service/notify.h"
#include "daemon/service/rules.h"

#define FLUSH_TIMEOUT (5 * NS_PER_SECOND)

struct daemon {
	struct config *config;
	struct config *sampling; /* the one whose options the profiler holds; perhaps an older one */

	struct loop *loop;
	struct loop_source *profiler_source;
	struct loop_source *interval_timer;

	struct profiler *profiler;
	struct profiler_counters retired; /* the totals of profilers that a reload replaced */
	struct profile *interval;	  /* what was collected early, for a scrape */

	struct archiver *archiver;
	struct exporter *exporter;
	struct http_server *server;

	struct identifier identifier;
	struct identity identity; /* the last one admitted, until the profiler has copied it */
	struct label labels[LABELS_MAX];
};

static void daemon_free(struct daemon *daemon)
{
	loop_free(daemon->loop);
	http_server_free(daemon->server);
	profiler_free(daemon->profiler);
	profile_free(daemon->interval);
	exporter_free(daemon->exporter);
	archiver_free(daemon->archiver);
	identifier_clear(&daemon->identifier);
	if (daemon->sampling != daemon->config)
		config_free(daemon->sampling);
	config_free(daemon->config);
	free(daemon);
}
DEFINE_CLEANUP(struct daemon *, daemon_free)

static bool admit(void *context, const struct candidate *candidate, struct admission *ret)
{
	struct daemon *daemon = context;
	const struct labels *labels = &daemon->identity.labels;

	identify(&daemon->identifier, candidate, &daemon->identity);
	if (!rules_apply(daemon->config->rules, &daemon->identity))
		return false;

	for (size_t i = 0; i < labels->count; i++)
		daemon->labels[i] = (struct label){ labels->items[i].key, labels->items[i].value };
	*ret = (struct admission){ daemon->labels, labels->count };
	return true;
}

static void count(const struct daemon *daemon, struct profiler_counters *ret)
{
	profiler_counters(daemon->profiler, ret);
#define ADD(name, description) ret->name += daemon->retired.name;
	PROFILER_COUNTERS(ADD)
#undef ADD
}

static void on_metrics(void *context, struct profiler_counters *profiler, struct exporter_counters *exporter)
{
	struct daemon *daemon = context;

	count(daemon, profiler);
	exporter_counters(daemon->exporter, exporter);
}

static int collect(void *context)
{
	_cleanup_(profile_freep) struct profile *profile = NULL;
	struct daemon *daemon = context;
	int r = profiler_collect(daemon->profiler, &profile);

	if (r < 0)
		return r;
	if (daemon->server)
		http_server_feed(daemon->server, profile);
	if (daemon->interval)
		return profile_merge(daemon->interval, profile, NULL);

	daemon->interval = TAKE_PTR(profile);
	return 0;
}

static int end_interval(struct daemon *daemon)
{
	int r = collect(daemon);

	if (r < 0)
		return r;
	archiver_submit(daemon->archiver, daemon->interval, &daemon->config->settings.history);
	exporter_submit(daemon->exporter, TAKE_PTR(daemon->interval));
	return 0;
}

/* While the disk still has the last interval, this one grows longer: nothing waits and nothing is lost. */
static int on_interval(void *context)
{
	struct daemon *daemon = context;

	return archiver_busy(daemon->archiver) ? collect(daemon) : end_interval(daemon);
}

static int on_profiler(void *context)
{
	struct daemon *daemon = context;
	int r = profiler_dispatch(daemon->profiler);

	if (profiler_target_gone(daemon->profiler))
		loop_quit(daemon->loop);
	return r;
}

static int on_server(void *context)
{
	return http_server_dispatch(context);
}

static int on_watchdog(_unused_ void *context)
{
	notify("WATCHDOG=1");
	return 0;
}

static int on_deadline(void *context)
{
	loop_quit(context);
	return 0;
}

static int load_profiler(struct daemon *daemon, struct profiler **ret, struct failure *failure)
{
	struct profiler_options *options = &daemon->config->options.profiler;

	options->context = daemon;
	options->admit = admit;
	return profiler_new(options, ret, failure);
}

static int start_intervals(struct daemon *daemon)
{
	uint64_t interval = daemon->config->settings.interval;

	return loop_start_timer(daemon->interval_timer, interval, interval);
}

static int start_sampling(struct daemon *daemon, struct failure *failure)
{
	int r = profiler_start(daemon->profiler, failure);

	if (r < 0)
		return r;

	r = loop_add_fd(daemon->loop, profiler_fd(daemon->profiler), EPOLLIN, on_profiler, daemon,
			&daemon->profiler_source);
	if (r >= 0)
		r = start_intervals(daemon);
	return r < 0 ? failure_set(failure, r, "cannot start sampling: %m") : 0;
}

static int stop_sampling(struct daemon *daemon)
{
	loop_remove(TAKE_PTR(daemon->profiler_source));
	profiler_stop(daemon->profiler);
	return end_interval(daemon);
}

/* Takes `profiler` over. It was loaded while the old one still ran, so sampling pauses only for a moment. */
static int replace_profiler(struct daemon *daemon, struct profiler *profiler)
{
	struct profiler_counters totals;
	struct failure failure;
	int r = stop_sampling(daemon);

	count(daemon, &totals);
	daemon->retired = totals;
	profiler_free(TAKE(daemon->profiler, profiler));
	config_free(TAKE(daemon->sampling, daemon->config));
	if (r < 0)
		return r;

	r = start_sampling(daemon, &failure);
	if (r < 0)
		log_failure(&failure);
	return r;
}

static int check_unchanged(const struct config *config, const char *key, const char *old, const char *new,
			   struct failure *failure)
{
	if (strcmp(old ? old : "", new ? new : "") == 0)
		return 0;

	failure_set(failure, -EINVAL, "--%s cannot change while the daemon runs", key);
	failure_advise(failure, "Restart the daemon to change it.");
	return config_blame(config, key, failure);
}

/* Does all of a reload that can be refused. Sets `ret_profiler` only if the old one will not do. */
static int prepare_reload(struct daemon *daemon, const struct config *old, struct profiler **ret_profiler,
			  struct failure *failure)
{
	_cleanup_(profiler_freep) struct profiler *profiler = NULL;
	const struct config *new = daemon->config;
	int r = check_unchanged(new, "state-dir", old->settings.state_directory,
				new->settings.state_directory, failure);

	if (r >= 0)
		r = check_unchanged(new, "listen", old->settings.listen, new->settings.listen, failure);
	if (r >= 0)
		r = config_check_backends(new, failure);
	if (r >= 0 && strcmp(buffer_text(&old->sampling), buffer_text(&new->sampling)) != 0)
		r = load_profiler(daemon, &profiler, failure);
	if (r >= 0)
		r = exporter_configure(daemon->exporter, &new->settings.export, failure);
	if (r >= 0)
		*ret_profiler = TAKE_PTR(profiler);
	return r;
}

static int on_reload(void *context)
{
	struct daemon *daemon = context;
	struct config *old = daemon->config;
	uint64_t old_interval = old->settings.interval;
	struct profiler *profiler = NULL;
	struct failure failure;
	int r;

	notify("RELOADING=1\nMONOTONIC_USEC=%llu",
	       (unsigned long long)(clock_now(CLOCK_MONOTONIC) / NS_PER_US));
	r = config_load(old->command_line, &daemon->config, &failure);
	if (r >= 0 && (r = prepare_reload(daemon, old, &profiler, &failure)) < 0)
		config_free(TAKE(daemon->config, old));
	if (r < 0) {
		log_failure(&failure);
		log_warning("the old configuration stays in force");
		notify("READY=1\nSTATUS=Profiling with the old configuration: the new one was refused");
		return 0;
	}

	if (old != daemon->sampling)
		config_free(old);
	r = profiler ? replace_profiler(daemon, profiler) : profiler_readmit(daemon->profiler);
	if (r >= 0 && daemon->config->settings.interval != old_interval)
		r = start_intervals(daemon);
	if (r < 0)
		return r;

	log_info("reloaded the configuration");
	notify("READY=1\nSTATUS=Profiling");
	return 0;
}

static int add_timer(struct loop *loop, loop_handler handler, uint64_t delay, uint64_t interval)
{
	struct loop_source *timer;
	int r = loop_add_timer(loop, handler, loop, &timer);

	return r < 0 ? r : loop_start_timer(timer, delay, interval);
}

/* This comes before any thread, since threads inherit the blocked signals. */
static int make_loop(struct daemon *daemon)
{
	uint64_t watchdog = notify_watchdog_period();
	int r = loop_new(&daemon->loop);

	if (r >= 0)
		r = loop_add_signal(daemon->loop, SIGTERM, NULL, NULL);
	if (r >= 0)
		r = loop_add_signal(daemon->loop, SIGINT, NULL, NULL);
	if (r >= 0)
		r = loop_add_signal(daemon->loop, SIGHUP, on_reload, daemon);
	if (r >= 0)
		r = loop_add_timer(daemon->loop, on_interval, daemon, &daemon->interval_timer);
	if (r >= 0 && watchdog)
		r = add_timer(daemon->loop, on_watchdog, 0, watchdog);
	return r;
}

static int start_server(struct daemon *daemon, struct failure *failure)
{
	const struct http_server_options options = {
		.address = daemon->config->settings.listen,
		.context = daemon,
		.cut = collect,
		.counters = on_metrics,
	};
	int r = http_server_new(&options, &daemon->server, failure);

	if (r < 0) {
		config_blame(daemon->config, "listen", failure);
		return r;
	}
	r = loop_add_fd(daemon->loop, http_server_fd(daemon->server), EPOLLIN, on_server, daemon->server,
			NULL);
	return r < 0 ? failure_set(failure, r, "cannot listen: %m") : 0;
}

static int start(struct daemon *daemon, struct failure *failure)
{
	const struct config *config = daemon->config;
	int r = make_loop(daemon);

	if (r < 0)
		return failure_set(failure, r, "cannot start the event loop: %m");

	if (config->options.stats)
		r = output_check_file(config->options.stats, failure);
	if (r >= 0)
		r = load_profiler(daemon, &daemon->profiler, failure);
	if (r >= 0)
		r = archiver_new(config->settings.state_directory, &daemon->archiver, failure);
	if (r >= 0)
		r = exporter_new(&config->settings.export, &daemon->exporter, failure);
	if (r >= 0 && config->settings.listen)
		r = start_server(daemon, failure);
	if (r >= 0)
		r = start_sampling(daemon, failure);
	if (r < 0)
		return r;

	r = config->options.duration ? add_timer(daemon->loop, on_deadline, config->options.duration, 0) : 0;
	return r < 0 ? failure_set(failure, r, "cannot set a timer: %m") : 0;
}

static int run(struct daemon *daemon, struct failure *failure)
{
	int r, flushed;

	log_info("profiling at %u Hz; state is in %s", daemon->config->options.profiler.frequency,
		 daemon->config->settings.state_directory);
	notify("READY=1\nSTATUS=Profiling");
	r = loop_run(daemon->loop);

	notify("STOPPING=1");
	flushed = stop_sampling(daemon);
	exporter_stop(daemon->exporter, FLUSH_TIMEOUT);
	if (r < 0 || flushed < 0)
		return failure_set(failure, r < 0 ? r : flushed, "cannot go on profiling: %m");
	return 0;
}

int command_daemon(const struct options *command_line)
{
	_cleanup_(daemon_freep) struct daemon *daemon = calloc(1, sizeof(*daemon));
	struct failure failure;

	if (!daemon) {
		log_error("cannot start: %m");
		return EXIT_FAILURE;
	}
	if (config_load(command_line, &daemon->config, &failure) < 0 ||
	    config_check_backends(daemon->config, &failure) < 0) {
		log_failure(&failure);
		return EXIT_USAGE;
	}
	if (daemon->config->settings.check) {
		if (daemon->config->document.path)
			log_info("%s is valid", daemon->config->document.path);
		else
			log_info("there is no %s; the defaults apply", DEFAULT_CONFIG_PATH);
		return EXIT_SUCCESS;
	}

	daemon->sampling = daemon->config;
	if (start(daemon, &failure) < 0 || run(daemon, &failure) < 0)
		return log_failure(&failure);
	return EXIT_SUCCESS;
}
