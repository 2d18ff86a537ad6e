// The table: sorted by a click on a heading, filtered as you type, and drawn a page at a time.

const FIRST_PAGE_ROWS = 20;

class Table {
    constructor(data, flameTree, showCallees) {
        Object.assign(this, { data, flameTree, order: null, falling: true, limit: FIRST_PAGE_ROWS });
        this.top = this.readRows();
        const symbol = data.columns.findIndex(({ name }) => name === "symbol");
        this.chainColumn = symbol >= 0 ? symbol : data.columns.length - 1;
        this.filter = document.getElementById("filter");
        this.direction = document.getElementById("direction");
        this.direction.value = showCallees ? "callees" : "callers";
        this.filter.oninput = this.direction.onchange = () => this.draw();
        document.getElementById("more").onclick = () => {
            this.limit *= 4;
            this.draw();
        };
        this.draw();
    }

    // In a hierarchy, rows have rows under them.
    readRows() {
        const path = [{ under: [] }];
        this.data.rows.forEach(([level, ...cells], place) => {
            const row = { level, cells, place, under: [], isOpen: false };
            path.length = Math.min(path.length, level + 1);
            path[path.length - 1].under.push(row);
            path.push(row);
        });
        return path[0].under;
    }

    sortBy(column) {
        this.falling = this.order === column ? !this.falling : !this.data.columns[column].isKey;
        this.order = column;
        this.draw();
    }

    compare(a, b) {
        const value = ({ cells }) => {
            const cell = cells[this.order];
            return Array.isArray(cell) ? cell[0] ?? -Infinity : cell.toLowerCase();
        };
        const [x, y] = this.falling ? [value(b), value(a)] : [value(a), value(b)];
        return (x > y) - (x < y);
    }

    // The rows in order. One that the filter keeps also keeps those above and under it.
    visible(rows, needle) {
        const sorted = this.order === null ? rows : [...rows].sort((a, b) => this.compare(a, b));
        return sorted.flatMap((row) => {
            const matches = !needle || row.cells.some((cell) => cell.toLowerCase?.().includes(needle));
            const under = this.visible(row.under, matches ? "" : needle);
            return matches || under.length ? [row, ...under] : [];
        });
    }

    draw() {
        const element = document.getElementById("table");
        element.replaceChildren();
        this.drawHeadings(add(add(element, "thead"), "tr"));
        const body = add(element, "tbody");
        const rows = this.visible(this.top, this.filter.value.toLowerCase());
        for (const row of rows.slice(0, this.limit)) this.drawRow(add(body, "tr"), row);

        const shown = Math.min(rows.length, this.limit);
        const leftOut = this.data.leftOut ? `; -E left out ${formatCount(this.data.leftOut)} more` : "";
        document.getElementById("shown").textContent = `${formatCount(shown)} of ${formatCount(rows.length)} rows${leftOut}`;
        document.getElementById("more").hidden = shown === rows.length;
    }

    classOf(column) {
        return column === this.chainColumn ? "chains" : this.data.columns[column].isKey ? "key" : "number";
    }

    drawHeadings(line) {
        this.data.columns.forEach(({ heading }, column) => {
            const cell = add(line, "th", { class: this.classOf(column) });
            if (column === this.order) cell.setAttribute("aria-sort", this.falling ? "descending" : "ascending");
            add(cell, "button", { class: "link" }, heading);
            cell.onclick = () => this.sortBy(column);
        });
    }

    drawRow(line, row) {
        row.cells.forEach((value, column) => {
            const cell = add(line, "td", { class: this.classOf(column) });
            const [number, text] = Array.isArray(value) ? value : [null, value];
            const { name } = this.data.columns[column];
            if (name === "self" || name === "total") cell.style.setProperty("--share", `${number ?? 0}%`);
            if (name === "change" && Math.abs(number) >= 0.05) cell.classList.add(number > 0 ? "grew" : "shrank");
            if (column === this.chainColumn) this.drawExpander(line, cell, row, text);
            else cell.textContent = text;
        });
    }

    drawExpander(line, cell, row, text) {
        const details = add(cell, "details");
        add(details, "summary", {}, text);
        let chains = null;
        const update = () => {
            row.isOpen = details.open;
            if (row.isOpen && !chains) this.drawChains((chains = add(details, "div", { class: "tree" })), row);
        };
        details.ontoggle = update;
        line.onclick = (event) => {
            if (!event.target.closest("details")) details.open = !details.open;
        };
        details.open = row.isOpen;
        update();
    }

    chainOf(row) {
        const { chains, columns, selfOnly } = this.data;
        const toCallees = this.direction.value === "callees";
        if (chains) {
            const saved = chains[2 * row.place + toCallees];
            return saved && savedChain(saved);
        }
        const keys = Object.fromEntries(columns.map(({ name }, column) => [name, row.cells[column]]));
        return chainInFlame(this.flameTree, keys, toCallees, selfOnly);
    }

    drawChains(parent, row) {
        const chain = this.chainOf(row);
        if (chain) showChain(parent, chain, chain.period);
        if (parent.children.length) return;
        const excuse = chain
            ? `No ${this.direction.value}.`
            : `With these columns, only the first ${this.data.chains.length / 2} rows have call chains. The flame graph has all stacks.`;
        add(parent, "div", { class: "faint" }, excuse);
    }
}

