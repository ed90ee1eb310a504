// Job search, one job's timeline, and usage. These need the tickets that `berth dashboard` puts in its link.

import { addressWith, choices, choose } from "./address.js";
import { bar, find, html, part, sentence, show } from "./dom.js";

const refreshAfter = { jobs: 5000, usage: 60_000 };

/** @param {number | null} seconds */
function length(seconds) {
  if (seconds === null) return "unknown";
  if (seconds < 60) return `${seconds.toFixed(1)}s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes}m${Math.floor(seconds % 60)}s` : `${Math.floor(minutes / 60)}h${minutes % 60}m`;
}

/** @param {string | undefined} time */
const moment = (time) => (time ? new Date(time).toLocaleString(undefined, { hour12: false }) : "unknown");

/** @param {string | null} text */
const named = (text) => html("bdi", "", text ?? "unknown");

/** @param {Record<string, string> | null} resources */
const amounts = (resources) =>
  Object.entries(resources ?? {})
    .map(([name, amount]) => `${name} ${amount}`)
    .join(", ") || null;

/**
 * @param {string[]} headings
 * @param {(Node | string)[][]} rows
 * @param {number} names How many columns hold text. The others hold figures.
 */
function table(headings, rows, names) {
  const row = (/** @type {"th" | "td"} */ tag, /** @type {(Node | string)[]} */ cells) =>
    html("tr", "", ...cells.map((cell, column) => html(tag, column < names ? "" : "figure", cell)));
  const body = html("tbody", "", ...rows.map((cells) => row("td", cells)));
  return html("div", "table", html("table", "", html("thead", "", row("th", headings)), body));
}

/** @param {Job} job */
const badge = (job) => html("span", `badge ${job.outcome}`, job.cause ?? job.outcome);

/** @param {Job} job */
function jobRow(job) {
  const link = html("a", "", named(job.name));
  link.href = addressWith("job", job.jobId ?? job.runner ?? "");
  link.dataset.key = job.jobId ?? job.runner ?? "";
  const where = `${job.namespace}/${job.pool}`;
  const times = [job.waitedSeconds, job.ranSeconds].map((seconds) => (seconds === null ? "–" : length(seconds)));
  return [link, badge(job), named(job.repository), where, moment(job.timeline[0]?.from), ...times];
}

/** @param {Job} job */
function jobView(job) {
  const whole = job.timeline.reduce((sum, { seconds }) => sum + (seconds ?? 0), 0);
  let before = 0;
  const phases = job.timeline.map(({ phase, seconds }) => {
    const offset = before;
    before += seconds ?? 0;
    const stretch = bar(
      [
        ["free", offset],
        [phase === "running" ? "running" : "queued", seconds ?? 0],
      ],
      whole,
    );
    return html("li", "", html("span", "", sentence(phase)), stretch, html("b", "", length(seconds)));
  });
  const facts = Object.entries({
    Repository: job.repository,
    Workflow: job.workflow,
    Run: job.runUrl,
    Pool: `${job.namespace}/${job.pool}`,
    Runner: job.runner,
    Node: job.node,
    Requests: amounts(job.requests),
    "Peak use": amounts(job.peak),
  }).flatMap(([name, value]) => [html("dt", "", name), html("dd", "", named(value))]);
  const view = html(
    "article",
    `finding ${job.outcome}`,
    html("h3", "", named(job.name), " ", badge(job)),
    html("p", "", job.verdict),
    html("p", "muted", job.remedy.replaceAll("`", "")),
    html("ol", "timeline", ...phases),
    html("dl", "facts", ...facts),
  );
  const log = (job.mishap ?? job.setback)?.log;
  if (log) view.append(html("h4", "", "The end of the runner's log"), html("pre", "", log));
  return view;
}

/** @param {Refusal} refusal */
function refusalView({ error, needsTickets }) {
  if (!needsTickets) return html("p", "muted", sentence(error));
  return html(
    "p",
    "muted",
    "Job records are open to those who may read their pool. For a link that shows that, run ",
    html("code", "", `berth dashboard --url ${location.origin}${location.pathname}`),
  );
}

/**
 * @param {string} view
 * @param {Record<string, string | number>} question
 */
