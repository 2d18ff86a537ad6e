// Spends 100 ms in `spin`, 100 ms in a stack deeper than V8 records, and 100 ms idle.
function spin(milliseconds) {
    let sum = 0;
    for (const end = Date.now() + milliseconds; Date.now() < end;)
        for (let i = 0; i < 100000; i++) sum += Math.sqrt(i);
    return sum;
}

function recurse(depth) {
    return depth ? recurse(depth - 1) + 1 : spin(100);
}

spin(100);
setTimeout(() => recurse(400), 100);
