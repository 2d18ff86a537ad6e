// The notice that ranks the causes of unnamed samples. Other notices each describe one object, in
// the order of its first lookup.
#pragma once

#include "agg/query/aggregate/profile.h"
#include "base/notices.h"

// Posts it, ahead of the others, if a large share of `profile` is unnamed, and otherwise withdraws
// it. While `*is_posted` stays true the notice keeps its figures, so a screen shows it only once.
void unnamed_notice_update(struct notices *notices, const struct profile *profile, bool *is_posted);
