<?php
// A page for php-fpm: renders a list with classes, closures, regular expressions and JSON.
namespace Site;

final class Product
{
    public $name;
    public $price;

    public function __construct(int $id)
    {
        $this->name = 'Product ' . md5((string)$id);
        $this->price = $id * 37 % 101;
    }
}

final class Template
{
    public function render(string $text, array $values): string
    {
        return preg_replace_callback('/\{(\w+)\}/', function (array $match) use ($values): string {
            return htmlspecialchars((string)$values[$match[1]]);
        }, $text);
    }
}

function handle_request(): string
{
    $products = array_map(function (int $id): Product { return new Product($id); }, range(1, 2000));
    usort($products, function (Product $left, Product $right): int { return $left->price <=> $right->price; });
    $template = new Template();
    $page = '';
    foreach (json_decode(json_encode($products), true) as $values) {
        $page .= $template->render('<li>{name}: {price}</li>', $values);
    }
    return $page;
}

echo strlen(handle_request());
