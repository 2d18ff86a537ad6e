# shellcheck shell=bash
# Each import and export, on a small input, on 100,000 distinct stacks and on ten times as many.
# The fastest round counts. An import is timed up to a table of one row. An export is the time
# beyond that.

declare -A medium_times

time_command() {
    run_timed "$@"
    echo "$WALL_MS"
}

# measure_fastest OPTION...: sets VALUE and BASELINE_VALUE.
measure_fastest() {
    clear_values
    for _ in $(list_rounds); do
        run_alternately time_command "$@"
    done
    VALUE=$(sort -g values | sed -n 1p)
    BASELINE_VALUE=$(sort -g baseline_values | sed -n 1p)
}

# subtract_import TOTAL_MS IMPORT_MS: at least 1, since the difference is noisy.
subtract_import() {
    calculate "$1 > $2 + 1 ? $1 - $2 : 1"
}

# report_time SIZE LABEL MILLISECONDS
report_time() {
    local growth
    case $1 in
    small) print_result "  $2" "$3" ms ;;
    medium)
        medium_times[$2]=$3
        report_maximum "  $2" "$3" ms 1000
        ;;
    large)
        printf -v growth '%.1f' "$(calculate "$3 / ${medium_times[$2]}")"
        print_result "  $2" "$3" ms "$growth times as long, target about 10" "$growth <= 15"
        ;;
    esac
}

for input in small:1000 medium:100000 large:1000000; do
    size=${input%:*} count=$(scale_size "${input#*:}")
    file=$(generate_stacks "$count")
    echo "$count stacks"
    measure_fastest --input "$file" -E 1 -s comm
    import_time=$VALUE baseline_import_time=$BASELINE_VALUE
    report_time "$size" "import folded" "$VALUE"
    for format in text json folded svg html pprof; do
        measure_fastest --input "$file" --format $format -o export
        BASELINE_VALUE=${BASELINE:+$(subtract_import "$BASELINE_VALUE" "$baseline_import_time")}
        report_time "$size" "export $format" "$(subtract_import "$VALUE" "$import_time")"
    done
    measure_fastest --input export -E 1 -s comm
    report_time "$size" "import pprof" "$VALUE"
done
