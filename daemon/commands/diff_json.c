/* docs/report.md describes the members. */
#include "daemon/commands/diff_formats.h"
#include "daemon/commands/report_formats.h"

static void add_values(cJSON *object, uint64_t before, uint64_t after)
{
	json_add(object, "before", json_integer((int64_t)before));
	json_add(object, "after", json_integer((int64_t)after));
}

static void add_unsure_lines(cJSON *object, const char *key, const struct change *change, enum side side)
{
	cJSON *list = json_add(object, key, cJSON_CreateArray());

	ARRAY_FOREACH(line, &change->unsure[side]) {
		cJSON *item = json_add(list, NULL, cJSON_CreateObject());

		json_add(item, "line", json_integer(line->line));
		json_add(item, "value", json_integer((int64_t)line->value));
	}
}

static void add_change(cJSON *list, const struct change *change)
{
	static const char *const kinds[] = {
		[CHANGE_LINE] = "line", [CHANGE_OLD_LINE] = "old line", [CHANGE_FUNCTION] = "function"
	};
	cJSON *object = json_add(list, NULL, cJSON_CreateObject());

	json_add(object, change->kind == CHANGE_OTHER ? "name" : "function", json_text(change->name));
	if (change->kind != CHANGE_OTHER) {
		json_add(object, "file", json_text(change->file));
		json_add(object, "line", json_integer(change->line));
		json_add(object, "kind", json_text(kinds[change->kind]));
	}
	if (change->line_before)
		json_add(object, "line_before", json_integer(change->line_before));
	add_values(object, change->values[SIDE_BEFORE], change->values[SIDE_AFTER]);
	if (change->kind == CHANGE_FUNCTION) {
		add_unsure_lines(object, "lines_before", change, SIDE_BEFORE);
		add_unsure_lines(object, "lines_after", change, SIDE_AFTER);
	}
}

int diff_put_json(struct buffer *out, const struct comparison *comparison)
{
	const struct profile *before = comparison->profiles[SIDE_BEFORE],
			     *after = comparison->profiles[SIDE_AFTER];
	_cleanup_(cJSON_Deletep) cJSON *root = cJSON_CreateObject();
	const struct profile_type *type = profile_info(after)->type;
	const uint64_t *idle = comparison->diff.idle;
	cJSON *lines, *others;

	json_add(root, "format_version", json_integer(REPORT_FORMAT_VERSION));
	json_add(root, "type", json_text(type->name));
	json_add(root, "unit", json_text(type->value.unit));
	add_values(root, profile_total(before), profile_total(after));
	add_values(json_add(root, "duration", cJSON_CreateObject()), report_duration(before),
		   report_duration(after));

	lines = json_add(root, "lines", cJSON_CreateArray());
	others = json_add(root, "others", cJSON_CreateArray());
	ARRAY_FOREACH(change, &comparison->diff.changes)
		add_change(change->kind == CHANGE_OTHER ? others : lines, change);
	if (idle[SIDE_BEFORE] || idle[SIDE_AFTER])
		add_change(others, &(struct change){ CHANGE_OTHER, "[idle threads]",
						     .values = { idle[SIDE_BEFORE], idle[SIDE_AFTER] } });
	if (comparison->group_by->count) {
		cJSON *groups = json_add(root, "groups", cJSON_CreateArray());

		ARRAY_FOREACH(change, &comparison->groups)
			add_change(groups, change);
	}

	json_print(out, root, JSON_INDENTED);
	buffer_puts(out, "\n");
	return buffer_status(out);
}
