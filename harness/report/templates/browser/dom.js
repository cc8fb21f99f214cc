// Small pieces of the page. Users' text reaches it only as text nodes.
const byId = (id) => document.getElementById(id);
const percent = (share) => `${Math.round(share * 100)}%`;
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const TONES = { usable: "good", fixed: "good", faulty: "bad", broken: "bad", "off-task": "warn", "still unusable": "warn" };

function element(name, properties, ...children) {
  const node = Object.assign(document.createElement(name), properties);
  node.append(...children.filter(Boolean));
  return node;
}

const tag = (text, tone = TONES[text] ?? "plain") => element("span", { className: `tag ${tone}` }, text);
const button = (text, onclick, properties) => element("button", { type: "button", onclick, ...properties }, text);

// Scroll each pane around a node, and never the page, until the node is in sight, `place` of the way down.
function reveal(node, place = 1 / 3) {
  for (let pane = node.closest(".pane"); pane; pane = pane.parentElement.closest(".pane")) {
    const inner = node.getBoundingClientRect(), outer = pane.getBoundingClientRect();
    const style = getComputedStyle(pane);
    const top = outer.top + (parseFloat(style.scrollPaddingTop) || 0), bottom = outer.bottom - (parseFloat(style.scrollPaddingBottom) || 0);
    if (inner.top < top || inner.bottom > bottom) pane.scrollTop += inner.top - top - Math.max(0, bottom - top - inner.height) * place;
  }
}

// Where the clipboard is closed to the page, the text is offered to copy by hand.
function copyButton(title, text) {
  const node = button(title, async () => {
    try {
      await navigator.clipboard.writeText(text());
      node.textContent = "Copied";
      setTimeout(() => (node.textContent = title), 1500);
    } catch {
      prompt(title, text());
    }
  });
  return node;
}
