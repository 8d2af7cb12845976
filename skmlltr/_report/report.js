// The controls, the address, and what other amounts of a limit would buy.

const SLIDER_STOPS = [0, 0.1, 0.2, 0.3, 0.5, 0.75, 1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50];
const USUAL_DROPS = [0.5, 1, 2, 5, 10, 20];
const PAUSE = 800; // milliseconds without a key, after which Back returns to what was typed
const SECTIONS = [showSummary, showWarnings, showLimits, showBreakdowns, showModels, showCommands, showTechnical];

let state;
let active = 0; // the limit that was touched last, which the chart follows
let view = null;
let lastInput = -Infinity;

function fillMenu(menu, values, wordsOf, chosen) {
  menu.replaceChildren(...values.map((value) => new Option(wordsOf(value), value, false, value === chosen)));
}

function limitRow(limit, at) {
  const row = byId("limit-row").content.firstElementChild.cloneNode(true);
  const field = (name) => row.querySelector(`[name=${name}]`);
  const placeName = (place) =>
    ({ all: "over all searches", each: `in each ${SEGMENT}` })[place] ?? `in ${segmentName(place)}`;
  fillMenu(field("label"), LABELS, labelName, limit.label);
  fillMenu(field("kind"), kindsFor(limit.label), (kind) => KIND_WORDS[kind], limit.kind);
  fillMenu(field("place"), PLACES, placeName, limit.place);
  field("place").hidden = PLACES.length === 1;
  field("amount").value = limit.amount;
  field("slider").max = SLIDER_STOPS.length - 1;
  field("slider").hidden = row.querySelector(".unit").hidden = !isRelative(limit);
  for (const control of row.querySelectorAll("[name]")) control.dataset.key = `${control.name} ${at}`;
  row.dataset.limit = at;
  return row;
}

function showControls() {
  const confidenceWords = (level) => (level === "none" ? "trust the estimates" : `${percent(level)} sure`);
  fillMenu(byId("primary"), data.fixedPrimary ? [data.opening.primary] : LABELS, labelName, state.primary);
  fillMenu(byId("confidence"), CONFIDENCES, confidenceWords, state.confidence);
  byId("primary").disabled = data.fixedPrimary;
  byId("limit-rows").replaceChildren(...state.limits.map(limitRow));
}

function newLimit() {
  const free = LABELS.find((label) => label !== state.primary && !state.limits.some((limit) => limit.label === label));
  return withKind({ label: free ?? state.limits[0]?.label ?? state.primary, place: "all" });
}

// With a kind that its label allows, and an amount to start from.
function withKind(limit) {
  const kinds = kindsFor(limit.label);
  const kind = kinds.includes(limit.kind) ? limit.kind : kinds[0];
  const level =
    figures.means[axisOf({ kind, label: Number(limit.label) })][data.references[0]?.[1] ?? data.candidates[0]];
  return { ...limit, kind, amount: isRelative({ kind }) ? "2" : String(Number(level.toPrecision(3))) };
}

const isSameLimit = (one, other) =>
  ["label", "kind", "place"].every((name) => String(one[name]) === String(other?.[name]));

// The limit along the chart. Without one, it is another label with no line.
function chartedLimit(goal) {
  const others = goal.limits.filter(({ label }) => label !== goal.primary);
  const label = primaryFirst(goal)[1];
  return (
    others.find((limit) => isSameLimit(limit, state.limits[active])) ??
    others[0] ??
    (label === undefined ? null : { kind: "max_drop", label, amount: NaN, place: "all" })
  );
}

function amountsToTry(limit) {
  const across = acrossOf(limit);
  const positions = CANDIDATE_PICKS.map(across.of);
  const [safest, boldest] = [Math.min(...positions), Math.max(...positions)];
  if (limit.kind === "max_drop") return USUAL_DROPS.filter((_, at) => at < 3 || USUAL_DROPS[at - 1] < 100 * boldest);
  if (limit.kind === "min_gain") return evenTicks(0, Math.max(-100 * safest, 1), 5);
  return evenTicks(safest, boldest, 5).map((position) => -signOf(limit) * position || 0);
}

const outcomeOf = remembered((tried) => {
  try {
    const { verdict, gain } = certify(readGoal(tried)).certificate;
    return { verdict, gain };
  } catch (error) {
    if (error instanceof Refusal) return { verdict: "keep" };
    throw error;
  }
});

