<?php
// constructs.php SECONDS: spends that time in each of several kinds of frame.
namespace App;

require __DIR__ . '/clock.php';

function spin(): int
{
    $total = 0;
    for ($i = 0; $i < 20000; $i++) { $total += $i % 3; }
    return $total;
}

function generate_values(): \Generator
{
    for ($i = 0; $i < 5; $i++) { yield spin(); }
}

function delegate_values(): \Generator { yield from generate_values(); }
function use_generator(): void { foreach (generate_values() as $value) {} }
function use_delegation(): void { foreach (delegate_values() as $value) {} }
function use_include(): void { include __DIR__ . '/included.php'; }
function use_eval(): void { eval('\App\spin();'); }
function use_anonymous_class(): void { (new class { function run(): void { spin(); } })->run(); }
function use_fiber(): void { (new \Fiber('App\spin'))->start(); }
function use_regex(): void { preg_match_all('/(\w+)\s+\1\d/', str_repeat('lorem ipsum ', 2000)); }
function größe(): void { spin(); }

final class Sorter
{
    public static function sort(): void
    {
        $values = [2, 1, 3];
        usort($values, function (int $left, int $right): int { return spin() ? $left - $right : 0; });
    }
}

final class Node
{
    public $next;
    public function __destruct() { for ($i = 0; $i < 5; $i++) {} }
}

function use_collector(): void
{
    for ($i = 0; $i < 2000; $i++) {
        $node = new Node();
        $node->next = $node;
    }
    gc_collect_cycles();
}

function recurse(int $depth): int { return $depth ? recurse($depth - 1) + 1 : spin(); }
function use_deep_stack(): void { recurse(500); }
function use_deeper_stack(): void { recurse(2000); }

foreach (['use_generator', 'use_delegation', 'use_include', 'use_eval', 'use_anonymous_class',
          'use_regex', 'größe', 'Sorter::sort', 'use_collector', 'use_deep_stack',
          'use_deeper_stack', ...(PHP_VERSION_ID >= 80100 ? ['use_fiber'] : [])] as $name) {
    repeat_for($argv[1], "App\\$name");
}
