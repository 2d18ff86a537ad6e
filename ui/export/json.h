// The parts of a JSON report that other exporters share.
#pragma once

#include "ui/export/context.h"
#include "ui/export/json_writer.h"

// Describes the run as of the latest query, and leaves the array "events" open.
void json_begin_report(struct json_writer *json, const struct export_context *context);
void json_end_report(struct json_writer *json, const struct export_context *context);

void json_write_notices(struct json_writer *json, struct notices *notices); // As "notices".
