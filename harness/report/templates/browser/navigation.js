// The address says what is shown: #cases?arm=tuned&kind=citation&case=ID. Every control goes through it.
const form = byId("filters"), panel = byId("case");
let want = {}, filtered, current = null;

function addressOf(values) {
  const query = String(new URLSearchParams(Object.entries(values).filter(([, value]) => value)));
  return query ? `#cases?${query}` : "#cases";
}

function show(values) {
  want = values;
  const { case: id, ...filters } = want, view = viewOf(want);
  if (addressOf(filters) !== filtered) {
    filtered = addressOf(filters);
    fillList(matching(want), view.pair, 0);
    for (const field of form.querySelectorAll("[name]")) field.value = want[field.name] ?? "";
    form.elements.arm.value = data.arms[view.arm].name;
    const repeats = listed.matches.filter((item) => item.repeats).length;
    byId("matches").textContent = [
      `${listed.matches.length.toLocaleString("en")} of ${counted(cases.length, "case")}`,
      want.template && ` with “${want.template}”`,
      repeats && `; the rates leave out ${counted(repeats, "repeat")}`,
    ].filter(Boolean).join("");
  }
  const item = id ? casesById.get(id) : listed.matches[0];
  current = item && caseView(item, view, { step, changed: showMarks });
  panel.replaceChildren(current?.node ?? element("p", { className: "note" }, id ? `This page has no case “${id}”.` : "No case matches. Clear a filter."));
  current?.showFirstFlag(want.kind);
  selectInList(listed.matches.indexOf(item));
  byId("to-cases").setAttribute("href", addressOf(want));
}

// A held key, or a word as it is typed, adds one entry to the history.
function go(values, replace = false) {
  show(values);
  if (location.hash !== addressOf(want)) history[replace ? "replaceState" : "pushState"](null, "", addressOf(want));
}

function open(index, replace) {
  const item = listed.matches[Math.max(0, Math.min(index, listed.matches.length - 1))];
  const hadFocus = panel.contains(document.activeElement);
  if (item) go({ ...want, case: item.id }, replace);
  if (hadFocus) list.focus({ preventScroll: true });
  bringIntoView(panel);
}

const step = (by, replace) => open(listed.matches.indexOf(current?.item) + by, replace);
const bringIntoView = (node) => node.scrollIntoView({ block: "nearest" });

function followAddress() {
  const [, inCases, query] = location.hash.match(/^(#cases)?\??(.*)$/);
  if (inCases || !location.hash || filtered === undefined) show(Object.fromEntries(new URLSearchParams(inCases ? query : "")));
  if (!inCases) return;
  byId("cases").scrollIntoView();
  if (want.case) bringIntoView(panel);
  list.focus({ preventScroll: true });
}

function showMarks() {
  for (const view of current?.views ?? []) view.refresh();
  const selected = list.querySelector("[aria-selected] .labelled"), count = newLabels().length;
  if (selected) selected.hidden = !isLabelled(current.item);
  byId("export").textContent = count ? `Export ${counted(count, "label")}` : "Export labels";
  byId("export").disabled = !count;
  byId("marks").hidden = !count;
  byId("unkept").hidden = marksAreKept;
}

let typing = false;
form.addEventListener("input", ({ target }) => {
  const searching = target.name === "search";
  go({ ...want, case: "", ...(target.name === "arm" && { template: "" }), [target.name]: target.value }, searching && typing);
  typing = searching;
});
form.addEventListener("focusout", () => (typing = false));
form.addEventListener("submit", (event) => event.preventDefault());
byId("clear").addEventListener("click", () => go({}));
byId("export").addEventListener("click", exportLabels);
list.addEventListener("click", ({ target }) => {
  const chosen = target.closest("[role=option]");
  if (chosen) open(Number(chosen.dataset.index));
});
// A link to the address that is already shown causes no hashchange.
document.addEventListener("click", ({ target }) => {
  if (target.closest("a[href^='#cases']")?.hash === location.hash) followAddress();
});
addEventListener("hashchange", followAddress);
addEventListener("storage", () => {
  loadMarks();
  showMarks();
});

// Links scroll to just under the bar, which takes more lines on a narrow screen.
const bar = document.querySelector("nav");
const measureBar = () => document.documentElement.style.setProperty("--bar", `${bar.offsetHeight}px`);
addEventListener("resize", measureBar);
measureBar();
loadMarks();
showMarks();
followAddress();
