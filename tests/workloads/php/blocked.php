<?php
// blocked.php FILE: for each line of FILE, writes a line and waits in the other of two functions.
function wait_for_first($input): bool { echo "waiting\n"; return fgets($input) !== false; }
function wait_for_second($input): bool { echo "waiting\n"; return fgets($input) !== false; }

$input = fopen($argv[1], 'r');
while (wait_for_first($input) && wait_for_second($input)) {}
