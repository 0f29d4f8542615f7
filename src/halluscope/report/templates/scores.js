const SHOWN = 50;
const find = (selector) => document.querySelector(selector);
const [list, search, order, save, more] = ["#answers", "input", "select", "#save", "#more"].map(find);
const items = find("#items").textContent.split("\n").filter(Boolean).map((line) => JSON.parse(line));
const passages = items.flatMap((item) => item.newPassages);
const lowered = passages.map((text) => text.toLowerCase());
for (const item of items) {
  const { id, question, response, messages = [] } = item.row;
  const texts = [id, question, response, ...item.facets, ...messages.map((turn) => turn.text)];
  item.text = texts.join("\n").toLowerCase();
  item.random = Math.random();
}

// Marks outlast a reload where the browser lets a file keep them, and otherwise it asks first.
const key = `halluscope ${find("#items").dataset.content}`;
let marks = new Map(), matching = [], isUnsaved = false;
try { marks = new Map(JSON.parse(localStorage.getItem(key))); } catch {}
addEventListener("beforeunload", (event) => isUnsaved && event.preventDefault());

function element(tag, text, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

function article(item) {
  // halluscope has escaped every text in it.
  const made = element("article", "", { innerHTML: item.html });
  const results = (item.row.messages ?? []).filter((turn) => turn.role === "tool");
  const sources = item.passages.length ? item.passages.map((n) => passages[n]) : results.map((turn) => turn.text);
  sources.forEach((text, place) => {
    const details = made.appendChild(element("details", ""));
    details.append(element("summary", `Passage ${place + 1}`), element("p", text, { className: "note text", dir: "auto" }));
  });
  const buttons = [element("button", "Right"), element("button", "Wrong")];
  const draw = () => buttons.forEach((button, wrong) => {
    button.ariaPressed = marks.get(item.row.id) === Boolean(wrong);
  });
  buttons.forEach((button, wrong) => button.addEventListener("click", () => {
    if (marks.get(item.row.id) === Boolean(wrong)) marks.delete(item.row.id);
    else marks.set(item.row.id, Boolean(wrong));
    try { localStorage.setItem(key, JSON.stringify([...marks])); } catch { isUnsaved = true; }
    draw();
    count();
  }));
  draw();
  made.appendChild(element("p", "")).append(buttons[0], " ", buttons[1]);
  return made;
}

function count() {
  const [shown, total] = [list.children.length, matching.length].map((n) => n.toLocaleString("en"));
  find("[role=status]").textContent = `Showing ${shown} of ${total}. ${marks.size} marked.`;
  more.hidden = list.children.length >= matching.length;
  save.disabled = !marks.size;
}

function showMore() {
  list.append(...matching.slice(list.children.length, list.children.length + SHOWN).map(article));
  count();
}

function show() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const has = (item, word) => item.text.includes(word) || item.passages.some((n) => lowered[n].includes(word));
  matching = items.filter((item) => words.every((word) => has(item, word)));
  matching.sort((a, b) => b[order.value] - a[order.value]);
  list.replaceChildren();
  showMore();
}

save.addEventListener("click", () => {
  const lines = items.filter((item) => marks.has(item.row.id)).map((item) => {
    const context = item.passages.map((n) => passages[n]);
    return JSON.stringify({ ...item.row, context, hallucinated: marks.get(item.row.id) }) + "\n";
  });
  const href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
  element("a", "", { href, download: "marked.jsonl" }).click();
  isUnsaved = false;
});
search.addEventListener("input", show);
order.addEventListener("change", show);
more.addEventListener("click", showMore);
show();
