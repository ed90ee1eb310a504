// Polls the operator while the page is visible. What is chosen lives in the address, so a view can be shared.

import { Chart } from "./chart.js";
import { find, html, part, show, span } from "./dom.js";
import { NodeMap, showNode } from "./nodes.js";
import { byUrgency, showDecisions, showExplanation, showPools, showTotals } from "./pools.js";

const patience = 10_000;

const poolFilter = find("pool-filter", HTMLInputElement);
const nodeFilter = find("node-filter", HTMLInputElement);
const focus = find("focus", HTMLInputElement);
const resource = find("resource", HTMLSelectElement);
const rangeButtons = part("ranges").querySelectorAll("button");
const darkScheme = matchMedia("(prefers-color-scheme: dark)");
const chart = new Chart();
const map = new NodeMap((name) => choose("node", name));

/** @type {State | undefined} */
let state;
let heardAt = 0;
let timer = 0;
let request = new AbortController();
/** The pool on show stays there when another becomes worse. */
let shownPool = "";

const choices = () => new URLSearchParams(location.hash.slice(1));

/**
 * @param {string} name
 * @param {string} value Empty for the default.
 */
function addressWith(name, value) {
  const changed = choices();
  if (value) changed.set(name, value);
  else changed.delete(name);
  return `#${changed}`;
}

/**
 * @param {string} name
 * @param {string} value
 */
function choose(name, value) {
  location.replace(addressWith(name, value));
}

/** @param {ActiveState} current */
function renderPools({ pools, range }) {
  const sorted = byUrgency(pools);
  const pool = sorted.find(({ id }) => id === (choices().get("pool") ?? shownPool)) ?? sorted[0];
  part("main").classList.toggle("no-pools", !pool);
  if (!pool) return;
  shownPool = pool.id;
  const filter = poolFilter.value.trim().toLowerCase();
  const matching = sorted.filter((each) => each.id.includes(filter) || each.state === filter);
  showPools(matching, pool, range, ({ id }) => addressWith("pool", id));
  showExplanation(pool);
  chart.update(pool, range);
  for (const button of rangeButtons) button.ariaPressed = String(button.value === range.name);
  show(part("decisions-scope"), choices().has("focus") ? pool.name : "all pools");
}

function render() {
  if (!state) return;
  show(part("version"), state.version);
  part("standby").hidden = state.active;
  part("main").hidden = !state.active;
  part("empty").hidden = !state.active || state.pools.length > 0;
  showTotals(state.active ? state.pools : []);
  if (!state.active) return;
  renderPools(state);
  focus.checked = choices().has("focus");
  show(resource, ...state.nodes.resources.map((name) => html("option", "", name)));
  if (document.activeElement !== resource) resource.value = state.nodes.resource;
  map.update(state.nodes, nodeFilter.value.trim().toLowerCase(), choices().get("node") ?? "");
  showNode(state.node);
  showDecisions(state.decisions);
}

/** @param {boolean} live */
function showLink(live) {
  document.body.classList.toggle("stale", !live);
  const age = heardAt ? `; these figures are ${span((Date.now() - heardAt) / 1000)} old` : "";
  show(part("link"), live ? "Live" : `No answer${age}`);
}

async function poll() {
  clearTimeout(timer);
  request.abort();
  if (document.hidden) return;
  request = new AbortController();
  const { signal } = request;
  const query = choices();
  if (query.has("focus")) query.set("focus", query.get("pool") ?? shownPool);
  const started = performance.now();
  /** @type {State | undefined} */
  const answer = await fetch(`api/state?${query}`, { signal: AbortSignal.any([signal, AbortSignal.timeout(patience)]) })
    .then((response) => (response.ok ? response.json() : undefined))
    .catch(() => undefined);
  if (signal.aborted) return;
  // The operator answers from the loop that also runs the pools, so a costly answer is asked for less often.
  timer = setTimeout(poll, Math.min(5000, Math.max(1000, 20 * (performance.now() - started))));
  showLink(answer !== undefined);
  if (!answer) return;
  state = answer;
  heardAt = Date.now();
  const drawing = performance.now();
  render();
  performance.clearMeasures("render");
  performance.measure("render", { start: drawing });
}

function applyTheme() {
  document.documentElement.className = choices().get("theme") ?? "";
  if (!choices().has("theme") && darkScheme.matches) document.documentElement.className = "dark";
  render();
}

part("theme").addEventListener("click", () => {
  const toDark = document.documentElement.className !== "dark";
  const other = toDark ? "dark" : "light";
  choose("theme", toDark === darkScheme.matches ? "" : other);
});
for (const button of rangeButtons) button.addEventListener("click", () => choose("range", button.value));
focus.addEventListener("change", () => choose("focus", focus.checked ? "on" : ""));
resource.addEventListener("change", () => choose("resource", resource.value));
poolFilter.addEventListener("input", render);
nodeFilter.addEventListener("input", render);
darkScheme.addEventListener("change", applyTheme);
document.addEventListener("visibilitychange", poll);
addEventListener("resize", render);
addEventListener("hashchange", () => {
  applyTheme();
  poll();
});
applyTheme();
poll();
