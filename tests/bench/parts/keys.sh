# shellcheck shell=bash
# The time from a key to the redrawn screen, in each view. The largest profiles have 50,000 functions
# and 500,000 stack nodes: 50,000 rows under one command, and 186,000 under four.

# Each is a name and keys, every one of which changes the screen.
steps=(
    'move: Down NPage End Home'
    'chains: Enter e v v c'
    'expand everything: E NPage NPage Home C'
    'menu: m Left'
    'zoom by object: d F F Left'
    'zoom through a function: x Left'
    'zoom into the kernel: k Left'
    'hierarchy: T E C T'
    'regroup: s Down Enter s Down Down Down Enter s Down Enter'
    'filter: / 7 7 BSpace BSpace Enter'
    'limit: L 1 Enter L BSpace 0 Enter'
    'inlined frames: I I'
    'annotate: a Left'
    'flame graph: g Down Down Enter End m Left g'
    'inverted flame graph: g v Down Down Enter v g'
    'flame graph search: g / 4 7 Enter n n g'
    'baseline: b T T d Left g v g b'
    'order: o Down Enter o End Enter'
    'details: i Left'
    'help: ? Left'
)

# time_steps BINARY FILE: prints "MILLISECONDS LABEL" for opening FILE and for each step.
time_steps() {
    local step key keys slowest
    open_key_timer function_ "$1" --input "$2"
    echo "$LATENCY_MS open"
    for step in "${steps[@]}"; do
        read -ra keys <<<"${step#*:}"
        for key in "${keys[@]}"; do
            time_key "$key"
            echo "$LATENCY_MS $key"
        done >latencies
        read -r slowest key < <(sort -gr latencies)
        echo "$slowest ${step%%:*}, slowest: $key"
    done
    time_key P Writing
    echo "$LATENCY_MS save as text, until the first message"
    close_key_timer
}

report_step() {
    if [[ $1 == open ]]; then
        print_result "open $count stacks of $commands commands" "$2" ms
    else
        report_maximum "  $1" "$2" ms 50
    fi
}

for input in 1000:4 10000:4 100000:1 100000:4; do
    count=$(scale_size "${input%:*}") commands=${input#*:}
    ((count >= 1000)) || count=1000 # With fewer, some keys do not change the screen.
    clear_values
    run_alternately time_steps "$(generate_stacks "$count" "$commands")"
    report_values report_step
done
