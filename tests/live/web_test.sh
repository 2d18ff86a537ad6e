#!/usr/bin/env bash
# The SVG and HTML reports, in a real browser.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

write_stacks() {
    printf '%s\n' 'app;main;big;leaf 6000' 'app;main;small;leaf 2000' \
        'app;main;tiny_one 1' 'app;main;tiny_two 1' \
        $'app;main;</script><img src=x>]]>&"\e[2J\xff 1998' >stacks
}

# print_dom FILE: prints the page once its scripts have run.
print_dom() {
    local sandbox=()
    [[ $(id -u) -ne 0 ]] || sandbox=(--no-sandbox)
    HOME=$PWD chromium --headless --disable-gpu --disable-quic --no-first-run --disable-sync \
        --disable-background-networking --disable-component-update "${sandbox[@]}" \
        --user-data-dir="$(mktemp -d -p "$PWD")" --dump-dom "file://$PWD/$1" 2>browser.log
}

# run_web_checks FILE: runs web_checks.js at the end of the page, with the outcome in ./results.
run_web_checks() {
    {
        head -n -1 "$1"
        printf '<script>//<![CDATA[\n%s\n//]]></script>\n' "$(<"$ROOT/tests/live/web_checks.js")"
        tail -n 1 "$1"
    } >"checked-$1"
    print_dom "checked-$1" | sed 's/&#10;/\n/g' | sed -n '/data-seen="$/,/^"/p' >results
    assert_no_match results '^error'
}

assert_flame_works() {
    assert_match results '^widths: 60,20,0$'
    assert_match results '^tooltip: big.*60\.0%, 6,000, self 0\.0%$'
    assert_match results '^markup as text: true$'
    assert_match results '^search: Matched: 80\.0%,2$'
    assert_match results '^zoomed: 0,100$'
    assert_match results '^narrow: 50$'
}

assert_table_works() {
    assert_match results '^first row: leaf$'
    assert_match results '^last by name: tiny_two$'
    assert_match results '^filtered: leaf$'
    assert_match results '^callers: 75\.0% big,main,25\.0% small,main$'
}

test_svg_zooms_and_searches() {
    require_programs chromium
    write_stacks
    "$STACKTOP" --input stacks -o flame.svg
    run_web_checks flame.svg
    assert_flame_works
}

test_html_sorts_filters_and_expands() {
    require_programs chromium
    write_stacks
    "$STACKTOP" --input stacks -o report.html
    assert_no_match report.html 'https?:|<link|<script[^>]* src'
    run_web_checks report.html
    assert_flame_works
    assert_table_works
}

test_html_has_call_chains_with_other_sort_keys() {
    require_programs chromium
    write_stacks
    "$STACKTOP" --input stacks -s pid,symbol -o report.html
    run_web_checks report.html
    assert_table_works
}

test_html_has_the_details_timeline_and_events_of_a_run() {
    require_programs chromium
    "$STACKTOP" --input "$ROOT/tests/fixtures/format-v1/inlined.pb.gz" -o report.html
    print_dom report.html >page
    assert_match page '<dt>Host</dt><dd>example</dd>.*<dd>cpu-clock at 499 Hz</dd>'
    assert_match page '<div id="timeline"><div title="[0-9:]+: CPU [0-9.]+%">'

    write_stacks
    "$STACKTOP" --input stacks "$ROOT/tests/fixtures/format-v1/inlined.pb.gz" -H -o merged.html
    print_dom merged.html >page
    assert_match page 'aria-pressed="true">folded</button><button aria-pressed="false">cpu-clock<'
}

test_svg_is_complete_without_scripts() {
    require_programs python3
    write_stacks
    "$STACKTOP" --input stacks -o flame.svg
    python3 -c 'import sys, xml.etree.ElementTree as tree
for title in tree.parse(sys.argv[1]).iterfind(".//{*}title"): print(title.text)' flame.svg >titles
    assert_match titles '^big \(60\.00%\)$'
    assert_match titles '^</script><img src=x>]]>&"\\x1b\[2J\\xff \(19\.98%\)$'
}

test_svg_colors_by_change() {
    printf 'app;main;grown 10\napp;main;shrunk 30\n' >before
    printf 'app;main;grown 30\napp;main;shrunk 10\n' >after
    "$STACKTOP" --input after --baseline before -o flame.svg
    assert_match flame.svg '<title>grown .*fill="#ff5f5f"'
    assert_match flame.svg '<title>shrunk .*fill="#5f87ff"'
}

run_tests "$@"
