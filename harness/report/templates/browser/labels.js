// A reader's marks, and the labels that they become.
// A mark is { wrong: the keys of false flags, ruling: an outcome or null, spans, note }.
const NO_MARK = { wrong: [], ruling: null, spans: [], note: "" };
const PREFIX = `harness ${data.key} `;
const marks = new Map(); // By id and text, since a label holds for every arm that gave that answer.
const markKey = (item, answer) => `${answer.hash} ${item.id}`;
let marksAreKept = true;

// One entry a mark, so that two tabs never write over each other's.
function loadMarks() {
  try {
    const kept = Object.entries(localStorage).filter(([key]) => key.startsWith(PREFIX));
    marks.clear();
    for (const [key, value] of kept) marks.set(key.slice(PREFIX.length), JSON.parse(value));
  } catch {
    marksAreKept = false;
  }
}

// Without a mark, the answer goes back to its stored label, or to the scorer.
function setMark(item, answer, mark) {
  const key = markKey(item, answer), keep = mark && (answer.label || mark.ruling || mark.wrong.length || mark.note);
  if (keep) marks.set(key, mark);
  else marks.delete(key);
  try {
    if (keep) localStorage.setItem(PREFIX + key, JSON.stringify(mark));
    else localStorage.removeItem(PREFIX + key);
  } catch {
    marksAreKept = false;
  }
}

const markOf = (item, answer) => marks.get(markKey(item, answer)) ?? storedMark(answer);
const standing = (answer, mark) => flagsOf(answer).filter((flag) => !mark.wrong.includes(flag.key));

function markedOutcome(answer, mark) {
  const kinds = standing(answer, mark).map((flag) => flag.kind);
  if (mark.ruling === "faulty" || kinds.some(isFault)) return "faulty";
  return mark.ruling === "off-task" || kinds.length ? "off-task" : "usable";
}

function withFlag(mark, flag) {
  if (!mark.wrong.includes(flag.key)) return { ...mark, wrong: [...mark.wrong, flag.key] };
  return { ...mark, wrong: mark.wrong.filter((key) => key !== flag.key), ruling: mark.ruling === "usable" ? null : mark.ruling };
}

// To rule an answer usable is to call all of its flags wrong. The same ruling again takes it back.
function withRuling(answer, mark, ruling, spans) {
  if (ruling === mark.ruling && !spans.length) ruling = null;
  const wrong = ruling === "usable" ? flagsOf(answer).map((flag) => flag.key) : mark.ruling === "usable" ? [] : mark.wrong;
  return { ...mark, wrong, ruling, spans: ruling === "faulty" ? [...new Set([...mark.spans, ...spans])] : [] };
}

// The reading of a label that audit/overrule.py has.
function storedMark(answer) {
  if (!answer.label) return NO_MARK;
  const { labels: said, wrong: single = [], spans = [], note = "" } = answer.label;
  const flags = flagsOf(answer), named = single.map((finding) => JSON.stringify(finding));
  const denied = ({ kind, key }) => named.includes(key) || (said[kind] ?? said[isFault(kind) ? "any" : "off-task"]) === false;
  const mark = { wrong: flags.filter(denied).map((flag) => flag.key), ruling: null, spans, note };
  const left = standing(answer, mark).map((flag) => flag.kind);
  const added = Object.keys(said).filter((kind) => said[kind] && !left.includes(kind));
  if (said.any && !(named.length && left.some(isFault))) mark.ruling = "faulty";
  else if (added.some(isForm)) mark.ruling = "off-task";
  else if (!left.length && said.any === false && said["off-task"] === false) mark.ruling = "usable";
  return mark;
}

// The `labels` and `wrong` that leave an answer as its mark shows it. A mark that only holds a note is no label.
function labelOf(answer, mark) {
  const flags = flagsOf(answer), left = standing(answer, mark).map((flag) => flag.kind);
  const wrong = flags.filter((flag) => mark.wrong.includes(flag.key)), labels = {};
  for (const [kind, found] of Object.entries(answer.label?.labels ?? {})) {
    const upheld = !found || mark.ruling === "faulty" || (mark.ruling === "off-task" && isForm(kind));
    if (upheld && flags.every((flag) => flag.kind !== kind) && (found || !["any", "off-task"].includes(kind))) labels[kind] = found;
  }
  for (const { kind } of wrong) labels[kind] = left.includes(kind);
  if (wrong.some((flag) => isFault(flag.kind))) labels.any = left.some(isFault);
  if (labels["off-task"] === false) for (const kind of left.filter(isForm)) labels[kind] = true;
  Object.assign(labels, { usable: { any: false, "off-task": false }, faulty: { any: true }, "off-task": { "off-task": true } }[mark.ruling]);
  if (answer.label && (!Object.keys(labels).length || "any" in answer.label.labels)) labels.any ??= left.some(isFault);
  const single = wrong.filter((flag) => left.includes(flag.kind)).map((flag) => JSON.parse(flag.key));
  return Object.keys(labels).length ? { labels, ...(single.length && { wrong: single }) } : null;
}

// Whether an answer has a mark that the stored labels do not yet say.
function isPending(item, answer) {
  const mark = marks.get(markKey(item, answer));
  const says = (each) => JSON.stringify([flagsOf(answer).map((flag) => each.wrong.includes(flag.key)), markedOutcome(answer, each), each.spans, each.note]);
  return Boolean(mark && labelOf(answer, mark)) && (!answer.label || says(mark) !== says(storedMark(answer)));
}

const isLabelled = (item) => answersOf(item).some((answer) => answer.label || isPending(item, answer));

function newLabels() {
  const ids = new Set([...marks.keys()].map((key) => key.slice(key.indexOf(" ") + 1)));
  return [...ids].flatMap((id) => casesById.get(id)?.arms.flatMap((result, arm) => result.answers.flatMap((answer, seed) => {
    const item = casesById.get(id);
    if (!isPending(item, answer)) return [];
    const mark = markOf(item, answer), name = data.arms[arm].seeds[seed].name;
    const drawn = answer.label?.random && (answer.label.arm ?? name) === name;
    const rest = { ...(mark.spans.length && { spans: mark.spans }), ...(mark.note && { note: mark.note.toWellFormed() }), ...(drawn && { random: true }) };
    return [{ id, arm: name, ...labelOf(answer, mark), ...rest, answer: answer.hash }];
  })) ?? []);
}

// The stored labels go first, so the file is complete on its own. Of a repeated line, only the last counts.
function exportLabels() {
  const lines = [...data.labels, ...newLabels()].map((row) => `${JSON.stringify(row)}\n`);
  const href = URL.createObjectURL(new Blob([...new Set(lines.reverse())].reverse(), { type: "application/jsonl" }));
  element("a", { href, download: "labels.jsonl" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
