// A row's call chains, worked out a level at a time as they are opened.
// A link is {name, period, next}, where next() gives the links beyond it, heaviest first.

const OPEN_BRANCH_SHARE = 0.1;
const OPEN_INDENTS = 6;
const BRANCHES_AT_ONCE = 12;

// Merges [node, period] pairs by function. `step` leads from a pair to the pairs beyond it.
function linksOf(tree, pairs, step) {
    const groups = new Map();
    for (const pair of pairs.filter(([, period]) => period > 0)) {
        const { name, object } = lookOf(tree, pair[0]);
        const key = `${name}\n${object}`;
        if (!groups.has(key)) groups.set(key, { name, period: 0, pairs: [] });
        groups.get(key).period += pair[1];
        groups.get(key).pairs.push(pair);
    }
    return [...groups.values()]
        .map((group) => ({ ...group, next: () => linksOf(tree, group.pairs.flatMap(step), step) }))
        .sort((a, b) => b.period - a.period);
}

function isSameFunction(tree, one, other) {
    const [a, b] = [lookOf(tree, one), lookOf(tree, other)];
    return a.name === b.name && a.object === b.object;
}

// Both steps pass over a function's calls to itself.
function stepToCallers(tree) {
    return ([node, period]) => {
        let caller = tree.parent[node];
        while (isSameFunction(tree, caller, node)) caller = tree.parent[caller];
        return tree.depth[caller] > 1 ? [[caller, period]] : [];
    };
}

function stepToCallees(tree) {
    return ([node]) =>
        outermost(tree, (callee) => !isSameFunction(tree, callee, node), node)
            .map((callee) => [callee, tree.period[callee]]);
}

function chainFrom(tree, pairs, step) {
    const period = pairs.reduce((sum, pair) => sum + pair[1], 0);
    return { period, next: () => linksOf(tree, pairs.flatMap(step), step) };
}

// Finds a row in the flame graph's tree. `comm` and `dso` may be undefined, for any.
function chainInFlame(tree, { comm, dso, symbol }, toCallees, selfOnly) {
    const matches = tree.looks.map(({ name, object }) =>
        object !== null && name === symbol && (dso ?? object) === object);
    const isRow = (node) => matches[tree.look[node]];
    const isCommand = (node) => comm === undefined || lookOf(tree, node).name === (comm || "[unknown]");
    const entries = childrenOf(tree, 0).filter(isCommand).flatMap((top) => outermost(tree, isRow, top));
    // Functions of one name with one caller share a frame, which names only one of their objects.
    if (!entries.length && dso) return chainInFlame(tree, { comm, symbol }, toCallees, selfOnly);
    let pairs = entries.map((node) => [node, tree.period[node]]);
    if (selfOnly && !toCallees) {
        const all = pairs.flatMap(([top]) => Array.from({ length: tree.end[top] - top }, (_, i) => top + i));
        pairs = all.filter(isRow).map((node) => [node, tree.self[node]]);
    }
    return chainFrom(tree, pairs, toCallees ? stepToCallees(tree) : stepToCallers(tree));
}

// For a tree that was saved for one row.
function savedChain(saved) {
    const tree = readTree(saved);
    const step = ([node]) => childrenOf(tree, node).map((child) => [child, tree.period[child]]);
    return chainFrom(tree, [[0, tree.period[0]]], step);
}

function addLink(parent, tag, attributes, link, whole) {
    const line = add(parent, tag, attributes);
    if (whole) add(line, "span", { class: "share" }, `${formatPercent(link.period, whole)} `);
    line.append(link.name);
}

// A run with no branch stays at one indent. Percentages are of `whole`, the row.
function showChain(parent, link, whole, indent = 0) {
    let links = link.next();
    for (let last = link; links.length === 1; [last] = links, links = last.next())
        addLink(parent, "div", { class: "run" }, links[0], links[0].period < last.period && whole);
    showBranches(parent, links, whole, indent, BRANCHES_AT_ONCE);
}

function showBranches(parent, links, whole, indent, count) {
    for (const link of links.slice(0, count)) {
        const branch = add(parent, "details", { class: "branch" });
        addLink(branch, "summary", {}, link, whole);
        const fill = () => {
            branch.ontoggle = null;
            showChain(branch, link, whole, indent + 1);
            branch.classList.toggle("end", branch.children.length === 1);
        };
        branch.ontoggle = fill;
        branch.open = link.period >= whole * OPEN_BRANCH_SHARE && indent < OPEN_INDENTS;
        if (branch.open) fill();
    }
    const rest = links.slice(count);
    if (!rest.length) return;
    const share = formatPercent(rest.reduce((sum, link) => sum + link.period, 0), whole);
    const more = add(parent, "button", { class: "link" }, `${formatCount(rest.length)} more, ${share}`);
    more.onclick = () => {
        more.remove();
        showBranches(parent, rest, whole, indent, count * 4);
    };
}

