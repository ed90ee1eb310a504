// The map of nodes. It is one canvas, so that thousands of nodes cost the page no elements.

import { bar, find, html, number, part, sentence, show } from "./dom.js";

const tallest = 280;
const labelHeight = 18;

/**
 * @param {string} resource
 * @param {number} value
 */
function amount(resource, value) {
  if (resource === "cpu") return `${number(value)} CPU`;
  if (!/^(memory|ephemeral-storage|hugepages-.*)$/.test(resource) || value === 0) return number(value);
  const power = Math.max(0, Math.min(5, Math.floor(Math.log2(value) / 10)));
  return `${number(value / 1024 ** power)}${["", "Ki", "Mi", "Gi", "Ti", "Pi"][power]}`;
}

/**
 * @param {Room} room
 * @returns {[className: string, amount: number][]}
 */
function shares([, state, allocatable, jobs, reserved, others]) {
  return [
    ["running", jobs],
    ["reserved", reserved],
    ["others", others],
    [state ? "closed" : "free", Math.max(0, allocatable - jobs - reserved - others)],
  ];
}

/** @type {Record<string, string>} */
const words = { running: "for jobs", reserved: "reserved", others: "for others", free: "free", closed: "out of use" };

/**
 * The largest tiles with which all nodes fit. A few nodes get wide tiles with their names.
 * @param {number} count
 * @param {number} width
 */
function layOut(count, width) {
  const across = Math.max(1, Math.floor(width / 120));
  if (Math.ceil(count / across) * 72 <= tallest) {
    return { columns: across, width: Math.floor(width / across), height: 72, gap: 8, named: true };
  }
  let size = 44;
  while (size > 6 && Math.ceil(count / Math.floor(width / size)) * size > tallest) size--;
  const columns = Math.max(1, Math.floor(width / size));
  return { columns, width: size, height: size, gap: Math.ceil(size / 12), named: false };
}

/**
 * Long names lose the words that all have in common, as clouds' names do at either end.
 * @param {string[]} names
 */
function distinct(names) {
  const parts = names.map((name) => name.split(/(?<=[-.])/));
  const isCommon = (/** @type {string} */ word) => parts.length > 1 && parts.every((each) => each.includes(word));
  return names.map((name, index) => {
    if (name.length <= 16) return name;
    return (parts[index] ?? [])
      .map((word) => (isCommon(word) && word.length > 3 ? "…" : word))
      .join("")
      .replace(/…+/g, "…");
  });
}

export class NodeMap {
  #canvas = find("map", HTMLCanvasElement);
  /** @type {Room[]} */
  #rows = [];
  #resource = "";
  #chosen = "";
  #grid = layOut(0, 0);
  /** @type {number} */
  #hovered = -1;

