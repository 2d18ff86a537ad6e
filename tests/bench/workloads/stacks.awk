# Prints `count` distinct folded stacks: seven frames that many share, then five of their own.
# They are spread over `commands` commands, four by default, and a function has a row under each.
BEGIN {
    srand(1)
    functions = int(count / 2) + 1
    for (stack = 0; stack < count; stack++) {
        line = "server" stack % (commands ? commands : 4) ";main;serve;dispatch;route;handle;layer_" stack % 8 ";step_" stack % 64
        line = line ";function_" int(stack / 2)
        for (frame = 0; frame < 4; frame++)
            line = line ";function_" int(rand() * functions)
        print line, 1 + int(1000 * rand() ^ 8)
    }
}
