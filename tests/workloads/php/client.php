<?php
// client.php SOCKET_PATH SCRIPT: requests SCRIPT over FastCGI until it is killed. Writes each reply's size.
function make_record(int $type, string $content): string
{
    return pack('CCnnxx', 1, $type, 1, strlen($content)) . $content;
}

$parameters = '';
foreach (['SCRIPT_FILENAME' => $argv[2], 'REQUEST_METHOD' => 'GET'] as $name => $value) {
    $parameters .= pack('NN', strlen($name) | 1 << 31, strlen($value) | 1 << 31) . $name . $value;
}
$request = make_record(1, pack('nx6', 1)) . make_record(4, $parameters) . make_record(4, '') . make_record(5, '');
while ($socket = stream_socket_client("unix://$argv[1]")) {
    fwrite($socket, $request);
    echo strlen(stream_get_contents($socket)), "\n";
}
