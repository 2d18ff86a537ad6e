// Added to a copy of a report by web_test.sh. It uses the page as a reader would, and leaves what
// it saw in an attribute, one "name: value" after another.
const seen = [];
const see = (name, value) => seen.push(`${name}: ${value}`);
const all = (selector) => [...document.querySelectorAll(selector)];
const named = (selector, text) => all(selector).find((element) => element.textContent.startsWith(text));
const frame = (name) => named(".frame title", name)?.parentNode;
const width = (name) => Math.round(parseFloat(frame(name)?.getAttribute("width") ?? 0));
const click = (element) => element.dispatchEvent(new MouseEvent("click", { bubbles: true }));

function type(input, text) {
    input.value = text;
    input.dispatchEvent(new Event("input"));
}

function checkFlame() {
    see("widths", [width("big"), width("small"), width("tiny_one")]);
    see("tooltip", frame("big").firstChild.textContent);
    see("markup as text", Boolean(frame("<\/script><img")) && !all("img").length);
    type(document.querySelector("#flame-bar input"), "LEAF");
    see("search", [document.querySelector(".flame-matched").textContent, all(".frame.match").length]);
    click(frame("small"));
    see("zoomed", [width("big"), width("small")]);
    click(named("#flame-bar button", "Reset"));
    click(frame("2 narrow frames"));
    see("narrow", width("tiny_one"));
}

function checkTable() {
    const symbols = () => all("td.chains > details > summary").map((summary) => summary.textContent);
    see("first row", symbols()[0]);
    click(named("th", "Symbol"));
    click(named("th", "Symbol"));
    see("last by name", symbols()[0]);
    type(document.getElementById("filter"), "leaf");
    see("filtered", symbols());
    const row = document.querySelector("td.chains > details");
    row.open = true;
    row.ontoggle();
    see("callers", all(".tree summary, .tree .run").map((line) => line.textContent));
}

try {
    checkFlame();
    if (document.getElementById("table")) checkTable();
} catch (error) {
    see("error", error);
}
document.documentElement.setAttribute("data-seen", `\n${seen.join("\n")}\n`);
