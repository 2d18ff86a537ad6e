# Prints x86-64 assembly for a program of `count` functions with long names. It spins in 2,000 of them.
BEGIN {
    padding = "_with_a_name_as_long_as_those_that_templates_have_in_a_large_server_or_browser_or_database"
    for (i = 0; i < count; i++) {
        name = "hot_spot_" i padding
        printf ".type %s, @function\n%s:\n.cfi_startproc\n", name, name
        printf "mov $9999, %%ecx\n1: dec %%ecx\njnz 1b\nret\n.cfi_endproc\n.size %s, .-%s\n", name, name
    }
    print ".globl main\n.type main, @function\nmain:\n.cfi_startproc"
    for (i = 0; i < count; i += 1 + int(count / 2000))
        print "call hot_spot_" i padding
    print "jmp main\n.cfi_endproc\n.size main, .-main\n.section .note.GNU-stack, \"\", @progbits"
}
