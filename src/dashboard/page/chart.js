// A pool's figures over time.

import { html, number, part, show, span, svg } from "./dom.js";

const series = /** @type {const} */ ([
  { name: "queued", column: 1 },
  { name: "offered", column: 2 },
  { name: "reserved", column: 3 },
  { name: "running", column: 4 },
]);
const margin = { left: 38, right: 10, top: 8, bottom: 20 };
const height = 250;

/** @param {Pool} pool */
const seriesOf = (pool) => (pool.kind === "WorkerPool" ? series.slice(2) : series);

/** @param {Pool} pool */
const peakOf = (pool) => Math.max(1, ...pool.history.flatMap((point) => point.slice(1)));

/**
 * A short history is stretched, so that a new process shows more than a sliver.
 * @param {Pool} pool
 * @param {TimeRange} range
 */
const firstStep = (pool, range) => Math.min(pool.history[0]?.[0] ?? 0, range.steps - 30);

/**
 * The lowest round top for an axis that has a whole number at its middle.
 * @param {number} peak
 */
function axisTop(peak) {
  const power = 10 ** Math.floor(Math.log10(peak));
  const tops = [10, 12, 16, 20, 30, 40, 60, 80, 100].map((tenths) => (tenths * power) / 10);
  return tops.find((top) => top >= peak && top % 2 === 0) ?? peak;
}

/**
 * Steps, since a count jumps and does not glide.
 * @param {Pool} pool
 * @param {number} steps
 * @param {(step: number) => number} x
 * @param {(value: number) => number} y
 */
function lines(pool, steps, x, y) {
  return seriesOf(pool).flatMap(({ name, column }) => {
    let line = "";
    let area = "";
    let isDrawing = false;
    for (const [index, point] of pool.history.entries()) {
      // What is not known is below zero, and leaves a gap.
      if (point[column] >= 0) {
        const from = x(point[0]).toFixed(1);
        const to = x(pool.history[index + 1]?.[0] ?? steps).toFixed(1);
        const level = y(point[column]).toFixed(1);
        line += `${isDrawing ? "V" : `M${from} `}${level}H${to}`;
        area += `M${from} ${y(0)}V${level}H${to}V${y(0)}Z`;
      }
      isDrawing = point[column] >= 0;
    }
    const paths = line ? [svg("path", { class: `line ${name}`, d: line })] : [];
    return name === "running" && line ? [svg("path", { class: "area running", d: area }), ...paths] : paths;
  });
}

/**
 * @param {Pool} pool
 * @param {TimeRange} range
 */
export function sparkline(pool, range) {
  const peak = peakOf(pool);
  const first = firstStep(pool, range);
  const paths = lines(
    pool,
    range.steps,
    (step) => (72 * (step - first)) / (range.steps - first),
    (value) => 27 - (26 * value) / peak,
  );
  return svg("svg", { class: "spark", viewBox: "0 0 72 28", "aria-hidden": "true" }, ...paths);
}

export class Chart {
  #element = part("chart");
  /** @type {{pool: Pool, range: TimeRange} | undefined} */
  #shown;
  /** @type {number | undefined} */
  #pointer;

  constructor() {
    this.#element.addEventListener("pointermove", (event) => {
      this.#pointer = event.clientX - this.#element.getBoundingClientRect().left;
      this.#draw();
    });
    this.#element.addEventListener("pointerleave", () => {
      this.#pointer = undefined;
      this.#draw();
    });
  }

  /**
   * @param {Pool} pool
   * @param {TimeRange} range
   */
  update(pool, range) {
    this.#shown = { pool, range };
    this.#draw();
  }

  #draw() {
    if (!this.#shown) return;
    const { pool, range } = this.#shown;
    const width = this.#element.clientWidth;
    const first = firstStep(pool, range);
    const stepWidth = (width - margin.left - margin.right) / (range.steps - first);
    const top = axisTop(peakOf(pool));
    const x = (/** @type {number} */ step) => margin.left + (step - first) * stepWidth;
    const y = (/** @type {number} */ value) => margin.top + (height - margin.top - margin.bottom) * (1 - value / top);
    const ago = (/** @type {number} */ step) => `${span((range.steps - step) * range.stepSeconds)} ago`;

    const marks = [0, top / 2, top].flatMap((value) => [
      svg("path", { class: "grid", d: `M${x(first)} ${Math.round(y(value)) + 0.5}H${x(range.steps)}` }),
      svg("text", { x: x(first) - 6, y: y(value) + 4, "text-anchor": "end" }, number(value)),
    ]);
    marks.push(svg("text", { x: x(first), y: height - 4 }, ago(first)));
    marks.push(svg("text", { x: x(range.steps), y: height - 4, "text-anchor": "end" }, "now"));
    marks.push(...lines(pool, range.steps, x, y));

    const step = first + Math.floor(((this.#pointer ?? -1) - margin.left) / stepWidth);
    const point = step < range.steps ? pool.history.findLast(([start]) => start <= step) : undefined;
    if (point) marks.push(svg("path", { class: "cursor", d: `M${x(step + 0.5)} ${y(top)}V${y(0)}` }));
    show(this.#element, svg("svg", { width, height }, ...marks));

    const figures = seriesOf(pool).map(({ name, column }) => {
      const label = pool.kind === "WorkerPool" && name === "running" ? "ready" : name;
      const value = point ? point[column] : (pool[name] ?? -1);
      return figure(`key ${name}`, label, value < 0 ? "unknown" : number(value));
    });
    const ceiling = pool.ceiling === null ? "none" : number(pool.ceiling);
    show(part("figures"), ...figures, point ? figure("", "peak", ago(step)) : figure("", "ceiling", ceiling));
  }
}

/**
 * @param {string} className
 * @param {string} label
 * @param {string} value
 */
export function figure(className, label, value) {
  return html("div", "", html("dt", className, label), html("dd", "", value));
}
