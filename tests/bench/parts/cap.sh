# shellcheck shell=bash
# The peak of memory without the ring buffers, at 4,000 Hz, under loads that fill each share of --max-memory.

measure_workload() {
    open_screen "$STACKTOP" -a -F 4000
    sleep "$(scale_size 30)"
    report_maximum "$1" "$(get_status_megabytes VmHWM)" MB 128
    close_screen
}

# Each copy ends in other bytes, and has another path.
run_new_binaries() {
    trap exit TERM
    for ((copy = 0; ; copy++)); do
        { cat paths && echo $copy; } >"paths$copy"
        chmod +x "paths$copy"
        timeout 0.005 "./paths$copy" 3000 || rm "paths$copy"
    done
}

spawn_process run_new_binaries
measure_workload "thousands of distinct binaries"

if [[ $(uname -m) == x86_64 ]]; then
    awk -v count="$(scale_size 400000)" -f "$BENCH/workloads/many_functions.awk" | gcc -x assembler - -o many
    spawn_process ./many
    measure_workload "and a program with $(scale_size 400000) functions"
fi

for compiler in g++ clang++; do
    ! has_program $compiler || spawn_process compile_repeatedly $compiler
done
spawn_process ./paths endless
spawn_crowd forks 0
measure_workload "and compilers, endless call paths and a fork storm"
