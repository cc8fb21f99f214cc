"use strict";
// The case browser. Users' text reaches the page only as text nodes.
const data = JSON.parse(document.getElementById("data").textContent);
const [form, list, panel, status] = ["filters", "list", "case", "matches"].map((id) => document.getElementById(id));
const TONES = { broken: "bad", faulty: "bad", "still faulty": "warn", fixed: "good", clean: "plain", "not graded": "plain" };
const ORDER = Object.keys(TONES);
const PAGE = 100;
let matches = [], selected = 0, template = null;

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}
const tag = (text, tone) => element("span", { className: `tag ${tone}` }, text);
const fold = (text) => text.normalize("NFKC").toLowerCase();
const percent = (share) => `${Math.round(share * 100)}%`;
const view = () => data.views[form.elements.view.value];
const toneOf = (kind) => (!kind ? "good" : data.faults.includes(kind) ? "bad" : "warn");

function changeOf(item) {
  if (!item.graded) return "not graded";
  const [before, after] = view().map((arm) => item.arms[arm].shares.any ?? 0);
  if (after === undefined) return before ? "faulty" : "clean";
  return after < before ? "fixed" : after > before ? "broken" : after ? "still faulty" : "clean";
}

function searchable(item) {
  const said = item.arms.flatMap((arm) => [...arm.notes, ...arm.answers.map((answer) => answer.text)]);
  return (item.searchable ??= fold([item.id, item.topic, item.evidence, ...said].join("\n")));
}

function filter() {
  const want = Object.fromEntries(new FormData(form));
  const query = fold(want.search).trim();
  const arms = want.arm ? [Number(want.arm)] : view();
  const groups = ORDER.map(() => []);
  for (const item of data.cases) {
    const change = changeOf(item);
    if (
      ["split", "topic", "condition"].every((key) => !want[key] || item[key] === want[key]) &&
      (!want.change || change === want.change) &&
      (!want.kind || (item.graded && arms.some((arm) => item.arms[arm].shares[want.kind]))) &&
      (!template || template.has(item.id)) &&
      (!query || searchable(item).includes(query))
    )
      groups[ORDER.indexOf(change)].push(item);
  }
  matches = groups.flat();
  const counts = `${matches.length.toLocaleString("en")} of ${data.cases.length.toLocaleString("en")} cases`;
  status.textContent = template ? `${counts} hold the template` : counts;
  list.replaceChildren();
  list.scrollTop = 0;
  select(0);
}

// The list grows a page at a time, as it is scrolled or stepped through.
function listUpTo(count) {
  for (let index = list.children.length; index < Math.min(count, matches.length); index++) {
    const item = matches[index], change = changeOf(item);
    const parts = [element("b", {}, item.id), element("small", {}, `${item.split} · ${item.topic}`), tag(change, TONES[change])];
    list.append(element("div", { id: `option-${index}`, role: "option", onclick: () => select(index) }, ...parts));
  }
}

function select(index) {
  if (!matches.length) {
    list.removeAttribute("aria-activedescendant");
    return panel.replaceChildren(element("p", { className: "note" }, "No case matches. Clear a filter."));
  }
  list.children[selected]?.removeAttribute("aria-selected");
  selected = Math.max(0, Math.min(index, matches.length - 1));
  listUpTo(selected + PAGE);
  const option = list.children[selected];
  option.setAttribute("aria-selected", "true");
  list.setAttribute("aria-activedescendant", option.id);
  reveal(option, list);
  showCase(matches[selected]);
}

// Scroll a pane, and never the page, until a child is in sight.
function reveal(child, pane) {
  const above = child.offsetTop - pane.scrollTop, below = above + child.offsetHeight - pane.clientHeight;
  if (above < 0 || below > 0) pane.scrollTop = child.offsetTop - pane.clientHeight / 3;
}

