<?php
// alternate.php SECONDS: alternates every few microseconds between libcrypto and interpreted code.
require __DIR__ . '/clock.php';

function compute_digest(string $data): string { return openssl_digest($data, 'sha512'); }

function sum_squares(int $count): int
{
    $total = 0;
    for ($i = 0; $i < $count; $i++) { $total += $i * $i; }
    return $total;
}

$data = str_repeat('x', 2000);
repeat_for($argv[1], function () use ($data): void {
    for ($i = 0; $i < 200; $i++) {
        compute_digest($data);
        sum_squares(200);
    }
});
