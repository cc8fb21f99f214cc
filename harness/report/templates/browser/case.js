// One case: the answers beside the evidence, in which each check lights up its source.
function caseView(item, { arm, pair }, { step, changed }) {
  const evidence = element("div", { className: "text evidence pane", tabIndex: 0, role: "group", ariaLabel: "Evidence" }, item.evidence);
  const reason = element("p", { className: "reason", role: "status" }, element("small", {}, "Point at an underlined span to see its source."));
  let pointed;

  // Arms' files may encode the same evidence differently, and a span indexes its own arm's copy.
  function point(view, check) {
    if (check === pointed) return;
    pointed = check;
    const own = view.answer.evidence ?? item.evidence, { kind, source } = check;
    for (const piece of node.querySelectorAll(".pointed")) piece.classList.remove("pointed");
    for (const piece of view.pieces.get(check.key) ?? []) piece.classList.add("pointed");
    const meaning = kind && data.kinds[kind].label !== kind ? ` ${data.kinds[kind].label}: ` : " ";
    reason.replaceChildren(tag(kind ?? "supported", toneOf(kind)), meaning, check.reason);
    if (!source) return evidence.replaceChildren(own);
    const letters = Array.from(own);
    const [before, lit, after] = [[0, source[0]], source, [source[1]]].map((span) => letters.slice(...span).join(""));
    const mark = element("mark", { className: isFault(kind) ? "source nearest" : "source" }, lit);
    evidence.replaceChildren(before, mark, after);
    reveal(mark);
  }

  const shown = [arm, ...pair.filter((each) => each !== arm)];
  const views = shown.flatMap((each) => item.arms[each].answers.map((_, seed) => answerView(item, each, seed, { point, changed })));
  const self = { item, views };

  self.activate = (view) => {
    self.active = view;
    for (const each of views) each.node.classList.toggle("active", each === view);
  };
  self.show = (view, flag) => {
    view.choose(flag);
    reveal(view.rows.get(flag.key), 1);
    reveal(view.pieces.get(flag.key)?.[0] ?? view.rows.get(flag.key));
  };
  // The arm and the kind that were asked for go first; failing that, what it mended.
  self.showFirstFlag = (kind) => {
    const left = views.flatMap((view) => standing(view.answer, markOf(item, view.answer)).map((flag) => ({ view, flag })));
    const own = left.filter(({ view }) => view.name === views[0].name), pool = own.length ? own : left;
    const first = own.find(({ flag }) => flag.kind === kind) ?? pool.find(({ flag }) => isFault(flag.kind)) ?? pool[0];
    self.activate(own.length ? first.view : views[0]);
    if (first) self.show(first.view, first.flag);
  };
  for (const view of views) for (const event of ["focusin", "pointerdown"]) view.node.addEventListener(event, () => self.activate(view));

  const facts = [item.topic, item.split, item.fold && `fold ${item.fold}`, item.condition, item.repeats && `repeats ${item.repeats}`];
  const prompts = new Map(views.map((view) => [view.answer.prompt ?? item.prompt, view.name]));
  const folded = (title, ...children) => element("details", {}, element("summary", {}, title), ...children);
  const block = (text) => element("div", { className: "text" }, text);
  const node = self.node = element("div", { className: "case", lang: /\p{Script=Hangul}/u.test(item.evidence + item.request) ? "ko" : "en" },
    element("header", {},
      element("h3", {}, element("bdi", {}, item.id), " ", changeTag(item, pair)),
      element("small", {}, facts.filter(Boolean).join(" · ")),
      element("span", { className: "steps" },
        copyButton("Copy link", () => new URL(addressOf({ ...want, case: item.id }), location.href).href),
        button("↑", () => step(-1), { ariaLabel: "Previous case", title: "Previous case (k)" }),
        button("↓", () => step(1), { ariaLabel: "Next case", title: "Next case (j)" }))),
    element("div", { className: "answers pane" },
      item.request && element("p", { className: "request pane" }, item.request),
      ...views.map((view) => view.node),
      item.reference && folded("Reference answer", block(item.reference)),
      ...[...prompts].map(([prompt, name]) => prompt && folded(prompts.size > 1 ? `Prompt of ${name}` : "Prompt", block(prompt))),
      folded("In the terminal", ...shown.flatMap((each) => data.arms[each].seeds.map((seed) => command(seed, item.id))))),
    element("div", { className: "sources" }, element("h4", {}, "Evidence"), evidence, reason));
  return self;
}

function command({ place, flags }, id) {
  const quoted = /^[\w@%+=:,./-]+$/.test(id) ? id : `'${id.replaceAll("'", `'"'"'`)}'`;
  const words = id.startsWith("-") ? [flags, "--", place, quoted] : [place, quoted, flags];
  const text = ["harness explain", ...words].filter(Boolean).join(" ");
  return element("div", { className: "command" }, element("code", {}, text), copyButton("Copy", () => text));
}
