// The figures of the whole study.

const SEQUENTIAL = colourScale([
  [68, 1, 84],
  [59, 82, 139],
  [33, 145, 140],
  [94, 201, 98],
  [240, 220, 30],
]);
const DIVERGING = colourScale([
  [5, 48, 97],
  [67, 147, 195],
  [209, 229, 240],
  [247, 247, 247],
  [253, 219, 199],
  [214, 96, 77],
  [103, 0, 31],
]);
const N_NAMED_GENES = 25;

const geneLabel = (row) => [data.genes.symbols?.[row], data.genes.names[row]].filter(Boolean).join(" · ");
const describeGene = (row) => (row < 0 ? null : { text: geneLabel(row), row });
const isCalled = (row) => row >= 0 && row < data.calls;

function describeSample(index) {
  const { names, condition, time } = data.samples;
  return {
    text: `${names[index]}: ${data.conditions[condition[index]]}, ${short(time[index])} ${data.labels.unit}`,
  };
}

function drawComponents(box) {
  const [xs, ys] = [unpack(data.pca.x), unpack(data.pca.y)];
  const { condition, time } = data.samples;
  const times = [...new Set(time)].sort((a, b) => a - b);
  const plot = new Plot(box, { x: extent(xs), y: extent(ys), axes: data.pca.axes });
  xs.forEach((x, index) => {
    const lateness = times.indexOf(time[index]) / (times.length - 1 || 1);
    const own = cue(condition[index]);
    const [size, colour] = data.markersSuffice
      ? [xs.length > 200 ? 3.5 : 5.5, SEQUENTIAL.at(lateness)]
      : [2.5 + 3.5 * lateness, own.colour];
    plot.svg.append(mark(own.shape, plot.x(x), plot.y(ys[index]), size, colour));
  });
  plot.nearest(xs, ys, describeSample);
  const shapes = data.conditions.map((label, index) => [
    label,
    { colour: data.markersSuffice ? GREY : cue(index).colour, shape: cue(index).shape },
  ]);
  const timeKey = data.markersSuffice
    ? SEQUENTIAL.key(data.labels.time, short(times[0], 4), short(times.at(-1), 4))
    : "Larger is later.";
  box.append(legend(shapes.length > 1 ? shapes : [], timeKey));
}

/** A dot per gene, the best drawn last. */
function geneScatter(box, points, colour) {
  const [xs, ys, rows] = [unpack(points.x), unpack(points.y), unpack(points.rows, Int32Array)];
  const plot = new Plot(box, { x: extent(xs), y: extent(ys), axes: points.axes });
  const context = plot.canvas();
  context.globalAlpha = 0.6;
  for (const index of range(xs.length).reverse()) {
    context.fillStyle = colour(rows[index], xs[index]);
    context.beginPath();
    context.arc(plot.x(xs[index]), plot.y(ys[index]), xs.length > 1000 ? 1.7 : 2.4, 0, 7);
    context.fill();
  }
  plot.nearest(xs, ys, (index) => describeGene(rows[index]));
  return { plot, xs, ys, rows };
}

function drawSpread(box) {
  const { plot } = geneScatter(box, data.spread, () => GREY);
  plot.line(...data.spread.trend.map((axis) => unpack(axis)), { colour: data.colours[1] });
}

function drawVolcano(box) {
  const [down, up] = data.colours;
  const { plot, xs, ys, rows } = geneScatter(box, data.volcano, (row, x) =>
    isCalled(row) ? (x > 0 ? up : down) : "#b9bec6",
  );
  const taken = [];
  rows.slice(0, N_NAMED_GENES).forEach((row, index) => {
    if (!isCalled(row)) return;
    const [x, y] = [plot.x(xs[index]), plot.y(ys[index])];
    const side = x > plot.right - 110 ? -1 : 1;
    const name = clip(data.genes.symbols?.[row] || data.genes.names[row], 16);
    const label = plot.text(x + 5 * side, y + 4, name, {
      class: "name",
      "text-anchor": side > 0 ? "start" : "end",
    });
    const own = label.getBBox();
    const overlaps = (other) =>
      Math.abs(other.y - own.y) < own.height &&
      own.x < other.x + other.width + 8 &&
      other.x < own.x + own.width + 8;
    if (taken.some(overlaps)) label.remove();
    else taken.push(own);
  });
}

