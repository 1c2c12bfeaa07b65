// The figures over all calls: totals, models, reasons and raw values.

const LOWEST_PEAK = 3; // so that a lone stop does not fill its lane
const OVERFLOW = "overflow";

let reasons = new Map(); // by name, from most to least severe
const modelsView = { sort: "truncated", all: false };

const stopsIn = (step) => sum([...reasons.keys()].map((name) => step[name] ?? 0));
const toned = (node, name, abnormal = reasons.get(name).abnormal) =>
  having({ "data-reason": name, "data-abnormal": abnormal }, node);
const reasonLink = (name, abnormal) => toned(filterLink({ reason: name }, el("span.reason", name)), name, abnormal);
const abnormalFill = () => toned(el("i.fill.hatched"), "any", true);
const normalFill = () => toned(el("i.fill"), "any", false);
const bar = (fill, count, peak) => count > 0 && sized(fill, "height", `${(100 * count) / peak}%`);
const peakOf = (counts) => Math.max(LOWEST_PEAK, ...counts);

function stackedBars(steps) {
  const peak = peakOf(steps.map(stopsIn));
  const column = ({ abnormal = 0, ...step }) =>
    el("span", bar(normalFill(), stopsIn(step) - abnormal, peak), bar(abnormalFill(), abnormal, peak));
  const abnormal = sum(steps.map((step) => step.abnormal ?? 0));
  const words = `${abnormal} abnormal of ${sum(steps.map(stopsIn))} lately`;
  return having({ role: "img", "aria-label": words }, el("div.bars", steps.map(column)));
}

function drawTotals(totals) {
  const tile = (label, value, note, meaning) =>
    el("div", el("dt", label), el("dd", el("b", value), el("small", note)), el("dd.meaning", meaning));
  const shareTile = (name, label, meaning) => {
    const note = `${number(totals[name])} of ${number(totals.choices)}`;
    return tile(filterLink({ reason: name }, label), totals[`${name}_share`], note, meaning);
  };
  const choices = totals.choices !== totals.calls && `with ${counted(totals.choices, "choice")}`;
  draw(
    "totals",
    tile("Calls", number(totals.calls), choices, "Since whystop started."),
    shareTile("truncated", "Truncated", "A limit cut the answer short."),
    shareTile("abnormal", "Abnormal", "Any ending marked ▲, truncated or not."),
    totals.cost
      ? tile("Estimated cost", totals.cost, `${totals.abnormal_cost} abnormal`, "From list prices, where known.")
      : tile("Estimated cost", "–", null, "No call has a price and a token count."),
  );
}

function drawModels({ models, model_count: count }) {
  const heading = (name, label) =>
    having({ "aria-sort": modelsView.sort === name ? "descending" : "none" }, el("th.number", button("sort", name, label)));
  const sortable = { truncated: "Truncated", abnormal: "Abnormal", cost: "Cost", calls: "Calls" };
  draw("model-headings", el("tr", el("th", "Model"), el("th", "Trend"), Object.entries(sortable).map((each) => heading(...each))));
  draw("models", models.map(modelRow));
  const hidesSome = models.length < count;
  draw(
    "model-notes",
    el("small", "The trend is the last 5 minutes: ", abnormalFill(), "abnormal ", normalFill(), "normal"),
    models.some((row) => row.model === OVERFLOW) &&
      el("small", el("code", OVERFLOW), " stands for the models that came after the table was full. Their calls are still listed by name."),
    (hidesSome || modelsView.all) && button("allModels", "", hidesSome ? `Show all ${count} models` : "Show fewer"),
  );
}

function modelRow(row) {
  const linked = (filters, text) => (row.model === OVERFLOW ? text : filterLink({ model: row.model, ...filters }, text));
  const shareCell = (reason) =>
    row[reason] ? el("td.number.bad", linked({ reason }, row[`${reason}_share`])) : el("td.number.muted", "0%");
  return keyed(
    `${row.provider} ${row.model}`,
    el(
      "tr",
      el("td", linked({}, el("bdi", row.model)), " ", el("small", row.provider)),
      el("td.trend", stackedBars(row.trend)),
      shareCell("truncated"),
      shareCell("abnormal"),
      el("td.number", row.cost ?? "–"),
      el("td.number", number(row.calls)),
    ),
  );
}

// A lane for each reason, since fourteen stacked colours could not be told apart.
function drawChart({ steps, step_seconds: seconds, recent_shares: shares }) {
  const minutes = (steps.length * seconds) / 60;
  draw("window", `last ${minutes} minutes, in steps of ${seconds} seconds`);
  const all = sum(steps.map(stopsIn));
  if (!all) return draw("chart", el("p.muted", `No call has ended in the last ${minutes} minutes.`));

  const lane = ({ name, meaning }) => {
    const counts = steps.map((step) => step[name] ?? 0);
    if (!sum(counts)) return null;
    const peak = peakOf(counts);
    const bars = el("div.bars", counts.map((count) => el("span", bar(toned(el("i.fill"), name), count, peak))));
    const count = el("span.number", number(sum(counts)), el("small", shares[name]));
    return keyed(name, el("div.lane", el("div", reasonLink(name), el("small", meaning)), bars, count));
  };
  const legend = el(
    "div.legend",
    el("small", `${number(peakOf(steps.map(stopsIn)))} stops`),
    el("small", abnormalFill(), "abnormal"),
    el("small", normalFill(), "normal"),
  );
  draw(
    "chart",
    el("div.lane.overview", legend, stackedBars(steps), el("span.number", number(all))),
    [...reasons.values()].map(lane),
    el("div.lane", el("small", "Each lane has its own scale."), el("div.line.spread", el("small", `${minutes} min ago`), el("small", "now"))),
  );
}

function drawMappings(rows) {
  const stops = (row) => sum(Object.values(row.providers));
  const mapping = (row) => {
    const raw = row.raw_reason ? el("code", row.raw_reason) : el("i.muted", "nothing");
    return keyed(
      `${row.raw_reason} ${row.reason} ${row.detail}`,
      el(
        "tr",
        el("td", el("div.line", raw, el("small", Object.keys(row.providers).sort().join(", ")))),
        el("td", el("div.line", reasonLink(row.reason, row.abnormal), row.detail && el("small", row.detail))),
        el("td.number", number(stops(row))),
      ),
    );
  };
  draw("mappings", rows.toSorted((a, b) => stops(b) - stops(a)).map(mapping));
  draw(
    "mapping-notes",
    rows.some((row) => row.raw_reason === OVERFLOW) &&
      el("small", el("code", OVERFLOW), " stands for the raw values that came after the table was full."),
  );
}
