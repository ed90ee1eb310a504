// Polls the operator while the page is visible.

import { addressWith, choices, choose } from "./address.js";
import { Chart } from "./chart.js";
import { find, html, part, sentence, show, span } from "./dom.js";
import { NodeMap, showGroups, showNode } from "./nodes.js";
import { byUrgency, showDecisions, showExplanation, showPools, showTotals } from "./pools.js";
import { Records } from "./records.js";

const patience = 10_000;

const poolFilter = find("pool-filter", HTMLInputElement);
const nodeFilter = find("node-filter", HTMLInputElement);
const focus = find("focus", HTMLInputElement);
const resource = find("resource", HTMLSelectElement);
const rangeButtons = part("ranges").querySelectorAll("button");
const darkScheme = matchMedia("(prefers-color-scheme: dark)");
const chart = new Chart();
const map = new NodeMap((name) => choose("node", name));
const records = new Records();

/** @type {State | undefined} */
let state;
let heardAt = 0;
let timer = 0;
let request = new AbortController();

/** @param {ActiveState} current */
function renderPools({ pools, range }) {
  const sorted = byUrgency(pools);
  const wanted = choices().get("pool");
  const pool = sorted.find(({ id }) => id === wanted) ?? (wanted ? undefined : sorted[0]);
  part("main").classList.toggle("no-pools", sorted.length === 0);
  part("pool-card").hidden = !pool;
  part("missing").hidden = Boolean(pool || !wanted);
  show(part("missing"), `There is no pool named ${wanted}. Choose one from the list.`);
  // So it stays on show when another becomes worse.
  if (pool && !wanted) history.replaceState(null, "", addressWith("pool", pool.id));
  const filter = poolFilter.value.trim().toLowerCase();
  const matching = sorted.filter((each) => each.id.includes(filter) || each.state === filter);
  showPools(matching, pool, range, ({ id }) => addressWith("pool", id));
  if (!pool) return;
  showExplanation(pool);
  chart.update(pool, range);
  for (const button of rangeButtons) button.ariaPressed = String(button.value === range.name);
  show(part("decisions-scope"), choices().has("focus") ? pool.name : "all pools");
}

/** @param {string} current */
function showViews(current) {
  const links = Object.entries({ "": "Pools", jobs: "Jobs", usage: "Usage" }).map(([view, label]) => {
    const link = html("a", "", label);
    link.href = addressWith("view", view);
    if (view === current) link.setAttribute("aria-current", "page");
    return link;
  });
  show(part("views"), ...links);
}

function render() {
  if (!state) return;
  const view = choices().get("view") ?? "";
  const isOnRecords = view === "jobs" || view === "usage";
  showViews(isOnRecords ? view : "");
  show(part("version"), state.version);
  part("standby").hidden = state.active;
  part("main").hidden = !state.active || isOnRecords;
  part("records").hidden = !state.active || !isOnRecords;
  part("empty").hidden = !state.active || state.pools.length > 0 || isOnRecords;
  part("missing").hidden = true;
  showTotals(state.active ? state.pools : []);
  if (!state.active) return;
  if (isOnRecords) return records.update(view);
  renderPools(state);
  focus.checked = choices().has("focus");
  show(resource, ...state.nodes.resources.map((name) => html("option", "", name)));
  if (document.activeElement !== resource) resource.value = state.nodes.resource;
  map.update(state.nodes, nodeFilter.value.trim().toLowerCase(), choices().get("node") ?? "");
  showNode(state.node);
  showGroups(state.groups);
  showDecisions(state.decisions);
}

/** @param {State | undefined} answer */
function showLink(answer) {
  const age = heardAt ? `; these figures are ${span((Date.now() - heardAt) / 1000)} old` : "";
  const staleness = answer?.active && answer.stale;
  const alarm = answer ? staleness && `${sentence(staleness)}. No job is taken.` : `No answer from the operator${age}.`;
  document.body.classList.toggle("stale", Boolean(alarm));
  show(part("link"), answer ? (staleness ? "Cluster out of sight" : "Live") : "No answer");
  part("alarm").hidden = !alarm;
  show(part("alarm"), alarm || "");
}

async function poll() {
  clearTimeout(timer);
  request.abort();
  if (document.hidden) return;
  request = new AbortController();
  const { signal } = request;
  const query = choices();
  if (query.has("focus")) query.set("focus", query.get("pool") ?? "");
  const started = performance.now();
  /** @type {State | undefined} */
  const answer = await fetch(`api/state?${query}`, { signal: AbortSignal.any([signal, AbortSignal.timeout(patience)]) })
    .then((response) => (response.ok ? response.json() : undefined))
    .catch(() => undefined);
  if (signal.aborted) return;
  // The operator answers from the loop that also runs the pools, so a costly answer is asked for less often.
  timer = setTimeout(poll, Math.min(5000, Math.max(1000, 20 * (performance.now() - started))));
  showLink(answer);
  if (!answer) return;
  state = answer;
  heardAt = Date.now();
  const drawing = performance.now();
  render();
  performance.clearMeasures("render");
  performance.measure("render", { start: drawing });
}

// The theme is the visitor's, and no part of a view.
function applyTheme() {
  document.documentElement.className = localStorage.getItem("theme") ?? (darkScheme.matches ? "dark" : "light");
  render();
}

part("theme").addEventListener("click", () => {
  const toDark = document.documentElement.className !== "dark";
  if (toDark === darkScheme.matches) localStorage.removeItem("theme");
  else localStorage.setItem("theme", toDark ? "dark" : "light");
  applyTheme();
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
  records.takeTickets();
  render();
  poll();
});
records.takeTickets();
applyTheme();
poll();
