// The gene table and the chosen gene's curves. A gene is its row: its rank, counted from 0.

const PAGE_SIZE = 18;
const FIRST_COLUMNS = [
  "qvalue",
  "peak_lfc",
  "peak_time",
  "onset",
  "pattern",
  "direction",
  "peak_group",
  "cluster",
  "pvalue",
];
const HEADINGS = { qvalue: "q-value", pvalue: "p-value", peak_lfc: "Peak log₂FC", mb: "MB" };
const LARGEST_FIRST = ["score", "probability", "mahalanobis_sq", "mb", "peak_lfc"];
const isBlank = (value) => value === undefined || value === "" || Number.isNaN(value);

function readColumn({ name, levels, codes, texts, logs, numbers }) {
  const heading = HEADINGS[name] ?? name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
  const values =
    texts ??
    (levels ? Array.from(unpack(codes, Uint8Array), (code) => levels[code]) : unpack(logs ?? numbers));
  const isText = Boolean(texts) || typeof levels?.[0] === "string";
  const format = (value) => {
    if (isText) return value;
    if (logs) return value < -3 ? (10 ** value).toExponential(1) : (10 ** value).toPrecision(2);
    return levels ? short(value) : value.toFixed(2).replace(/^-/, "−");
  };
  return {
    name,
    heading,
    levels,
    values,
    isText,
    text: (row) => (isBlank(values[row]) ? "" : format(values[row])),
  };
}

const allRows = range(data.genes.names.length);
const geneLabels = allRows.map(geneLabel);
const searchable = geneLabels.map((label) => label.toLowerCase());
const place = ({ name }) =>
  FIRST_COLUMNS.includes(name) ? FIRST_COLUMNS.indexOf(name) : FIRST_COLUMNS.length;
const columns = [
  { name: "gene", heading: "Gene", values: geneLabels, isText: true },
  ...data.genes.columns.map(readColumn).sort((a, b) => place(a) - place(b)),
];
const columnNamed = (name) => columns.find((column) => column.name === name);
const view = { sorted: allRows, matching: allRows, page: 0, gene: 0 };
const tableBody = byId("gene-table").tBodies[0];

function sortBy(column, heading) {
  const state = heading.getAttribute("aria-sort");
  const descending = state ? state === "ascending" : LARGEST_FIRST.includes(column.name);
  for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const compare = column.isText ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => a - b;
  const { values } = column;
  const known = allRows.filter((row) => !isBlank(values[row]));
  known.sort((a, b) => compare(values[a], values[b]) * (descending ? -1 : 1));
  view.sorted = known.concat(allRows.filter((row) => isBlank(values[row])));
  filterRows();
}

/** The test for a choice of the menu: "", "calls" or "column:value". */
function chosenKind(choice) {
  if (!choice) return () => true;
  if (choice === "calls") return isCalled;
  const [name, wanted] = choice.split(/:(.*)/s);
  const { values } = columnNamed(name);
  return (row) => String(values[row]) === wanted && (name !== "pattern" || isCalled(row));
}

function filterRows() {
  const query = byId("search").value.trim().toLowerCase();
  const found = view.sorted
    .filter(chosenKind(byId("show").value))
    .filter((row) => searchable[row].includes(query));
  const isExact = (row) => query && searchable[row].split(" · ").includes(query);
  view.matching = [...found.filter(isExact), ...found.filter((row) => !isExact(row))];
  showPage(0);
}

function showPage(page) {
  const total = view.matching.length;
  const last = Math.max(0, Math.ceil(total / PAGE_SIZE) - 1);
  view.page = Math.max(0, Math.min(page, last));
  const start = view.page * PAGE_SIZE;
  const rows = view.matching.slice(start, start + PAGE_SIZE);
  tableBody.replaceChildren(...rows.map(tableRow));
  byId("matches").textContent = total
    ? `${count(start + 1)} to ${count(start + rows.length)} of ${count(total)}`
    : "No gene matches.";
  byId("previous").setAttribute("aria-disabled", view.page === 0);
  byId("next").setAttribute("aria-disabled", view.page === last);
  markChosenRow();
}

function tableRow(row) {
  const name = html(
    "td",
    { class: "text" },
    html("button", { type: "button", title: geneLabels[row] }, geneLabels[row]),
  );
  const cells = columns
    .slice(1)
    .map((column) => html("td", { class: column.isText ? "text" : "" }, column.text(row)));
  return html("tr", { "data-row": row }, name, ...cells);
}