function drawPvalues(box) {
  const bins = data.pvalues.length;
  const plot = new Plot(box, {
    x: [0, 1],
    y: [0, Math.max(...data.pvalues) * 1.05],
    axes: ["p-value", "Genes"],
  });
  data.pvalues.forEach((size, bin) => {
    const [x, y] = [plot.x(bin / bins), plot.y(size)];
    plot.add("rect", {
      x,
      y,
      width: plot.x((bin + 1) / bins) - x - 1,
      height: plot.bottom - y,
      fill: data.colours[0],
    });
  });
  plot.guide(data.pvalues.reduce((sum, size) => sum + size) / bins);
}

function drawHeatmap(box) {
  const { labels, times, limit, height, rows } = data.heatmap;
  const bytes = unpack(data.heatmap.bytes, Uint8Array);
  const plot = new Plot(box, {
    axes: [data.labels.time, "Genes"],
    height: 62 + Math.min(420, 30 + 12 * height),
    left: 22,
    top: 24,
  });
  const context = plot.canvas();
  const colours = [...range(MISSING_BYTE).map((byte) => DIVERGING.at(byte / (MISSING_BYTE - 1))), "#c9cdd3"];
  const panel = (plot.right - plot.left) / labels.length;
  const [cellWidth, cellHeight] = [
    (panel - Math.min(8, panel / 10)) / times.length,
    (plot.bottom - plot.top) / height,
  ];
  const tickEvery = Math.ceil((14 + 7 * Math.max(...times.map((time) => short(time, 4).length))) / cellWidth);
  labels.forEach((label, group) => {
    const left = plot.left + group * panel;
    if (data.conditions.length > 1)
      plot.text(left + panel / 2, 14, clip(label, Math.floor(panel / 7.5)), { class: "title" });
    times.forEach((time, column) => {
      const x = left + column * cellWidth;
      if (column % tickEvery === 0 && (times.length - column) * 2 > tickEvery)
        plot.text(x + cellWidth / 2, plot.bottom + 16, short(time, 4));
      for (let row = 0; row < height; row++) {
        const byte = bytes[(row * labels.length + group) * times.length + column];
        context.fillStyle = colours[byte];
        context.fillRect(x, plot.top + row * cellHeight, cellWidth + 0.5, cellHeight + 0.5);
      }
    });
  });
  plot.pointer((_, y) => describeGene(rows?.[Math.floor((y - plot.top) / cellHeight)] ?? -1));
  box.append(legend([], DIVERGING.key(data.labels.effect, `≤ ${short(-limit, 2)}`, `≥ ${short(limit, 2)}`)));
}

function drawEffects(box, values, layout, height) {
  const plot = new Plot(box, {
    x: extent(layout.times),
    y: extent(values, [0]),
    axes: [data.labels.time, data.labels.effect],
    height,
  });
  plot.guide(0);
  plot.curves(layout.times, splitCurves(values, layout));
}

function drawClusters() {
  const { numbers, sizes, labels, curves } = data.clusters;
  const keys = labels.map((label) => [label, { ...cue(data.conditions.indexOf(label)), shape: null }]);
  if (labels.length > 1) byId("cluster-legend").append(legend(keys));
  const boxes = numbers.map((number, index) => {
    const list = html(
      "button",
      { type: "button", "data-show": `cluster:${number}` },
      `List ${count(sizes[index])}`,
    );
    const box = html("div", { class: "chart" });
    byId("cluster-charts").append(
      html("figure", { class: "card" }, html("h3", {}, `Cluster ${number} `, list), box),
    );
    return box;
  });
  boxes.forEach((box, index) =>
    responsive(box, () => drawEffects(box, unpack(curves[index]), data.clusters, 170)),
  );
}

const FIGURES = {
  pca: drawComponents,
  spread: drawSpread,
  volcano: drawVolcano,
  pvalues: drawPvalues,
  heatmap: drawHeatmap,
};
for (const [id, draw] of Object.entries(FIGURES)) if (data[id]) responsive(byId(id), draw);
if (data.clusters) drawClusters();
