const POLL_MS = 2000;
const PATIENCE_MS = 5000;
const LOWEST_PEAK = 3; // so that a lone stop does not fill its lane

let reasons = new Map(); // by name, from most to least severe
const drawn = new Map();

const byId = (id) => document.getElementById(id);
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const total = (counts) => sum(Object.values(counts));
const isAbnormal = (name) => reasons.get(name)?.abnormal;
const bySeverity = (counts) => [...reasons.keys()].filter((name) => counts[name]);
const number = (n) => n.toLocaleString("en", n < 1e5 ? {} : { notation: "compact" });
const clock = (seconds) => new Date(seconds * 1000).toLocaleTimeString("en-GB");

// Never rounds a few to none, or most to all.
function percent(part, whole) {
  const share = Math.round((100 * part) / (whole || 1));
  return share === 0 && part ? "<1%" : share === 100 && part < whole ? ">99%" : `${share}%`;
}

// The only way that data enters the document: append() makes a text node of a string.
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...children.flat().filter(Boolean));
  return node;
}

function toned(node, name, abnormal = isAbnormal(name)) {
  node.dataset.reason = name;
  node.classList.toggle("abnormal", Boolean(abnormal));
  return node;
}

function sized(node, property, value) {
  node.style[property] = value;
  return node;
}

const titled = (node, title) => Object.assign(node, { title });
const reason = (name, text = name, abnormal = isAbnormal(name)) =>
  titled(toned(el("span.reason", text), name, abnormal), reasons.get(name).meaning);
const abnormalFill = () => toned(el("i.fill.hatched"), "any", true);
const normalFill = () => toned(el("i.fill"), "any");

// Leaves a part alone while nothing changes, and while the reader selects text in it to copy.
function draw(id, data, render) {
  const [node, selection, key] = [byId(id), getSelection(), JSON.stringify(data)];
  if (drawn.get(id) === key || (!selection.isCollapsed && node.contains(selection.anchorNode))) return;
  drawn.set(id, key);
  node.replaceChildren(...render(data));
}

function merged(manyCounts) {
  const all = {};
  for (const [name, count] of manyCounts.flatMap(Object.entries)) all[name] = (all[name] ?? 0) + count;
  return all;
}

function totals(rows) {
  const counts = merged(rows.map((row) => row.abnormal));
  const [all, abnormal] = [sum(rows.map((row) => total(row.counts))), total(counts)];
  const truncated = sum(rows.map((row) => row.truncated));
  const [commonest = "none"] = bySeverity(counts).sort((a, b) => counts[b] - counts[a]);
  const tile = (label, value, note) => el("div", el("dt", label), el("dd", el("b", value), el("small", note)));
  return [
    tile("Stops since start", number(all)),
    tile("Abnormal", percent(abnormal, all), `${number(abnormal)} of ${number(all)}`),
    tile("Truncated by a limit", percent(truncated, all), `${number(truncated)} of ${number(all)}`),
    tile("Commonest abnormal", commonest, abnormal && `${number(counts[commonest])} of ${number(abnormal)}`),
  ];
}

// A lane for each reason, since fourteen stacked colours could not be told apart.
function chart({ steps, abnormal_steps: abnormalSteps, step_seconds: seconds }) {
  const counts = merged(steps);
  const all = total(counts);
  const minutes = (steps.length * seconds) / 60;
  byId("window").textContent = `last ${minutes} minutes, in steps of ${seconds} seconds`;
  if (!all) return [el("p.muted", `No call has ended in the last ${minutes} minutes.`)];

  const bar = (fill, count, peak) => count > 0 && sized(fill, "height", `${(100 * count) / peak}%`);
  const bars = (column) => el("div.bars", steps.map(column));
  const peak = Math.max(LOWEST_PEAK, ...steps.map(total));
  const legend = el(
    "div.legend",
    el("small", `${number(peak)} stops`),
    el("small", abnormalFill(), "abnormal"),
    el("small", normalFill(), "normal"),
  );
  const overview = bars((step, index) => {
    const [stops, abnormal] = [total(step), total(abnormalSteps[index])];
    const column = el("span", bar(normalFill(), stops - abnormal, peak), bar(abnormalFill(), abnormal, peak));
    return titled(column, `${abnormal} abnormal of ${stops}`);
  });
  const lane = (name) => {
    const own = Math.max(LOWEST_PEAK, ...steps.map((step) => step[name] ?? 0));
    const column = (step) => titled(el("span", bar(toned(el("i.fill"), name), step[name], own)), step[name] ?? 0);
    const figures = [el("span", number(counts[name])), el("small", percent(counts[name], all))];
    return el("div.lane", reason(name), bars(column), figures);
  };
  const ticks = [`${minutes} min ago`, "each lane has its own scale", "now"].map((text) => el("small", text));
  return [
    el("div.lane.overview", legend, overview, el("small", "Stops"), el("small", "Share")),
    ...bySeverity(counts).map(lane),
    el("div.lane", el("span"), el("div.ticks", ticks)),
  ];
}

