// The cases, as browser.py packs them. An answer's spans count code points, as Python does.
const data = JSON.parse(byId("data").textContent);
data.kinds.any = { group: "grounding", label: "any fault" };
data.kinds["off-task"] = { group: "form", label: "off-task" };

function unpack(block) {
  if (typeof block !== "string") return block;
  const packed = atob(block), bytes = new Uint8Array(packed.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = packed.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const cases = (await Promise.all(data.blocks.splice(0).map(unpack))).flat();
const casesById = new Map(cases.map((item) => [item.id, item]));
const answersOf = (item) => item.arms.flatMap((result) => result.answers);

const isFault = (kind) => data.kinds[kind]?.group === "grounding";
const isForm = (kind) => data.kinds[kind]?.group === "form";

function checksOf(answer) {
  return answer.checks.map(([start, end, kind, reason, source]) => (
    { start, end, kind, reason, source, key: JSON.stringify([kind, start, end]) }));
}

// The findings that count against an answer, faults first.
function flagsOf(answer) {
  const checks = checksOf(answer);
  return [isFault, isForm].flatMap((test) => checks.filter((check) => test(check.kind)));
}

// An arm's outcome on a case, with the stored labels; over several seeds, the gravest.
const outcomeOf = ({ shares }) => ["faulty", "off-task"].find((outcome) => shares[outcome]) ?? "usable";

function changeOf(item, pair) {
  if (!item.graded) return "not graded";
  const [before, after] = pair.map((arm) => item.arms[arm].shares.unusable ?? 0);
  if (after === undefined) return outcomeOf(item.arms[pair[0]]);
  return after > before ? "broken" : after < before ? "fixed" : after ? "still unusable" : "clean";
}

// The counts of fixed cases take in those that only more seeds got right. The tag does not.
function changeTag(item, pair) {
  const change = changeOf(item, pair);
  return change === "fixed" && item.arms[pair[1]].shares.unusable ? tag("improved", "fair") : tag(change);
}