function showCase(item) {
  const evidence = element("div", { className: "text evidence", tabIndex: 0, role: "group", ariaLabel: "Evidence" }, item.evidence);
  const reason = element("p", { className: "reason note", role: "status" }, "Point at a marked span to see why.");
  const letters = Array.from(item.evidence); // Offsets count code points, as Python does.
  function point([, , kind, why, source]) {
    reason.replaceChildren(tag(kind ?? "supported", toneOf(kind)), " ", why);
    if (!source) return evidence.replaceChildren(item.evidence);
    const [before, lit, after] = [[0, source[0]], source, [source[1]]].map((span) => letters.slice(...span).join(""));
    const mark = element("mark", { className: toneOf(kind) === "bad" ? "source nearest" : "source" }, lit);
    evidence.replaceChildren(before, mark, after);
    reveal(mark, evidence);
  }
  const change = changeOf(item);
  panel.lang = /[가-힣]/.test(item.evidence + item.prompt) ? "ko" : "en";
  panel.replaceChildren(
    element("h3", {}, element("bdi", {}, item.id), " ", tag(change, TONES[change]), " ",
      element("small", {}, `${item.topic} · ${item.split} · ${item.condition}`)),
    element("div", { className: "pinned" }, element("h4", {}, "Evidence"), evidence, reason),
    element("div", { className: "answers" }, ...view().map((arm) => armColumn(data.arms[arm], item.arms[arm], point))),
    ...[["Prompt", item.prompt], ["Reference answer", item.reference]].filter(([, text]) => text).map(([title, text]) =>
      element("details", {}, element("summary", {}, title), element("div", { className: "text" }, text))),
  );
}

function armColumn(name, { answers, notes }, point) {
  const blocks = answers.flatMap((answer, seed) => {
    const facts = [answers.length > 1 && `seed ${seed + 1} of ${answers.length}`, answer.coverage !== null && `coverage ${percent(answer.coverage)}`];
    const letters = Array.from(answer.text);
    const findings = answer.checks.filter(([, , kind]) => kind).map((check) => {
      const [start, end, kind, why] = check, quoted = end - start <= 60 && letters.slice(start, end).join("");
      return element("li", { onmouseenter: () => point(check) }, tag(kind, toneOf(kind)), " ", element("b", {}, quoted), " ", why);
    });
    return [
      element("h4", {}, element("bdi", {}, name), " ", element("small", {}, facts.filter(Boolean).join(" · "))),
      element("div", { className: "text answer", tabIndex: 0, role: "group", ariaLabel: `Answer of ${name}` }, marked(letters, answer.checks, point)),
      element("ul", { className: "findings" }, ...findings),
      command(answer.command),
    ];
  });
  return element("div", {}, ...blocks, ...notes.map((note) => element("p", { className: "note remark" }, note)));
}

// Spans may nest, as a number does in a claim. Each letter goes to the shortest span that holds it.
function marked(letters, checks, point) {
  const owners = new Array(letters.length), result = document.createDocumentFragment();
  const longestFirst = (a, b) => b[1] - b[0] - (a[1] - a[0]) || Boolean(a[2]) - Boolean(b[2]);
  for (const check of [...checks].sort(longestFirst)) owners.fill(check, check[0], check[1]);
  const last = new Map();
  for (let start = 0, end = 1; start < letters.length; start = end++) {
    const check = owners[start];
    while (end < letters.length && owners[end] === check) end++;
    let piece = letters.slice(start, end).join("");
    if (check) {
      const show = () => point(check);
      piece = element("mark", { className: toneOf(check[2]), tabIndex: last.has(check) ? -1 : 0, onmouseenter: show, onfocus: show }, piece);
      last.set(check, piece);
    }
    result.append(piece);
  }
  for (const [[, , kind], mark] of last) if (kind) mark.dataset.kind = kind;
  return result;
}

function command(text) {
  const code = element("code", {}, text);
  async function copy() {
    getSelection().selectAllChildren(code);
    button.textContent = await navigator.clipboard?.writeText(text).then(() => "Copied", () => null) ?? "Selected";
  }
  const button = element("button", { type: "button", onclick: copy }, "Copy");
  return element("div", { className: "command" }, code, button);
}

// A button elsewhere on the page names, in data-show, the cases behind its figure.
function showOnly({ template: index, ...values }) {
  form.reset();
  if (values.arm !== undefined) values.view = data.views.findIndex((arms) => arms.includes(values.arm));
  for (const [name, value] of Object.entries(values)) form.elements[name].value = value;
  template = index === undefined ? null : new Set(data.templates[values.arm][index]);
  filter();
  document.getElementById("cases").scrollIntoView();
  list.focus({ preventScroll: true });
}

document.addEventListener("click", ({ target }) => target.dataset.show && showOnly(JSON.parse(target.dataset.show)));
form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
document.getElementById("clear").addEventListener("click", () => showOnly({}));
list.addEventListener("scroll", () => {
  if (list.scrollTop + 2 * list.clientHeight > list.scrollHeight) listUpTo(list.children.length + PAGE);
});
list.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity }[event.key];
  if (!step) return;
  event.preventDefault();
  select(selected + step);
});
filter();
