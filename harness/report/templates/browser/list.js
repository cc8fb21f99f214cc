// The list of matching cases. It holds a window of them, which grows as it is scrolled.
const list = byId("list");
const WINDOW = 100;
let listed = { matches: [], pair: [], start: 0 };

function option(index) {
  const item = listed.matches[index], { pair } = listed;
  const outcomes = item.graded && pair.length > 1 ? pair.map((arm) => outcomeOf(item.arms[arm])).join(" → ") : item.topic;
  const labelled = element("small", { className: "labelled", hidden: !isLabelled(item) }, "labelled");
  const node = element("div", { id: `option-${index}`, role: "option" },
    element("b", {}, element("bdi", {}, item.id), labelled), element("small", {}, outcomes), changeTag(item, pair));
  node.dataset.index = index;
  return node;
}

function options(from, to) {
  return Array.from({ length: Math.max(0, Math.min(to, listed.matches.length) - from) }, (_, at) => option(from + at));
}

function fillList(matches, pair, around) {
  listed = { matches, pair, start: Math.max(0, around - WINDOW / 2) };
  list.replaceChildren(...options(listed.start, listed.start + WINDOW));
  list.scrollTop = 0;
}

function selectInList(index) {
  list.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
  list.removeAttribute("aria-activedescendant");
  if (index < 0) return;
  if (!byId(`option-${index}`)) fillList(listed.matches, listed.pair, index);
  const node = byId(`option-${index}`);
  node.ariaSelected = true;
  list.setAttribute("aria-activedescendant", node.id);
  reveal(node);
}

list.addEventListener("scroll", () => {
  const end = listed.start + list.children.length;
  if (list.scrollTop + 2 * list.clientHeight > list.scrollHeight) list.append(...options(end, end + WINDOW));
  if (listed.start && list.scrollTop < list.clientHeight) {
    const start = Math.max(0, listed.start - WINDOW), below = list.scrollHeight - list.scrollTop;
    list.prepend(...options(start, listed.start));
    listed.start = start;
    list.scrollTop = list.scrollHeight - below;
  }
});