  /** @param {(name: string) => void} choose */
  constructor(choose) {
    this.#canvas.addEventListener("pointermove", (event) => this.#hover(this.#indexAt(event)));
    this.#canvas.addEventListener("pointerleave", () => this.#hover(-1));
    this.#canvas.addEventListener("click", (event) => {
      const name = this.#rows[this.#indexAt(event)]?.[0] ?? "";
      choose(name === this.#chosen ? "" : name);
    });
    this.#canvas.addEventListener("keydown", (event) => {
      if (event.key === "Escape") choose("");
      const { columns } = this.#grid;
      const move = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
      if (move === undefined) return;
      event.preventDefault();
      const from = this.#rows.findIndex(([name]) => name === this.#chosen);
      const next = this.#rows[from < 0 ? 0 : from + move];
      if (!next) return;
      // A key that repeats is quicker than the answer.
      this.#chosen = next[0];
      choose(next[0]);
    });
  }

  /**
   * @param {Nodes} nodes
   * @param {string} filter
   * @param {string} chosen
   */
  update({ resource, rows }, filter, chosen) {
    this.#rows = rows.filter(([name, state]) => name.includes(filter) || state.includes(filter));
    this.#resource = resource;
    this.#chosen = chosen;
    show(part("node-count"), `${filter ? `${number(this.#rows.length)} of ` : ""}${number(rows.length)}`);
    this.#showLegend();
    this.#draw();
    this.#hover(this.#hovered);
  }

  /** @param {MouseEvent} event */
  #indexAt({ offsetX, offsetY }) {
    const { columns, width, height } = this.#grid;
    const column = Math.floor(offsetX / width);
    return column < columns ? Math.floor(offsetY / height) * columns + column : -1;
  }

  /** @param {number} index */
  #hover(index) {
    this.#hovered = index;
    const room = this.#rows[index];
    let text = this.#rows.length > 0 ? "Each tile is a node. Choose one to see its pods." : "No nodes to show.";
    if (room) {
      const uses = shares(room).map(([name, value]) => `${amount(this.#resource, value)} ${words[name]}`);
      text = `${room[0]}${room[1] ? ` (${room[1]})` : ""}: ${uses.join(", ")}`;
    }
    show(part("node-hover"), text);
  }

  #showLegend() {
    const sums = new Map(Object.keys(words).map((name) => [name, 0]));
    const states = new Map();
    for (const room of this.#rows) {
      for (const [name, value] of shares(room)) sums.set(name, (sums.get(name) ?? 0) + value);
      if (room[1]) states.set(room[1], (states.get(room[1]) ?? 0) + 1);
    }
    const key = (/** @type {string} */ name, /** @type {string} */ value, /** @type {string} */ label) =>
      html("span", `key ${name}`, html("b", "", value), ` ${label}`);
    const why = [...states].map(([state, count]) => `${number(count)} ${state}`).join(", ");
    const keys = [...sums]
      .filter(([name]) => name !== "closed" || why)
      .map(([name, sum]) =>
        key(name, amount(this.#resource, sum), `${words[name]}${name === "closed" ? `: ${why}` : ""}`),
      );
    show(part("node-legend"), ...keys);
  }

  #draw() {
    const canvas = this.#canvas;
    const context = canvas.getContext("2d");
    if (!context) return;
    this.#grid = layOut(this.#rows.length, canvas.clientWidth);
    const { columns, width, height, gap, named } = this.#grid;
    const total = Math.ceil(this.#rows.length / columns) * height;
    canvas.style.height = `${total}px`;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = total * devicePixelRatio;
    context.scale(devicePixelRatio, devicePixelRatio);

    const style = getComputedStyle(canvas);
    const names = [...Object.keys(words), "text", "muted"];
    const colours = new Map(names.map((name) => [name, style.getPropertyValue(`--${name}`)]));
    const use = (/** @type {string} */ name) => {
      context.fillStyle = context.strokeStyle = colours.get(name) ?? "";
    };
    context.font = `12px ${style.fontFamily}`;
    context.lineWidth = 2;
    const labels = named ? distinct(this.#rows.map(([name]) => name)) : [];
    const w = width - gap;
    const h = height - gap - (named ? labelHeight : 0);
    for (const [index, room] of this.#rows.entries()) {
      const [name, state, allocatable] = room;
      const x = (index % columns) * width;
      const y = Math.floor(index / columns) * height;
      use("free");
      context.globalAlpha = allocatable > 0 ? 1 : 0.35;
      context.fillRect(x, y, w, h);
      context.globalAlpha = 1;
      let filled = 0;
      for (const [share, value] of allocatable > 0 ? shares(room) : []) {
        const before = Math.round(filled * h);
        filled = Math.min(1, filled + value / allocatable);
        const after = Math.round(filled * h);
        use(share);
        context.fillRect(x, y + h - after, w, after - before);
      }
      if (state || name === this.#chosen) {
        use(name === this.#chosen ? "text" : "closed");
        context.strokeRect(x + 1, y + 1, w - 2, h - 2);
      }
      if (named) {
        use("muted");
        context.fillText(labels[index] ?? name, x, y + h + 14, w);
      }
    }
  }
}

/** @param {NodeDetail | null} node */
export function showNode(node) {
  if (!node) return show(part("node"));
  const facts = [node.state, ...node.taints].filter(Boolean).join(", ");
  const resources = node.resources.map((room) => {
    const [resource, , allocatable, jobs, reserved, others] = room;
    const use = `${amount(resource, jobs + reserved + others)} of ${amount(resource, allocatable)}`;
    return html("li", "", html("span", "", resource), bar(shares(room), allocatable), html("span", "muted", use));
  });
  const pods = node.pods.map(({ name, role, job }) =>
    html(
      "li",
      `key ${role.endsWith("placeholder") ? "reserved" : "running"}`,
      `${name} `,
      html("bdi", "muted", job || role),
    ),
  );
  show(
    part("node"),
    html("h3", "", node.name, " ", html("small", "", facts)),
    html("ul", "resources", ...resources),
    html("ul", "pods", ...(pods.length > 0 ? pods : [html("li", "muted", "Berth has no pods here.")])),
  );
}

/** @param {Group[]} groups */
export function showGroups(groups) {
  const views = groups.map(({ name, status: { nodes, pods, conditions } }) => {
    const counts = Object.entries(nodes).filter(([state, count]) => state === "ready" || count > 0);
    const figures = counts.map(([state, count]) => `${number(count)} ${state}`);
    if (pods.delayed + pods.unplaced > 0) figures.push(`pods waiting: ${number(pods.delayed + pods.unplaced)}`);
    const obstacle = conditions.find(({ status }) => status !== "True");
    return html(
      "article",
      `finding ${obstacle ? (obstacle.type === "Ready" ? "blocked" : "limited") : "ok"}`,
      html("h3", "", name, " ", html("small", "", "NodeGroup")),
      html("p", "", figures.join(", ")),
      html("p", "muted", obstacle ? sentence(obstacle.message) : ""),
    );
  });
  show(part("groups"), ...views);
}
