// Axes, marks and legends. Users' text reaches the page only as text nodes.

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const range = (length) => Array.from({ length }, (_, index) => index);
const count = (number) => number.toLocaleString("en-US");
const short = (number, digits = 6) => String(Number(number.toPrecision(digits))).replace(/^-/, "−");
const clip = (text, length) => (text.length > length ? `${text.slice(0, Math.max(1, length - 1))}…` : text);

const MISSING_BYTE = 255;
const GREY = "#8a8f98";
const DASHES = ["", "6 3", "7 3 2 3", "2 3"];
const SHAPES = [
  "M-1,0a1,1 0 1,0 2,0a1,1 0 1,0 -2,0",
  "M-.9,-.9h1.8v1.8h-1.8z",
  "M0,-1.2L1.15,.9H-1.15z",
  "M0,-1.25L1.25,0L0,1.25L-1.25,0z",
  "M0,1.2L1.15,-.9H-1.15z",
  "M-.4,-1.2h.8v.8h.8v.8h-.8v.8h-.8v-.8h-.8v-.8h.8z",
];
const cue = (index) => ({
  colour: data.colours[index % data.colours.length],
  dash: DASHES[index % DASHES.length],
  shape: SHAPES[index % SHAPES.length],
});

function unpack(text, Type = Float32Array) {
  const raw = atob(text);
  const bytes = new Uint8Array(raw.length);
  for (let index = 0; index < raw.length; index++) bytes[index] = raw.charCodeAt(index);
  return new Type(bytes.buffer);
}

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** The limits of some arrays, padded, passing over NaN. */
function extent(...arrays) {
  let [low, high] = [Infinity, -Infinity];
  for (const array of arrays)
    for (const value of array) [low, high] = [value < low ? value : low, value > high ? value : high];
  if (low > high) return [0, 1];
  const pad = high - low > 1e-3 ? (high - low) * 0.05 : 0.5;
  return [low - pad, high + pad];
}

function ticks([low, high], about) {
  const rough = (high - low) / Math.max(2, about);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.75);
  const first = Math.ceil(low / step);
  return range(Math.floor(high / step) - first + 1).map((index) => (first + index) * step);
}

function mark(shape, x, y, size, colour, attributes = {}) {
  const transform = `translate(${x},${y}) scale(${size})`;
  return svg("path", {
    d: shape,
    transform,
    fill: colour,
    stroke: "#fff",
    "stroke-width": 0.15,
    ...attributes,
  });
}

/** Draw now, and again whenever the width changes. Returns the function that draws. */
function responsive(box, draw) {
  let width;
  const redraw = () => {
    width = box.clientWidth;
    box.replaceChildren();
    draw(box);
  };
  addEventListener("resize", () => width !== box.clientWidth && redraw());
  redraw();
  return redraw;
}

class Plot {
  /** An axis without `x` or `y` limits is left to the caller. */
  constructor(box, { x, y, axes, height = 300, left = 52, top = 8 }) {
    const width = Math.max(box.clientWidth, 160);
    Object.assign(this, { left, top, right: width - 8, bottom: height - 38, width, height });
    this.svg = svg("svg", { width, height, role: "img", "aria-label": `${axes[1]} against ${axes[0]}` });
    this.node = box.appendChild(html("div", { class: "plot" }, this.svg));
    this.text((left + this.right) / 2, height - 4, axes[0], { class: "title" });
    this.text(0, 0, axes[1], {
      class: "title",
      transform: `translate(11,${(top + this.bottom) / 2}) rotate(-90)`,
    });
    if (!x) return;
    this.x = (value) => left + ((value - x[0]) / (x[1] - x[0])) * (this.right - left);
    this.y = (value) => this.bottom - ((value - y[0]) / (y[1] - y[0])) * (this.bottom - top);
    for (const tick of ticks(y, (this.bottom - top) / 38)) {
      this.add("path", { d: `M${left},${this.y(tick)}H${this.right}`, stroke: "#1c243012" });
      this.text(left - 6, this.y(tick) + 4, y[1] > 5000 && tick ? `${short(tick / 1000)}k` : short(tick), {
        "text-anchor": "end",
      });
    }
    this.add("path", { d: `M${left},${this.bottom}H${this.right}`, stroke: GREY });
    for (const tick of ticks(x, (this.right - left) / 65)) {
      this.add("path", { d: `M${this.x(tick)},${this.bottom}v4`, stroke: GREY });
      this.text(this.x(tick), this.bottom + 16, short(tick));
    }
  }

  add(tag, attributes, ...children) {
    return this.svg.appendChild(svg(tag, attributes, ...children));
  }

