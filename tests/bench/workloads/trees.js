// Builds and evaluates expression trees forever: recursion, classes, closures and allocation.
class Sum {
    constructor(terms) {
        this.terms = terms;
    }

    evaluate(scope) {
        return this.terms.reduce((sum, term) => sum + term.evaluate(scope), 0);
    }
}

class Variable {
    constructor(name) {
        this.name = name;
    }

    evaluate(scope) {
        return scope.get(this.name) ?? 0;
    }
}

function buildTree(depth) {
    return depth ? new Sum([buildTree(depth - 1), buildTree(depth >> 1)]) : new Variable(`v${depth}`);
}

for (const scope = new Map([["v0", 1]]); ; ) scope.set("result", buildTree(16).evaluate(scope));
