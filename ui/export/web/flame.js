"use strict";
// The flame graph of the SVG and HTML reports. Names come from the profiled programs, so they
// enter the page only as text nodes.

const ROW_HEIGHT = 18;
const NARROWEST_PERCENT = 0.1;
const NARROWEST_NAMED_PERCENT = 1.5;
const NARROW_GROUP_PERCENT = 0.5;

// Appends an element of the same kind as its parent, HTML or SVG.
function add(parent, tag, attributes = {}, text = "") {
    const element = document.createElementNS(parent.namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
    return parent.appendChild(element);
}

function formatPercent(part, whole) {
    const percent = whole ? (100 * part) / whole : 0;
    return (percent > 0 && percent < 0.1 ? percent.toPrecision(1) : percent.toFixed(1)) + "%";
}

function formatCount(number) {
    return Math.round(number).toLocaleString("en");
}

function formatPeriod(period, unit) {
    const scales = {
        ns: [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]],
        bytes: [[2 ** 30, "GiB"], [2 ** 20, "MiB"], [2 ** 10, "KiB"], [1, "B"]],
    };
    const scale = scales[unit]?.find(([size]) => period >= size);
    return scale ? `${+(period / scale[0]).toFixed(2)} ${scale[1]}` : formatCount(period);
}

// A node is a place in parallel arrays. All that is under it follows it, up to end[node].
// The file has its change if there is a baseline, then its depth, look and period.
function readTree({ nodes, looks, unit, hasChange, timeLabel, cpuPerPeriod }) {
    const stride = hasChange ? 4 : 3;
    const count = nodes.length / stride;
    const field = (at) => new Float64Array(count).map((_, node) => nodes[node * stride + at]);
    const tree = {
        count, unit, timeLabel, cpuPerPeriod,
        looks: looks.map(([name, object, color]) => ({ name, object, color })),
        change: hasChange ? field(0) : null,
        depth: field(stride - 3),
        look: field(stride - 2),
        period: field(stride - 1),
        self: field(stride - 1),
        left: new Float64Array(count),
        parent: new Int32Array(count).fill(-1),
        end: new Int32Array(count).fill(count),
    };
    const path = [0];
    for (let node = 1; node < count; node++) {
        while (path.length > tree.depth[node]) tree.end[path.pop()] = node;
        const parent = (tree.parent[node] = path[path.length - 1]);
        tree.left[node] = tree.left[parent] + tree.period[parent] - tree.self[parent];
        tree.self[parent] -= tree.period[node];
        path.push(node);
    }
    return tree;
}

function lookOf(tree, node) {
    return tree.looks[tree.look[node]];
}

function childrenOf(tree, node) {
    const children = [];
    for (let child = node + 1; child < tree.end[node]; child = tree.end[child]) children.push(child);
    return children;
}

// The nodes that pass `test` and have none above them that does, so that a stack counts once.
function outermost(tree, test, top = 0) {
    const found = [];
    for (let node = top + 1; node < tree.end[top]; ) {
        const passes = test(node);
        if (passes) found.push(node);
        node = passes ? tree.end[node] : node + 1;
    }
    return found;
}

class Flame {
    // Draws into the SVG element `graph`, with controls in the HTML element `bar`.
    constructor(tree, graph, bar, onResize = () => {}) {
        Object.assign(this, { tree, graph, onResize, matches: [] });
        bar.replaceChildren();
        bar.removeAttribute("class");
        const controls = add(bar, "div", { class: "bar" });
        this.input = add(controls, "input", { type: "search", placeholder: "Search", "aria-label": "Search" });
        this.reset = add(controls, "button", {}, "Reset zoom");
        this.matched = add(controls, "span", { class: "flame-matched" });
        this.status = add(bar, "div", { class: "flame-status faint" });
        this.input.oninput = () => this.search(this.input.value);
        this.reset.onclick = () => this.zoom([0]);
        graph.onclick = (event) => this.withFrame(event, (nodes) => this.zoom(nodes));
        graph.onmouseover = (event) => this.withFrame(event, (nodes) => this.say(this.describe(nodes)));
        graph.onmouseleave = () => this.say();
        document.onkeydown = (event) => this.press(event);
        this.zoom([0]);
    }

    press(event) {
        if (event.key === "Escape") this.zoom([0]);
        if (event.key === "/" && event.target.localName !== "input") {
            event.preventDefault();
            this.input.focus();
        }
    }

    withFrame(event, action) {
        const frame = event.target.closest(".frame");
        if (frame) action(frame.nodes);
    }

    say(text) {
        const colors = this.tree.change
            ? "Red has grown since the baseline, and blue has shrunk."
            : "Green is the kernel.";
        const help = this.tree.period[0]
            ? `Callers are above their callees. Click a frame to zoom. ${colors}`
            : "No samples.";
        this.status.textContent = text ?? help;
    }

