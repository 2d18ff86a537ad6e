#include "mk/manual/manual.h"

#include <stdio.h>
#include <string.h>

int main(int count, char **arguments)
{
    const char *job = count == 2 ? arguments[1] : "";
    bool ok = true;
    if (strcmp(job, "tables") == 0) {
        ok = tables_fill();
    } else if (strcmp(job, "bash") == 0) {
        completion_write_bash();
    } else if (strcmp(job, "zsh") == 0) {
        completion_write_zsh();
    } else {
        fputs("usage: generate tables|bash|zsh\n", stderr);
        return 2;
    }
    return !ok || fflush(stdout) != 0 || ferror(stdout);
}
