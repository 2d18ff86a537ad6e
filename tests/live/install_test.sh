#!/usr/bin/env bash
# shellcheck source=cli_lib.sh
source "$(dirname "$0")/cli_lib.sh"

# run_make DIRECTORY ARGUMENT...: independent of the make that runs the tests.
run_make() {
    [[ -z ${VARIANT:-} ]] || skip "requires the default variant"
    env -u MAKEFLAGS -u MFLAGS -u MAKELEVEL make -C "$@" >make.log 2>&1 || fail "$(cat make.log)"
}

assert_can_profile() {
    require_sampling
    build_workload steady
    assert_status 0 "$1" --format folded -- ./steady 300
    assert_match out 'main;outer_work;inner_work [0-9]+$'
}

test_install_and_uninstall() {
    run_make "$ROOT" install "DESTDIR=$PWD/the root" PREFIX=/opt/tools
    assert_can_profile 'the root/opt/tools/bin/stacktop'
    assert_match 'the root/opt/tools/share/man/man1/stacktop.1' 'half\\-life'
    run_make "$ROOT" uninstall "DESTDIR=$PWD/the root" PREFIX=/opt/tools
    assert_equal "$(find 'the root' -type f)" ''
}

test_the_package() {
    require_programs dpkg-deb dpkg-shlibdeps
    run_make "$ROOT" deb
    local package
    package=$(sed -n 's/^  packed //p' make.log)
    dpkg-deb --field "$package" Depends >depends
    assert_match depends 'libdw1'
    dpkg-deb --extract "$package" root
    gzip -t root/usr/share/man/man1/stacktop.1.gz
    assert_can_profile root/usr/bin/stacktop
}

test_a_fresh_clone() {
    require_programs git
    [[ -e $ROOT/.git ]] || skip "requires a git checkout"
    printf '[safe]\ndirectory = *\n' >gitconfig
    GIT_CONFIG_GLOBAL=$PWD/gitconfig git clone -q "file://$ROOT" clone
    run_make clone install "PREFIX=$PWD/prefix" CFLAGS=-O0 "CC=$("$ROOT/mk/compiler.sh" find)"
    rm -rf clone
    assert_can_profile prefix/bin/stacktop
}

test_the_reference_has_the_tables_of_the_code() {
    run_make "$ROOT" build/manual/reference.md
    diff "$ROOT/docs/reference.md" "$ROOT/build/manual/reference.md" || fail "run: make docs"
}

test_the_man_page_renders() {
    require_programs groff
    run_make "$ROOT" build/manual/stacktop.1
    assert_status 0 groff -man -ww -Tascii -P-cbou "$ROOT/build/manual/stacktop.1"
    assert_equal "$(cat err)" ''
    assert_match out '-F, --freq HZ'
    assert_match out 'Annotate the function'
    assert_no_match out '`|<!--'
}

test_bash_completion() {
    run_make "$ROOT" build/manual/completion.bash
    # shellcheck source=/dev/null
    source "$ROOT/build/manual/completion.bash"
    get_completions() {
        COMP_WORDS=(stacktop "$@") COMP_CWORD=$#
        _stacktop || true
        echo "${COMPREPLY[*]}"
    }
    touch profile.pb.gz
    assert_equal "$(get_completions --dur)" --duration
    assert_equal "$(get_completions --format f)" folded
    assert_equal "$(get_completions --format = s)" svg
    assert_equal "$(get_completions -s comm,src)" 'comm,srcline comm,srcfile'
    assert_equal "$(get_completions --input pro)" profile.pb.gz
    assert_equal "$(get_completions -F '')" ''
    [[ $(get_completions -- slee) == *sleep* ]]
}

test_zsh_completion() {
    require_programs zsh
    run_make "$ROOT" build/manual/completion.zsh
    cp "$ROOT/build/manual/completion.zsh" _stacktop
    echo "fpath+=($PWD); autoload compinit; compinit -u -D; PS1='ready '" >.zshrc
    start_terminal 100 30 'ZDOTDIR=. zsh -d'
    wait_for_screen ready
    send_keys 'stacktop --forma' Tab fo Tab '-s comm,dca' Tab
    wait_for_screen 'stacktop --format=folded -s comm,dcacheline'
}

run_tests "$@"
