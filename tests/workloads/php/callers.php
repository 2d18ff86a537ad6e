<?php
// callers.php SECONDS: spends 75% of its time in Cart::total under checkout, and 25% under preview.
// Writes "ready", and at the end the measured percentage.
namespace App;

final class Cart
{
    public function total(int $count): int
    {
        $total = 0;
        for ($i = 0; $i < $count; $i++) { $total += $i * $i % 7; } // The hot line.
        return $total;
    }
}

function checkout(Cart $cart): int { return $cart->total(random_int(45000, 135000)); }
function preview(Cart $cart): int { return $cart->total(random_int(15000, 45000)); }

require __DIR__ . '/clock.php';
$cart = new Cart();
$checkout_time = $preview_time = 0;
echo "ready\n";
while ($checkout_time + $preview_time < $argv[1]) {
    $start = get_cpu_time();
    checkout($cart);
    $middle = get_cpu_time();
    preview($cart);
    $checkout_time += $middle - $start;
    $preview_time += get_cpu_time() - $middle;
}
printf("%.2f\n", 100 * $checkout_time / ($checkout_time + $preview_time));