function markChosenRow() {
  for (const line of tableBody.rows) {
    if (Number(line.dataset.row) === view.gene) line.setAttribute("aria-current", true);
    else line.removeAttribute("aria-current");
  }
}

/** A function from a row to its numbers in a block of packed curves. */
function blockReader(block) {
  const [bytes, low, high] = [unpack(block.bytes, Uint8Array), unpack(block.low), unpack(block.high)];
  return (row) =>
    Array.from(bytes.subarray(row * block.stride, (row + 1) * block.stride), (byte) =>
      byte === MISSING_BYTE ? NaN : low[row] + (byte / (MISSING_BYTE - 1)) * (high[row] - low[row]),
    );
}
const [readProfile, readEffect] = [data.genes.profiles, data.genes.effects].map(blockReader);

const redrawProfile = responsive(byId("gene-profile"), (box) => {
  if (view.gene >= data.genes.drawn) return;
  const [values, layout, { condition, time }] = [readProfile(view.gene), data.genes.profiles, data.samples];
  const plot = new Plot(box, {
    x: extent(time),
    y: extent(values),
    axes: [data.labels.time, data.labels.expression],
    height: 260,
  });
  plot.curves(layout.times, splitCurves(values.slice(layout.points), layout));
  time.forEach((x, index) => {
    const { shape, colour } = cue(condition[index]);
    if (!Number.isNaN(values[index]))
      plot.svg.append(
        mark(shape, plot.x(x), plot.y(values[index]), time.length > 200 ? 2 : 3.5, colour, { opacity: 0.85 }),
      );
  });
  plot.nearest(time, values, describeSample);
  if (data.conditions.length > 1)
    box.append(legend(data.conditions.map((label, index) => [label, cue(index)])));
});

const redrawEffect = responsive(byId("gene-effect"), (box) => {
  const values = readEffect(view.gene);
  if (!values.every(Number.isNaN)) drawEffects(box, values, data.genes.effects, 190);
});

function showGene(row) {
  view.gene = row;
  const status = columnNamed("status")?.text(row) ?? "ok";
  const qvalue = columnNamed("qvalue")?.text(row);
  const standing =
    status === "ok" ? `Rank ${count(row + 1)}${qvalue ? `, q = ${qvalue}` : ""}.` : `Not tested: ${status}.`;
  const absent = row < data.genes.drawn ? "" : " Its curves are not in this file; tc.pl.profiles draws them.";
  byId("gene-name").textContent = geneLabels[row];
  byId("gene-note").textContent = standing + absent;
  redrawProfile();
  redrawEffect();
  markChosenRow();
}

function listGenes(choice) {
  byId("search").value = "";
  byId("show").value = choice;
  filterRows();
}

function openPageOf(row) {
  showGene(row);
  showPage(Math.floor(view.matching.indexOf(row) / PAGE_SIZE));
  tableBody.querySelector("[aria-current] button").focus({ preventScroll: true });
}

/** Go to a gene from elsewhere in the page. */
function revealGene(row, choice = "") {
  listGenes(choice);
  if (view.matching.length) openPageOf(row ?? view.matching[0]);
  byId(row === null ? "genes" : "gene").scrollIntoView();
}

const headings = columns.map((column) => {
  const heading = html(
    "th",
    { scope: "col", class: column.isText ? "text" : "" },
    html("button", { type: "button" }, column.heading),
  );
  heading.onclick = () => sortBy(column, heading);
  return heading;
});
byId("gene-table").tHead.append(html("tr", {}, ...headings));

for (const [name, prefix] of [
  ["pattern", "Calls: "],
  ["cluster", "Cluster "],
  ["status", "Untested: "],
]) {
  for (const level of columnNamed(name)?.levels ?? [])
    if (level !== "ok") byId("show").append(new Option(prefix + level, `${name}:${level}`));
}
for (const button of document.querySelectorAll("[data-show]"))
  button.onclick = () => revealGene(null, button.dataset.show);

byId("search").oninput = byId("show").onchange = () => {
  filterRows();
  if (view.matching.length) showGene(view.matching[0]);
};
byId("previous").onclick = () => showPage(view.page - 1);
byId("next").onclick = () => showPage(view.page + 1);
tableBody.onclick = (event) => {
  const line = event.target.closest("tr");
  if (!line) return;
  showGene(Number(line.dataset.row));
  byId("gene-profile").scrollIntoView({ block: "nearest" });
};
tableBody.onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const next = view.matching[view.matching.indexOf(Number(event.target.closest("tr").dataset.row)) + step];
  if (next === undefined) return;
  event.preventDefault();
  openPageOf(next);
};

filterRows();
showGene(0);
