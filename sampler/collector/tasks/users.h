// Names of users, from /etc/passwd alone, because a static program cannot use NSS.
#pragma once

#include <sys/types.h>

// `name` is a user name or a decimal uid.
bool users_find_uid(const char *name, uid_t *uid);

[[nodiscard]] char *users_read_name(uid_t uid); // To free. It is `uid` as text if there is none.
