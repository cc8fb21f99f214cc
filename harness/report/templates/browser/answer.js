// One answer: its marked text, its flags, and the controls that overrule them.
const RULINGS = { usable: "u", faulty: "f", "off-task": "o" };
const toneOf = (kind) => (isFault(kind) ? "bad" : isForm(kind) ? "warn" : "good");

// `point(view, check)` shows a check's source, and `changed()` follows each new mark.
function answerView(item, arm, seed, { point, changed }) {
  const answer = item.arms[arm].answers[seed], { name, seeds } = data.arms[arm];
  const letters = Array.from(answer.text), checks = checksOf(answer), flags = flagsOf(answer);
  const mark = () => markOf(item, answer);
  const view = { answer, name, flags, flag: flags[0], pieces: new Map(), rows: new Map() };

  function update(next) {
    setMark(item, answer, next);
    changed();
  }
  view.toggle = (flag) => update(withFlag(mark(), flag));
  view.rule = (ruling) => {
    const selection = getSelection(), inside = [selection.anchorNode, selection.focusNode].every((node) => text.contains(node));
    const words = ruling === "faulty" && inside ? selection.getRangeAt(0).toString().trim() : "";
    update(withRuling(answer, mark(), ruling, words ? [words] : []));
    if (words) selection.removeAllRanges();
  };
  // Pointing shows a source. Only a click or the focus chooses the flag that a key then acts on.
  const pointing = (check) => ({
    onmousemove: () => point(view, check),
    onfocus: () => view.choose(check),
    onclick: () => view.choose(check),
  });
  view.choose = (check) => {
    view.flag = flags.find((flag) => flag.key === check.key);
    for (const [key, row] of view.rows) row.ariaCurrent = key === check.key;
    point(view, check);
  };

  const text = element("div", { className: "text answer pane", tabIndex: 0, role: "group", ariaLabel: `Answer of ${name}` });
  for (const [check, piece] of pieces(letters, checks)) {
    if (!check) {
      text.append(piece);
      continue;
    }
    const own = view.pieces.get(check.key) ?? [];
    own.push(element("mark", { className: toneOf(check.kind), tabIndex: own.length ? -1 : 0, ...pointing(check) }, piece));
    view.pieces.set(check.key, own);
    text.append(own.at(-1));
  }
  for (const flag of flags) {
    const quoted = flag.end - flag.start <= 60 && letters.slice(flag.start, flag.end).join("");
    const kind = Object.assign(tag(flag.kind, toneOf(flag.kind)), { title: data.kinds[flag.kind].label });
    const wrong = button("Wrong flag", () => view.toggle(flag), { onfocus: () => view.choose(flag), title: "The scorer is mistaken here (w)" });
    const words = element("span", {}, kind, " ", element("b", {}, element("bdi", {}, quoted)), " ", flag.reason);
    view.rows.set(flag.key, element("li", pointing(flag), words, wrong));
    view.pieces.get(flag.key)?.at(-1).setAttribute("data-kind", flag.kind);
  }

  const outcome = element("span", { className: "outcome" }), status = element("span", { className: "note" });
  const rulings = Object.entries(RULINGS).map(([ruling, key]) =>
    button(ruling, () => view.rule(ruling), { className: TONES[ruling], title: `Mark this answer ${ruling} (${key})`, onmousedown: keepSelection }));
  const undo = button("Undo", () => update(null), { className: "link" });
  view.note = element("input", { type: "text", placeholder: "Note (n)", ariaLabel: `Note on the answer of ${name}`, autocomplete: "off" });
  view.note.oninput = () => update({ ...mark(), note: view.note.value });
  const label = element("div", { className: "label" }, status, undo, view.note);

  view.refresh = () => {
    const own = mark(), pending = isPending(item, answer), [scorer, now] = [NO_MARK, own].map((each) => markedOutcome(answer, each));
    outcome.replaceChildren(item.graded || pending || answer.label ? tag(now) : "");
    for (const [key, row] of view.rows) {
      const wrong = own.wrong.includes(key);
      row.lastChild.ariaPressed = wrong;
      for (const node of [row, ...(view.pieces.get(key) ?? [])]) node.classList.toggle("overruled", wrong);
    }
    for (const each of rulings) each.ariaPressed = each.textContent === own.ruling;
    const said = pending ? "Your mark" : answer.label ? `Stored label: ${describe(answer.label.labels)}` : "A note is exported only with a mark";
    status.textContent = [said, ...own.spans.map((span) => `“${span}”`), now !== scorer && `scorer: ${scorer}`].filter(Boolean).join(" · ");
    undo.hidden = !pending;
    label.hidden = !answer.label && own === NO_MARK && document.activeElement !== view.note;
    if (view.note.value !== own.note) view.note.value = own.note;
  };

  const facts = [seeds.length > 1 && `seed ${seed + 1} of ${seeds.length}`, answer.coverage !== null && `coverage ${percent(answer.coverage)}`];
  view.node = element("div", { className: "reply" },
    element("header", {},
      element("h4", {}, element("bdi", {}, name)), outcome, element("small", {}, facts.filter(Boolean).join(" · ")),
      element("span", { className: "rulings", role: "group", ariaLabel: `Mark the answer of ${name}` }, element("small", {}, "Mark as"), ...rulings)),
    text,
    element("ul", { className: "findings" }, ...view.rows.values()),
    label,
    ...(seed ? [] : item.arms[arm].notes).map((note) => element("p", { className: "note remark" }, note)));
  view.refresh();
  return view;
}

const keepSelection = (event) => getSelection().isCollapsed || event.preventDefault();
const describe = (labels) => Object.entries(labels).map(([kind, found]) => `${found ? "" : "no "}${kind === "any" ? "fault" : kind}`).join(", ");

// The text as [check, piece]. Spans may nest, as a number does in a claim: each letter goes to the shortest that holds it.
function* pieces(letters, checks) {
  const owners = new Array(letters.length);
  const longestFirst = (a, b) => b.end - b.start - (a.end - a.start) || isFault(a.kind) - isFault(b.kind) || Boolean(a.kind) - Boolean(b.kind);
  for (const check of checks.toSorted(longestFirst)) owners.fill(check, check.start, check.end);
  for (let start = 0, end = 1; start < letters.length; start = end++) {
    while (end < letters.length && owners[end] === owners[start]) end++;
    yield [owners[start], letters.slice(start, end).join("")];
  }
}
