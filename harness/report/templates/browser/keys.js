// The keyboard. Letters act only while the case is on the screen, and never while text is being typed.
const LIST_STEPS = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity };
const after = (items, item) => items[(items.indexOf(item) + 1) % items.length];

const KEYS = {
  j: (_, event) => step(1, event.repeat),
  k: (_, event) => step(-1, event.repeat),
  a(view) {
    const next = after(current.views, view);
    next.node.querySelector(".answer").focus({ preventScroll: true });
    reveal(next.node);
    if (next.flags.length) current.show(next, next.flags[0]);
  },
  s: (view) => view.flags.length && current.show(view, after(view.flags, view.flag)),
  w: (view) => view.flag && view.toggle(view.flag),
  n(view) {
    view.note.parentElement.hidden = false;
    view.note.focus();
  },
  ...Object.fromEntries(Object.entries(RULINGS).map(([ruling, key]) => [key, (view) => view.rule(ruling)])),
};

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (target.matches("input, select")) {
    if (target.matches("input") && (key === "Enter" || (key === "Escape" && target.type === "text"))) list.focus({ preventScroll: true });
    return;
  }
  // On a layout without Latin letters, a key goes by its place.
  const letter = /^[^ -~]$/.test(key) ? event.code.replace("Key", "").toLowerCase() : key;
  const { top, bottom } = panel.getBoundingClientRect();
  if (key === "/") form.elements.search.focus();
  else if (target === list && key in LIST_STEPS) step(LIST_STEPS[key], event.repeat);
  else if (current && Object.hasOwn(KEYS, letter) && top < innerHeight && bottom > 0) {
    if (!event.repeat || "jk".includes(letter)) KEYS[letter](current.active, event);
  } else return;
  event.preventDefault();
});