function latest(calls) {
  if (!calls.length) return [el("li.muted", "None. Every call so far has ended normally.")];
  const fact = (label, value) => value && el("small", `${label} `, el("code", value));
  return calls.map((call) =>
    el(
      "li",
      el(
        "div.line",
        reason(call.reason, call.reason, true),
        call.detail && el("code.muted", call.detail),
        el("bdi", call.model),
        el("small", call.provider),
        el("time", clock(call.ended_at)),
      ),
      el("p", call.advice && el("code.advice", call.advice), call.guidance),
      el(
        "div.line",
        fact("raw", call.raw_reason),
        fact("native", call.native_reason),
        fact("HTTP", call.status >= 400 && `${call.status}`),
        fact("error_type", call.error_type !== call.raw_reason && call.error_type),
        fact("error_kind", call.error_kind),
        fact("silence", call.silence_seconds >= 1 && `${call.silence_seconds.toFixed(1)} s`),
        fact("tokens", call.output_tokens && call.max_tokens && `${call.output_tokens}/${call.max_tokens}`),
        fact("request", call.request_id) || fact("response", call.response_id),
        fact("trace", call.trace_id),
      ),
    ),
  );
}

function models(rows) {
  const busiestFirst = [...rows].sort((a, b) => total(b.counts) - total(a.counts));
  return busiestFirst.map(({ provider, model, counts, abnormal }) => {
    const all = total(counts);
    const names = bySeverity(counts);
    const share = (name) => `${name} ${percent(counts[name], all)}`;
    const part = (name) => titled(sized(toned(el("i.fill.hatched"), name), "flex", counts[name]), share(name));
    const words = names.map((name) => reason(name, share(name)));
    return el(
      "tr",
      el("td", el("bdi", model), el("small", provider)),
      el("td", el("div.shares", names.map(part)), el("div.line", words)),
      el("td.number", percent(total(abnormal), all)),
      el("td.number", number(all)),
    );
  });
}

function mappings(rows) {
  const commonestFirst = [...rows].sort((a, b) => total(b.providers) - total(a.providers));
  return commonestFirst.map((row) => {
    const raw = row.raw_reason ? el("code", row.raw_reason) : el("i.muted", "nothing");
    return el(
      "tr",
      el("td", el("div.line", raw, el("small", Object.keys(row.providers).sort().join(", ")))),
      el("td", el("div.line", reason(row.reason, row.reason, row.abnormal), row.detail && el("small", row.detail))),
      el("td.number", number(total(row.providers))),
    );
  });
}

const baseUrls = (routes) =>
  routes.map(({ variable, url, upstream }) =>
    el("div.line", el("code", variable ? `export ${variable}=${url}` : url), el("small", `to ${upstream}`)),
  );

function show(figures) {
  reasons = new Map(figures.reasons.map((entry) => [entry.name, entry]));
  const empty = figures.models.length === 0;
  byId("empty").hidden = !empty;
  byId("traffic").hidden = empty;
  draw("base-urls", figures.base_urls, baseUrls);
  draw("totals", figures.models, totals);
  draw("chart", { steps: figures.steps, abnormal_steps: figures.abnormal_steps, step_seconds: figures.step_seconds }, chart);
  draw("latest", figures.latest, latest);
  draw("models", figures.models, models);
  draw("mappings", figures.mappings, mappings);
  const started = new Date(figures.started_at * 1000).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
  byId("about").textContent = `whystop ${figures.version}, started ${started}. It keeps no prompt, output or key.`;
}

async function poll(lastSeen) {
  const figures = await fetch("live.json", { signal: AbortSignal.timeout(PATIENCE_MS) })
    .then((response) => (response.ok ? response.json() : null))
    .catch(() => null);
  setTimeout(poll, POLL_MS, figures?.now ?? lastSeen);
  document.body.classList.toggle("gone", !figures);
  byId("state").textContent = figures ? "Live" : "Disconnected";
  byId("gone").hidden = Boolean(figures);
  const age = lastSeen ? ` What you see is from ${clock(lastSeen)}.` : "";
  draw("gone", figures ? "" : `whystop is not answering.${age} This page will resume when it is back.`, (text) => [text]);
  if (figures) show(figures);
}

poll();
