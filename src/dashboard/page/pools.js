// The list of pools, the chosen one's explanation, and recent decisions.

import { figure, sparkline } from "./chart.js";
import { bar, html, number, part, sentence, show, span } from "./dom.js";

/** @type {Health[]} */
const worstFirst = ["blocked", "unknown", "waiting", "limited", "ok", "deleting", "paused"];
const names = new Intl.Collator("en", { numeric: true });

/** @param {Pool[]} pools */
export const byUrgency = (pools) =>
  pools.toSorted((a, b) => worstFirst.indexOf(a.state) - worstFirst.indexOf(b.state) || names.compare(a.id, b.id));

/** @param {Health} state */
const badge = (state) => html("span", `badge ${state}`, state);

/** @param {Pool[]} pools */
export function showTotals(pools) {
  const runnerPools = pools.filter((pool) => pool.kind === "RunnerPool");
  const totals = /** @type {const} */ (["queued", "offered", "reserved", "running"]).map((name) => {
    const sum = runnerPools.reduce((total, pool) => total + (pool[name] ?? 0), 0);
    const isPartial = runnerPools.some((pool) => pool[name] === null);
    return figure(`key ${name}`, name, isPartial ? (sum > 0 ? `${number(sum)} or more` : "unknown") : number(sum));
  });
  show(part("totals"), ...(runnerPools.length > 0 ? totals : []));
}

/**
 * @param {Pool[]} pools
 * @param {Pool | undefined} chosen
 * @param {TimeRange} range
 * @param {(pool: Pool) => string} linkTo
 */
export function showPools(pools, chosen, range, linkTo) {
  const rows = pools.map((pool) => {
    const row = html(
      "a",
      "pool",
      html("span", "name", html("span", "muted", `${pool.namespace}/`), pool.name),
      sparkline(pool, range),
      html("span", "muted note", badge(pool.state), pool.headline.replace(/ wanted$/, "")),
    );
    row.href = linkTo(pool);
    row.dataset.key = pool.id;
    if (pool === chosen) row.setAttribute("aria-current", "true");
    return row;
  });
  show(part("pools"), ...(rows.length > 0 ? rows : [html("p", "muted", "No pool matches.")]));
}

/**
 * Remedies mark commands with backticks.
 * @param {string} text
 */
const withCode = (text) => text.split("`").map((piece, index) => (index % 2 ? html("code", "", piece) : piece));

/** @param {NodeCause[]} causes */
function census(causes) {
  const whole = causes.reduce((sum, { count }) => sum + count, 0);
  const rows = causes.map(({ cause, count, text, examples }) => {
    const words = html("span", "", text, html("span", "muted", `, such as ${examples.join(", ")}`));
    return html("li", "", html("b", "", number(count)), bar([[cause, count]], whole), words);
  });
  return html("ul", "census", ...rows);
}

/** @param {Finding} finding */
function findingView(finding) {
  const view = html("article", `finding ${finding.state}`, html("h3", "", finding.reason));
  view.append(html("p", "", sentence(finding.message)));
  if (finding.nodes.length > 0) view.append(census(finding.nodes));
  view.append(html("h4", "", finding.state === "ok" ? "What to do" : "What would lift it"));
  view.append(html("ul", "remedies", ...finding.remedies.map((remedy) => html("li", "", ...withCode(remedy)))));
  if (finding.detail) view.append(html("p", "muted detail", finding.detail));
  return view;
}

/** @param {Pool} pool */
export function showExplanation(pool) {
  show(part("pool-name"), pool.name, " ", html("small", "", `${pool.kind} in ${pool.namespace}`));
  show(part("pool-state"), badge(pool.state));
  show(part("pool-headline"), pool.headline);
  const views = pool.findings.map(findingView);
  if (pool.state === "ok") {
    const words = html("p", "", "The pool has all the room that it wants.");
    views.unshift(html("article", "finding ok", html("h3", "", "Nothing is held back"), words));
  }
  const { fair, used, borrowed, text } = pool.share;
  if (fair !== null) {
    const parts = bar(
      [
        ["ok", used - borrowed],
        ["waiting", borrowed],
      ],
      Math.max(fair, used, 1),
    );
    views.push(html("article", "finding share", html("h3", "", "Share"), parts, html("p", "", sentence(text))));
  }
  show(part("findings"), ...views);
}

/** @param {Decision[]} decisions */
export function showDecisions(decisions) {
  const rows = decisions.map(({ secondsAgo, pool, kind, text }) =>
    html(
      "li",
      kind,
      html("span", "muted age", span(secondsAgo)),
      html("span", "what", html("b", "", pool), " ", html("bdi", "", text)),
    ),
  );
  show(part("decisions"), ...(rows.length > 0 ? rows : [html("li", "muted none", "None yet.")]));
}
