#!/usr/bin/env bash
# Ruby frames in WEBrick under load.
source "$(dirname "$0")/runtime_lib.sh"

test_webrick_has_complete_and_named_stacks() {
    [[ $RUNTIME != system ]] || skip "only under make runtime-test"
    require_programs ruby
    require_x86_64
    require_root
    require_sampling
    # Debian's WEBrick is pure Ruby, and so serves every version.
    local webrick=(/usr/share/rubygems-integration/all/gems/webrick-*/lib)
    [[ -d ${webrick[0]} ]] || skip "no ruby-webrick"
    RUBY_YJIT_ENABLE=1 spawn_process ruby -I "${webrick[0]}" "$ROOT/tests/workloads/ruby/server.rb"
    local server=$PID
    wait_until test -s port
    spawn_process ruby -rnet/http -e 'Array.new(2) do
        Thread.new do
            Net::HTTP.start("127.0.0.1", Integer(ARGV[0]), nil) do |http|
                1.step { |count| http.get("/").value; File.write("ready", "") if count == 50 }
            end
        end
    end.each(&:join)' "$(<port)"
    wait_until test -e ready
    "$STACKTOP" -F 999 -p "$server" --duration 4 -o out.folded
    assert_between "$(get_folded_percent out.folded '\[truncated\]|;\[ruby\]')" 0 1 \
        "the percentage of stacks that are truncated or have an unnamed frame"
    assert_between "$(get_folded_percent out.folded ';WEBrick::HTTPServer#run \(httpserver\.rb\)')" 95 100
    assert_match out.folded ';Storefront\.render_page \(server\.rb\);ERB#result .*;Storefront::Product#slug \(server\.rb\);String#gsub'
}

run_runtime_tests ruby "$@"