  text(x, y, text, attributes = {}) {
    return this.add("text", { x, y, "text-anchor": "middle", ...attributes }, text);
  }

  corners(xs, ys) {
    return range(xs.length)
      .filter((i) => !Number.isNaN(ys[i]))
      .map((i) => `${this.x(xs[i])},${this.y(ys[i])}`);
  }

  line(xs, ys, { colour, dash = "" }, width = 2) {
    const points = this.corners(xs, ys).join(" ");
    this.add("polyline", {
      points,
      fill: "none",
      stroke: colour,
      "stroke-width": width,
      "stroke-dasharray": dash,
      "stroke-linejoin": "round",
    });
  }

  guide(y) {
    this.add("path", {
      d: `M${this.left},${this.y(y)}H${this.right}`,
      stroke: GREY,
      "stroke-dasharray": "4 3",
    });
  }

  /** Curves of {centre, lower, upper, cue} over `times`. */
  curves(times, curves) {
    for (const { lower, upper, cue } of curves.filter((curve) => curve.lower)) {
      const points = [...this.corners(times, lower), ...this.corners(times, upper).reverse()].join(" ");
      this.add("polygon", { points, fill: cue.colour, opacity: 0.16 });
    }
    for (const curve of curves) this.line(times, curve.centre, curve.cue);
  }

  /** A canvas under the axes, for more marks than SVG draws quickly. */
  canvas() {
    const canvas = html("canvas", { width: 2 * this.width, height: 2 * this.height, "aria-hidden": true });
    canvas.style.width = `${this.width}px`;
    this.node.prepend(canvas);
    const context = canvas.getContext("2d");
    context.scale(2, 2);
    return context;
  }

  /** `find(x, y)` gives the {text, row} under the pointer, if any. A click opens that row's gene. */
  pointer(find) {
    const tip = byId("tip");
    const under = (event) => {
      const box = this.svg.getBoundingClientRect();
      return find(event.clientX - box.left, event.clientY - box.top);
    };
    this.svg.onpointermove = (event) => {
      const found = under(event);
      tip.hidden = !found;
      this.svg.style.cursor = found?.row >= 0 ? "pointer" : "";
      if (!found) return;
      tip.textContent = found.text;
      tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20))}px`;
      tip.style.top = `${event.clientY + 14}px`;
    };
    this.svg.onpointerleave = () => (tip.hidden = true);
    this.svg.onclick = (event) => {
      const row = under(event)?.row;
      if (row >= 0) revealGene(row);
    };
  }

  /** The same for points: `describe(index)` is asked about the nearest. */
  nearest(xs, ys, describe) {
    this.pointer((x, y) => {
      let [best, least] = [-1, 10];
      xs.forEach((_, index) => {
        const distance = Math.hypot(this.x(xs[index]) - x, this.y(ys[index]) - y);
        if (distance < least) [best, least] = [index, distance];
      });
      return best < 0 ? null : describe(best);
    });
  }
}

/** Entries are [label, {colour, shape?, dash?}]. */
function legend(entries, ...more) {
  const keys = entries.map(([label, { colour, shape, dash }]) => {
    const key = svg("svg", { width: dash === undefined ? 12 : 30, height: 12, "aria-hidden": true });
    if (dash !== undefined)
      key.append(svg("path", { d: "M0,6H30", stroke: colour, "stroke-width": 2, "stroke-dasharray": dash }));
    if (shape) key.append(mark(shape, dash === undefined ? 6 : 15, 6, 4.5, colour));
    return html("span", {}, key, label);
  });
  return html("div", { class: "legend" }, ...keys, ...more);
}

/** A colour scale through evenly spaced RGB stops: `at(share)`, and a `key` for a legend. */
function colourScale(stops) {
  const at = (share) => {
    const place = Math.min(share, 0.9999) * (stops.length - 1);
    const [from, to] = stops.slice(Math.floor(place));
    return `rgb(${from.map((start, channel) => Math.round(start + (to[channel] - start) * (place % 1)))})`;
  };
  const style = `background:linear-gradient(90deg,${stops.map((stop) => `rgb(${stop})`)})`;
  return { at, key: (label, low, high) => html("span", {}, `${label}: ${low}`, html("i", { style }), high) };
}

/** Split numbers laid out as (centre, lower, upper) × labels × times into curves. */
function splitCurves(values, { labels, times }) {
  const part = (index) => values.slice(index * times.length, (index + 1) * times.length);
  const bands = values.length > labels.length * times.length;
  return labels.map((label, index) => ({
    cue: cue(data.conditions.indexOf(label)),
    centre: part(index),
    lower: bands && part(labels.length + index),
    upper: bands && part(2 * labels.length + index),
  }));
}
