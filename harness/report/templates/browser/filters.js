// Which cases an address asks for. `want` holds its parameters, which are named as the form's fields.
const ORDER = ["broken", "faulty", "off-task", "still unusable", "fixed", "clean", "usable", "not graded"];
const fold = (text) => text.normalize("NFKC").toLowerCase();

// The arm that is filtered on, and the pair that shows it: where it is the tuned arm, if there is such a pair.
function viewOf(want) {
  const named = data.arms.findIndex((arm) => arm.name === want.arm);
  const arm = named < 0 ? (data.pairs[0]?.[1] ?? 0) : named;
  return { arm, pair: data.pairs.find((pair) => pair[1] === arm) ?? data.pairs.find((pair) => pair[0] === arm) ?? [arm] };
}

// Words in any order, or "a phrase in quotes".
function termsOf(search) {
  return [...fold(search).matchAll(/["“]([^"“”]+)["”]|[^\s"“”]+/g)].map(([word, phrase]) => phrase?.replace(/\s+/g, " ") ?? word);
}

function holds(item, terms) {
  const answers = answersOf(item);
  item.text ??= fold([
    item.id, item.topic, item.request, item.evidence,
    ...item.arms.flatMap((result) => result.notes),
    ...answers.flatMap((answer) => [answer.text, answer.label?.note]),
  ].join(" ")).replace(/\s{2,}|[^\S ]/g, " ");
  const notes = marks.size ? fold(answers.map((answer) => marks.get(markKey(item, answer))?.note).join(" ")) : "";
  return terms.every((term) => item.text.includes(term) || notes.includes(term));
}

// The cases that most need reading come first.
function matching(want) {
  const { arm, pair } = viewOf(want), terms = termsOf(want.search ?? "");
  const { name, templates } = data.arms[arm];
  const template = want.template && new Set(Object.hasOwn(templates, want.template) ? templates[want.template] : []);
  if (want.arm && want.arm !== name) return [];
  const groups = new Map(ORDER.map((change) => [change, []]));
  for (const item of cases) {
    const change = changeOf(item, pair);
    if (
      ["split", "topic", "condition", "fold"].every((key) => !want[key] || item[key] === want[key]) &&
      (!want.change || change === want.change) &&
      (!want.kind || (item.graded && item.arms[arm].shares[want.kind] > 0)) &&
      (!want.labelled || isLabelled(item) === (want.labelled === "yes")) &&
      (!template || template.has(item.id)) &&
      (!terms.length || holds(item, terms))
    )
      groups.get(change).push(item);
  }
  return [...groups.values()].flat();
}
