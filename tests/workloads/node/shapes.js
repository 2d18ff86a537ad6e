// Usage: node shapes.js WORKLOAD. Each workload is one kind of stack.
'use strict';
const { Worker, isMainThread, workerData } = require('node:worker_threads');
const { run } = require('./measure.js');

function spin(count) {
    let sum = 0;
    for (let i = 0; i < count; i++) sum = (sum * 37 + i) & 0xffffff;
    return sum;
}

// Without inlining, most of the time is in prologues, epilogues and call builtins. The second call
// has more arguments than parameters, so the callee's epilogue moves its return address.
function callThird(value) {
    return value + 1;
}

function callSecond(value) {
    return callThird(value, 1, 2) + 1;
}

function callFirst(value) {
    return callSecond.call(null, value) + 1;
}

function makeCalls() {
    let sum = 0;
    for (let i = 0; i < 1e5; i++) sum = callFirst(sum & 0xffff);
    return sum;
}

function compareKeys(left, right) {
    return left.localeCompare(right);
}

function useBuiltins() {
    const keys = Array.from({ length: 1000 }, (_, i) => `key${(i * 7919) % 1000}`);
    return JSON.parse(JSON.stringify(keys.sort(compareKeys)));
}

const subject = 'a'.repeat(2000);

function matchPattern() {
    return /a+b$/.test(subject);
}

// (func (param i32) (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1))))))
const WASM_MODULE =
    '0061736d01000000' + '01050160017f00' + '03020100' + '070801047370696e0000' +
    '0a10010e000340200041016b22000d000b0b';
let wasmInstance;

function callWasm() {
    wasmInstance ??= new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(WASM_MODULE, 'hex')));
    return wasmInstance.exports.spin(1e6);
}

function handleCallback() {
    return spin(1e5);
}

function callAddon() {
    return require(`${process.cwd()}/addon.node`).spinAndCall(handleCallback);
}

class Queue {
    constructor() {
        this.value = spin(1e5);
    }
    static create() {
        return spin(1e5);
    }
    get size() {
        return spin(1e5);
    }
    größe() {
        return spin(1e5);
    }
}

function Legacy() {}
Legacy.prototype.update = function () {
    return spin(1e5);
};

function useNames() {
    const queue = new Queue();
    const callbacks = Array.of(() => spin(1e5), () => spin(1e5)); // line: callbacks
    return [Queue.create(), queue.size, queue.größe(), new Legacy().update(), callbacks[0](), callbacks[1]()];
}

// Each function is compiled, called through a new closure, and collected. Its caller has the same
// number, so a stale cache entry shows as a mismatch.
let generation = 0;

function replaceCode() {
    const id = generation++;
    const compiled = new Function(`
        function callee${id}(count) {
            let sum = 0;
            for (let i = 0; i < count; i++) sum = (sum * 37 + i) & 0xffffff;
            return sum;
        }
        return function caller${id}() { return callee${id}(2000); };`);
    const callers = Array.from({ length: 1500 }, compiled);
    const sum = callers.reduce((total, caller) => total + caller(), 0);
    if (id % 4 === 3) globalThis.gc();
    return sum;
}

function waitForever() {
    require('node:fs').writeFileSync('ready', '');
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
}

function waitRepeatedly() {
    for (let i = 0; i < 50; i++) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
}

const batches = { makeCalls, useBuiltins, matchPattern, callWasm, callAddon, useNames, replaceCode };
const programs = {
    waitForever,
    waitRepeatedly,
    startWorkers() {
        for (const name of ['makeCalls', 'useNames']) new Worker(__filename, { workerData: name });
    },
};
const name = isMainThread ? process.argv[2] : workerData;
if (name in batches) run(batches[name]);
else programs[name]();