// Each row is a whole certification, so the rows are filled one at a time after the rest is drawn.
async function showAlternatives(own, limit) {
  const { goal } = own;
  const box = byId("alternatives");
  const at = state.limits.findIndex((typed) => isSameLimit(typed, limit));
  box.hidden = at < 0;
  box.ariaBusy = String(at >= 0);
  if (at < 0) return;
  const amounts = [...new Set([...amountsToTry(limit), limit.number])].sort((a, b) => a - b);
  const rows = amounts.map((number) => {
    const attributes = { type: "button", "data-try": number, "data-limit": at, "data-key": `try ${number}` };
    const button = element("button", attributes, limitAmount({ ...limit, number }));
    return { cells: [[button], ["\u2026"], [""], [badge("\u2026", "")]], isCurrent: number === limit.number };
  });
  const where = limit.place === "each" ? ` in each ${SEGMENT}` : placeWords({ limit, segments: [limit.place] });
  const condition = `If ${labelName(limit.label)}${where} ${KIND_WORDS[limit.kind]}`;
  box.replaceChildren(table([condition, unitOf(goal.primary), "Interval", "Verdict"], rows));
  const cells = [...box.querySelectorAll("tbody tr")].map((row) => row.cells);
  for (const [row, number] of amounts.entries()) {
    await new Promise((resume) => setTimeout(resume));
    if (view !== own) return;
    const limits = state.limits.with(at, { ...state.limits[at], amount: String(number) });
    const { verdict, gain } = outcomeOf({ ...state, limits });
    const isOffered = gain && verdict !== "keep";
    const change = isOffered && element("span", { class: "change" }, amountWords(gain.amount, goal.primary));
    cells[row][1].replaceChildren(change || "no gain");
    cells[row][2].replaceChildren(isOffered ? amountRange(gain.interval, goal.primary) : "");
    cells[row][3].replaceChildren(verdictBadge(verdict));
  }
  box.ariaBusy = "false";
}

function showCurve() {
  const limit = view && data.candidates.length > 1 && chartedLimit(view.goal);
  byId("curve").hidden = !limit;
  byId("alternatives").hidden ||= !limit;
  if (limit) drawChart(view, limit);
  return limit;
}

function show() {
  for (const row of byId("limit-rows").children) {
    const typed = parseFloat(state.limits[row.dataset.limit].amount.replace(",", "."));
    const slider = row.querySelector("[name=slider]");
    slider.value = argmin(SLIDER_STOPS.map((stop) => Math.abs(stop - typed)));
    slider.ariaValueText = `${typed}%`;
  }
  byId("example").hidden = !data.isExample || addressOf(state) !== addressOf(data.opening);
  byId("problem").textContent = "";
  try {
    view = viewOf(readGoal(state));
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    view = null;
    showVerdict("none", "No verdict yet", error.message);
    byId("problem").textContent = error.message;
    return;
  }
  for (const showSection of SECTIONS) showSection(view);
  const limit = showCurve();
  if (limit) showAlternatives(view, limit);
}

// Draws again after a change. The control in use keeps the focus, and its place on the screen.
function changed({ typing = false } = {}) {
  const { key } = document.activeElement.dataset;
  const top = document.activeElement.getBoundingClientRect().top;
  delete state.unreadable;
  if (!data.inNotebook && addressOf(state) !== location.hash) {
    history[typing && performance.now() - lastInput < PAUSE ? "replaceState" : "pushState"](null, "", addressOf(state));
  }
  if (!typing) showControls();
  show();
  lastInput = typing ? performance.now() : -Infinity;
  const control = key && document.querySelector(`[data-key="${key}"]`);
  control?.focus({ preventScroll: true });
  if (control) scrollBy(0, control.getBoundingClientRect().top - top);
}

function onInput({ target }) {
  const row = target.closest("[data-limit]");
  if (!row) {
    const former = state.primary;
    state[target.id] = target.value;
    // A limit on the new primary label moves to the label that it replaces.
    const isMoved = ({ label, kind }) => former !== state.primary && label === state.primary && kind === "max_drop";
    state.limits = state.limits.map((limit) =>
      isMoved(limit) && kindsFor(former).includes(limit.kind) ? { ...limit, label: former } : limit,
    );
    return changed();
  }
  if (active !== Number(row.dataset.limit)) lastInput = -Infinity;
  active = Number(row.dataset.limit);
  const limit = state.limits[active];
  if (target.name === "slider")
    limit.amount = row.querySelector("[name=amount]").value = String(SLIDER_STOPS[target.value]);
  else limit[target.name] = target.value;
  if (target.name === "label" || target.name === "kind") state.limits[active] = withKind(limit);
  changed({ typing: target.tagName === "INPUT" });
}

async function copy(button) {
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Press Ctrl+C"; // a notebook's frame has no clipboard
  }
  button.onblur = () => (button.textContent = "Copy");
}

function onClick({ target }) {
  if (target.tagName !== "BUTTON") return;
  if (target.matches(".copy")) return copy(target);
  active = Number(target.closest("[data-limit]")?.dataset.limit ?? state.limits.length);
  if (target.id === "add") state.limits.push(newLimit());
  if (target.id === "reset") state = stateAt("");
  if (target.name === "remove") state.limits.splice(active, 1);
  if (target.dataset.try) state.limits[active].amount = target.dataset.try;
  changed();
  if (target.name === "remove") byId("add").focus();
}

function openAddress() {
  state = stateAt(location.hash);
  lastInput = -Infinity;
  showControls();
  show();
}

const ready = readFigures().then(() => {
  fillMenu(byId("engine"), Object.keys(data.engines), (engine) => engine);
  byId("measures").append(
    ...data.labels.map((_, label) => element("li", {}, `${labelName(label)} is ${measureWords(label)}.`)),
  );
  byId("controls").addEventListener("input", onInput);
  byId("controls").addEventListener("change", () => (lastInput = -Infinity));
  byId("engine").addEventListener("input", () => showCommands(view));
  addEventListener("click", onClick);
  addEventListener("popstate", openAddress);
  addEventListener("resize", showCurve);
  openAddress();
});
