#include "tests/support/unit.h"
#include "ui/tui/terminal_restore.h"

#include <pty.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

// As when memory runs out, or a library gives up.
TEST(exit_restores_the_terminal)
{
    int master, terminal, status;
    struct termios modes;
    if (openpty(&master, &terminal, nullptr, nullptr, nullptr) < 0)
        skip();
    assert_int_equal(tcgetattr(terminal, &modes), 0);
    fflush(nullptr);
    pid_t child = fork();
    if (!child) {
        terminal_restore_arm(terminal, &modes, terminal, "reset");
        cfmakeraw(&modes);
        exit(tcsetattr(terminal, TCSANOW, &modes));
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_int_equal(tcgetattr(terminal, &modes), 0);
    assert_true(modes.c_lflag & ECHO);
    close(terminal);
    char written[16] = "";
    assert_int_equal(read(master, written, sizeof written - 1), strlen("reset"));
    assert_string_equal(written, "reset");
    close(master);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(exit_restores_the_terminal)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
