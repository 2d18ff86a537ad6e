#include "sampler/collector/tasks/users.h"

#include "base/alloc.h"

#include <ctype.h>
#include <pwd.h>

struct users_account {
    struct passwd entry;
    char storage[4096];
};

// By `name`, or by `uid` if that is nullptr.
static bool find_account(const char *name, uid_t uid, struct users_account *account)
{
    AUTO_FCLOSE FILE *file = fopen("/etc/passwd", "re");
    struct passwd *entry;
    while (file && fgetpwent_r(file, &account->entry, account->storage, sizeof account->storage,
                               &entry) == 0) {
        if (name ? strcmp(entry->pw_name, name) == 0 : entry->pw_uid == uid)
            return true;
    }
    return false;
}

bool users_find_uid(const char *name, uid_t *uid)
{
    struct users_account account;
    if (find_account(name, 0, &account)) {
        *uid = account.entry.pw_uid;
        return true;
    }
    char *end;
    unsigned long number = strtoul(name, &end, 10);
    *uid = (uid_t)number;
    return isdigit((unsigned char)*name) && !*end && number < (uid_t)-1;
}

char *users_read_name(uid_t uid)
{
    struct users_account account;
    return find_account(nullptr, uid, &account) ? alloc_string(account.entry.pw_name)
                                                : alloc_printf("%u", uid);
}
