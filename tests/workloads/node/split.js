// Two callers of Cart.total, with 75% and 25% of its work. All three are small enough to be inlined.
'use strict';

class Cart {
    total(count) {
        let sum = 0;
        for (let i = 0; i < count; i++) sum = (sum * 37 + i) & 0xffffff; // line: total
        return sum;
    }
}

const cart = new Cart();

function callMajor() {
    return cart.total(3000); // line: callMajor
}

function callMinor() {
    return cart.total(1000);
}

function callBoth() {
    return callMajor() ^ callMinor();
}

require('./measure.js').run(function runBatch() {
    let sum = 0;
    for (let i = 0; i < 50; i++) sum ^= callBoth();
    return sum;
});