function ask(view, question) {
  const tickets = (sessionStorage.getItem("tickets") ?? "").split(",");
  return fetch(`api/${view}`, { method: "POST", body: JSON.stringify({ ...question, tickets }) })
    .then((response) => response.json())
    .catch(() => ({ error: "the operator did not answer" }));
}

export class Records {
  #search = find("search", HTMLInputElement);
  #selects = ["outcome", "by", "days"].map((id) => find(id, HTMLSelectElement));
  #asked = "";
  #askedAt = 0;

  constructor() {
    let typing = 0;
    this.#search.addEventListener("input", () => {
      clearTimeout(typing);
      typing = setTimeout(() => choose("search", this.#search.value.trim()), 250);
    });
    for (const select of this.#selects) select.addEventListener("change", () => choose(select.id, select.value));
  }

  /** Out of the address, so that a shared link does not carry them. */
  takeTickets() {
    const tickets = choices().get("tickets");
    if (!tickets) return;
    sessionStorage.setItem("tickets", tickets);
    history.replaceState(null, "", addressWith("tickets", ""));
    this.#asked = "";
  }

  /** @param {"jobs" | "usage"} view */
  update(view) {
    if (location.hash === this.#asked && Date.now() < this.#askedAt + refreshAfter[view]) return;
    this.#asked = location.hash;
    this.#askedAt = Date.now();
    const chosen = choices();
    show(part("records-title"), sentence(view));
    if (document.activeElement !== this.#search) this.#search.value = chosen.get("search") ?? "";
    for (const select of this.#selects) select.value = chosen.get(select.id) ?? "";
    for (const id of ["search", "outcome", "job"]) part(id).hidden = view !== "jobs";
    part("by").hidden = view !== "usage";
    const days = Number(chosen.get("days")) || 1;
    if (view === "usage") this.#showUsage(days, chosen.get("by") ?? "repository");
    else this.#showJobs(days, chosen);
  }

  /**
   * @param {number} days
   * @param {URLSearchParams} chosen
   */
  async #showJobs(days, chosen) {
    const asked = this.#asked;
    const id = chosen.get("job") ?? "";
    /** @type {[Jobs | Refusal, Jobs | Refusal | undefined]} */
    const [found, one] = await Promise.all([
      ask("jobs", { days, search: chosen.get("search") ?? "", outcome: chosen.get("outcome") ?? "" }),
      id ? ask("jobs", id.includes("-runner-") ? { search: id } : { job: id }) : undefined,
    ]);
    if (asked !== this.#asked) return;
    const views = one && "items" in one ? one.items.map(jobView) : [];
    if (one && "items" in one && views.length === 0) views.push(html("p", "muted", "That job is not on record."));
    show(part("job"), ...views);
    if ("error" in found) return show(part("results"), refusalView(found));
    const headings = ["Job", "Outcome", "Repository", "Pool", "Queued", "Waited", "Ran"];
    const note = found.more ? "These are the latest. Narrow the search for others." : "";
    show(
      part("results"),
      found.items.length > 0 ? table(headings, found.items.map(jobRow), 5) : html("p", "muted", "No job matches."),
      html("p", "muted", note),
    );
  }

  /**
   * @param {number} days
   * @param {string} by
   */
  async #showUsage(days, by) {
    const asked = this.#asked;
    /** @type {{items: string[][], names: number, isPriced: boolean, notes: string[]} | Refusal} */
    const usage = await ask("usage", { days, by });
    if (asked !== this.#asked) return;
    if ("error" in usage) return show(part("results"), refusalView(usage));
    const [headings = [], ...rows] = usage.items;
    const words = headings.map((heading) =>
      heading.startsWith("cost-")
        ? `Cost, ${heading.slice("cost-".length).toUpperCase()}`
        : sentence(heading.replace("cpu", "CPU").replace("-gib", " GiB")),
    );
    const notes = usage.notes.map((note) => html("p", "muted", note));
    if (!usage.isPriced) {
      const ways = [html("code", "", "history.prices"), " or ", html("code", "", "berth run --dashboard-prices")];
      notes.push(html("p", "muted", "For cost, give your prices to the chart's ", ...ways));
    }
    show(
      part("results"),
      table(
        words,
        rows.map((cells) => cells.map(named)),
        usage.names,
      ),
      ...notes,
    );
  }
}
