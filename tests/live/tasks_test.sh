#!/usr/bin/env bash
# Tasks that come and go, and their labels.
source "$(dirname "$0")/lib.sh"

build_brief() {
    require_sampling
    require_programs jq
    build_workload brief
}

# get_row_percent JSON_FILE CONDITION: the percentage in the rows that meet it.
get_row_percent() {
    jq "[.events[0].rows[] | select($2).self] | add // 0" "$1"
}

test_a_thousand_short_programs_are_named() {
    build_brief
    "$STACKTOP" -e cpu-clock -F 999 -K -o out.json -- sh -c 'seq 1000 | xargs -P 2 -I{} ./brief 2000' >milliseconds
    assert_near "$(get_symbol_milliseconds out.json brief_work)" "$(jq -s add milliseconds)" 10%
    assert_json out.json 'all(.events[0].rows[] | select(.symbol == "brief_work"); .comm == "brief")'
    assert_between "$(get_row_percent out.json '.dso == "[unknown]" or .dso == null')" 0 1 "the unmapped percentage"
}

test_a_change_of_user_is_followed() {
    require_root
    require_programs setpriv
    build_brief
    "$STACKTOP" -F 2000 -s user,comm -o out.json -- \
        sh -c './brief 300000; setpriv --reuid 54321 ./brief 300000'
    assert_between "$(get_row_percent out.json '.comm == "brief" and .user == "root"')" 45 55
    assert_between "$(get_row_percent out.json '.comm == "brief" and .user == "54321"')" 45 55
}

test_a_container_is_named_from_its_cgroup() {
    require_root
    require_programs findmnt
    build_brief
    local root id status=0
    root=$(findmnt -n -o TARGET -t cgroup2 | head -n 1)
    id=$(sha256sum <<<"$TEST_DIRECTORY" | cut -c 1-64)
    { [[ $root ]] && mkdir "$root/docker-$id.scope"; } || skip "cannot create a cgroup"
    "$STACKTOP" -s cgroup,container -o out.json -- \
        sh -c "echo \$\$ >$root/docker-$id.scope/cgroup.procs && exec ./brief 500000" || status=$?
    rmdir "$root/docker-$id.scope"
    assert_equal "$status" 0
    assert_between "$(get_row_percent out.json \
        ".cgroup == \"/docker-$id.scope\" and .container == \"docker:${id:0:12}\"")" 90 100
}

test_a_cgroup_is_followed_through_a_restart() {
    require_root
    build_brief
    create_cgroup
    cp brief unrelated
    spawn_process ./unrelated 60000000
    spawn_process "$STACKTOP" -G "${CGROUP##*/}" --stdio -d 0.2 >out 2>&1
    wait_until test -s out
    rmdir "$CGROUP"
    wait_until grep -q "was removed" out
    mkdir "$CGROUP"
    spawn_process sh -c "echo \$\$ >$CGROUP/cgroup.procs && exec ./brief 60000000"
    wait_until grep -q brief_work out
    assert_no_match out unrelated
}

reports_loss_and_symbol() {
    tail -n 2 out.json | head -n 1 | jq -e '.lost > 0 and
        any(.events[0].rows[]; .comm == "brief" and .symbol == "brief_work" and .self > 50)' &>/dev/null
}

test_maps_are_repaired_after_a_loss() {
    require_programs taskset
    build_brief
    local cpu target
    cpu=$(get_first_allowed_cpu)
    # The short programs fill the ring, so that the records of the last exec are lost.
    cat >target.sh <<'END'
until [ -e go ]; do sleep 0.1; done
for _ in $(seq 1000); do ./brief; done
exec ./brief 60000000
END
    spawn_process taskset -c "$cpu" sh target.sh
    target=$PID
    spawn_process "$STACKTOP" -p "$target" --call-graph none -d 0.2 --stdio --format json >out.json
    wait_until grep -q duration out.json
    kill -STOP "$PID"
    touch go
    wait_until has_comm "$target" brief
    kill -CONT "$PID"
    wait_until reports_loss_and_symbol
}

run_tests "$@"
