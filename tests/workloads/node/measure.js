'use strict';
const fs = require('node:fs');

// Calls `runBatch` for a warm-up, creates the file "ready", and calls it from `measure` for
// $MILLISECONDS of CPU time.
function run(runBatch) {
    const milliseconds = Number(process.env.MILLISECONDS ?? 500);
    const getDeadline = (duration) => process.cpuUsage().user + 1000 * duration;
    function warmUp(deadline) {
        while (process.cpuUsage().user < deadline) globalThis.result = runBatch();
    }
    function measure(deadline) {
        while (process.cpuUsage().user < deadline) globalThis.result = runBatch();
    }
    warmUp(getDeadline(100));
    fs.writeFileSync('ready', '');
    measure(getDeadline(milliseconds));
}

module.exports = { run };