    // A frame stands for `nodes`: one node, or neighbours that are too narrow to draw apart.
    widthOf(nodes) {
        return nodes.reduce((sum, node) => sum + this.tree.period[node], 0);
    }

    describe(nodes) {
        const { tree } = this;
        const period = this.widthOf(nodes);
        const { name, object } = lookOf(tree, nodes[0]);
        const facts = [formatPercent(period, tree.period[0]), formatPeriod(period, tree.unit)];
        if (nodes.length > 1) return `${formatCount(nodes.length)} narrow frames: ${facts.join(", ")}`;
        if (tree.cpuPerPeriod) facts.push(`${tree.timeLabel} ${(period * tree.cpuPerPeriod).toFixed(1)}%`);
        facts.push(`self ${formatPercent(tree.self[nodes[0]], tree.period[0])}`);
        const change = tree.change?.[nodes[0]];
        if (tree.change) facts.push(`change ${change > 0 ? "+" : ""}${change.toFixed(1)}`);
        return `${name}${object ? ` (${object})` : ""}: ${facts.join(", ")}`;
    }

    search(text) {
        const { tree } = this;
        const needle = text.toLowerCase();
        this.matches = tree.looks.map(({ name }) => needle && name.toLowerCase().includes(needle));
        const found = outermost(tree, (node) => this.matches[tree.look[node]]);
        const share = formatPercent(this.widthOf(found), tree.period[0]);
        this.matched.textContent = needle ? `Matched: ${share}` : "";
        this.draw();
    }

    zoom(nodes) {
        this.focus = nodes;
        this.reset.disabled = nodes[0] === 0;
        this.say();
        this.draw();
    }

    draw() {
        const { tree, focus } = this;
        this.graph.replaceChildren();
        this.origin = tree.left[focus[0]];
        this.scale = 100 / this.widthOf(focus);
        this.rows = 0;
        for (let node = tree.parent[focus[0]]; node >= 0; node = tree.parent[node])
            this.drawFrame([node], 0, 100).classList.add("above");
        for (const pending = [focus]; pending.length; )
            for (const node of this.drawSiblings(pending.pop())) pending.push(childrenOf(tree, node));
        this.graph.setAttribute("height", this.rows * ROW_HEIGHT);
        this.onResize(this.rows * ROW_HEIGHT);
    }

    // Returns the nodes that got frames of their own.
    drawSiblings(siblings) {
        const { tree, scale } = this;
        const place = (nodes, width) => this.drawFrame(nodes, (tree.left[nodes[0]] - this.origin) * scale, width);
        const wide = [];
        let group = [], groupWidth = 0;
        const endGroup = () => {
            if (group.length) place(group, groupWidth).classList.add("narrow");
            [group, groupWidth] = [[], 0];
        };
        for (const node of siblings.filter((node) => tree.period[node])) {
            const width = tree.period[node] * scale;
            if (width >= NARROWEST_PERCENT) {
                endGroup();
                place([node], width);
                wide.push(node);
            } else {
                group.push(node);
                if ((groupWidth += width) >= NARROW_GROUP_PERCENT) endGroup();
            }
        }
        endGroup();
        return wide;
    }

    // A narrow frame also stands for all that is under it, which is not drawn.
    isMatch(nodes, width) {
        const { tree } = this;
        const isNarrow = nodes.length > 1 || width < NARROWEST_PERCENT;
        const end = isNarrow ? tree.end[nodes[nodes.length - 1]] : nodes[0] + 1;
        return nodes[0] > 0 && tree.look.subarray(nodes[0], end).some((look) => this.matches[look]);
    }

    drawFrame(nodes, left, width) {
        const depth = this.tree.depth[nodes[0]];
        const { name, color } = lookOf(this.tree, nodes[0]);
        const frame = add(this.graph, "svg", {
            class: this.isMatch(nodes, width) ? "frame match" : "frame",
            x: `${left}%`, y: depth * ROW_HEIGHT, width: `${width}%`, height: ROW_HEIGHT,
        });
        frame.nodes = nodes;
        add(frame, "title", {}, this.describe(nodes));
        add(frame, "rect", { width: "100%", height: ROW_HEIGHT, fill: `#${color.toString(16).padStart(6, "0")}` });
        if (width >= NARROWEST_NAMED_PERCENT) add(frame, "text", { x: 4, y: 13 }, name);
        this.rows = Math.max(this.rows, depth + 1);
        return frame;
    }
}

// The entry point of the SVG report.
function showFlameFile() {
    const root = document.documentElement;
    const graph = document.getElementById("flame");
    const tree = readTree(JSON.parse(document.getElementById("data").textContent));
    root.setAttribute("width", "100%");
    new Flame(tree, graph, document.getElementById("flame-bar"), (height) =>
        root.setAttribute("height", graph.y.baseVal.value + height + ROW_HEIGHT));
}
