<?php
function get_cpu_time(): float
{
    $usage = getrusage();
    return $usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec']
        + ($usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec']) / 1e6;
}

function repeat_for(float $seconds, callable $function): void
{
    for ($end = get_cpu_time() + $seconds; get_cpu_time() < $end;) {
        $function();
    }
}
