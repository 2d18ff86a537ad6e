// The HTML report: the run's details, a tab for each event, and that event's timeline, table and
// flame graph.

function formatClock(seconds) {
    return new Date(seconds * 1000).toISOString().slice(0, 19).replace("T", " ");
}

function showFacts(run, event) {
    const share = (period) => period && formatPercent(period, event.period);
    const rate = event.frequency
        ? ` at ${event.frequency} Hz`
        : event.fixedPeriod ? ` every ${formatCount(event.fixedPeriod)}` : "";
    const facts = {
        Host: run.host,
        Kernel: run.kernel,
        CPU: [run.cpuCount, run.cpu].filter(Boolean).join(" × "),
        Target: run.target,
        Start: run.start && `${formatClock(run.start)} UTC`,
        [run.isWindow ? "Window of the run" : "Duration"]: run.seconds >= 0.001 && formatPeriod(run.seconds * 1e9, "ns"),
        Event: event.name + rate,
        Fading: run.halfLife && `half-life ${formatPeriod(run.halfLife * 1e9, "ns")}: the table and the flame graph show the end`,
        [run.halfLife ? "Samples, faded" : "Samples"]: formatCount(event.samples),
        Baseline: event.baseline,
        "Rows with": run.filter,
        "Rows from": run.limit && `${run.limit}%`,
        Stacks: run.callGraph,
        "Lost records": formatCount(run.lost),
        Throttled: run.throttled && formatPeriod(run.throttled * 1e9, "ns"),
        Truncated: share(event.truncated),
        Pruned: share(event.pruned),
        Unnamed: share(event.unnamed),
    };
    const list = document.getElementById("facts");
    list.replaceChildren();
    for (const [name, value] of Object.entries(facts).filter(([, value]) => value)) {
        const fact = add(list, "div");
        add(fact, "dt", {}, name);
        add(fact, "dd", {}, value);
    }
}

function showTimeline(run, steps, tree) {
    const timeAt = (step) => {
        const elapsed = (run.seconds * step) / steps.length;
        return run.start ? formatClock(run.start + elapsed).slice(11) : `${elapsed.toFixed(1)} s`;
    };
    const amount = (value) =>
        tree.cpuPerPeriod ? `${tree.timeLabel} ${value.toFixed(1)}%` : `${formatPeriod(value, tree.unit)} a second`;
    document.getElementById("timeline-section").hidden = !steps.length;
    if (!steps.length) return;
    const peak = Math.max(0, ...steps);
    const bars = document.getElementById("timeline");
    bars.replaceChildren();
    steps.forEach((value, step) => {
        const column = add(bars, "div", { title: `${timeAt(step)}: ${value === null ? "unknown" : amount(value)}` });
        add(column, "div").style.height = `${peak ? (100 * value) / peak : 0}%`;
    });
    const axis = document.getElementById("timeline-axis");
    axis.replaceChildren();
    for (const text of [timeAt(0), `peak: ${amount(peak)}`, timeAt(steps.length)]) add(axis, "span", {}, text);
}

function showEvent(run, { about, table, flame }) {
    const tree = readTree(flame);
    showFacts(run, about);
    showTimeline(run, about.timeline, tree);
    new Table(table, tree, run.showCallees);
    new Flame(tree, document.getElementById("flame"), document.getElementById("flame-bar"));
}

function showReport() {
    const run = JSON.parse(document.getElementById("run").textContent);
    document.getElementById("title").textContent = document.title;
    for (const notice of run.notices) add(document.getElementById("notices"), "li", {}, notice);

    const tabs = document.getElementById("events");
    for (const source of document.querySelectorAll("script.event")) {
        const event = JSON.parse(source.textContent);
        const tab = add(tabs, "button", { "aria-pressed": false }, event.about.name);
        tab.onclick = () => {
            for (const other of tabs.children) other.setAttribute("aria-pressed", other === tab);
            showEvent(run, event);
        };
        if (source.classList.contains("first")) tab.click();
    }
    tabs.hidden = tabs.children.length < 2;
}

showReport();
