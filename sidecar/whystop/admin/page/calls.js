// The list of calls and its filters.

const FILTERS = ["model", "reason", "label", "session", "id"];

// While `before` is set, the list holds still and shows only calls with lower numbers.
const newList = () => ({ before: null, listing: null, opened: new Set(), heldByOpening: false });
let list = newList();

const filterInput = (name) => document.querySelector(`#filters [name=${name}]`);

function filtersInUrl() {
  const query = new URLSearchParams(location.search);
  return Object.fromEntries(FILTERS.filter((name) => query.get(name)).map((name) => [name, query.get(name)]));
}

function takeListing(listing) {
  const isFirst = !list.listing;
  if (!isFirst && wouldDropRowInUse(listing)) holdList();
  list.listing = list.before && !isFirst ? { ...list.listing, newer: listing.newer } : listing;
  if (isFirst && filtersInUrl().id && listing.calls.length === 1) list.opened.add(listing.calls[0].number);
}

function wouldDropRowInUse({ calls }) {
  const selection = getSelection();
  const inUse = [document.querySelector(":focus-visible"), !selection.isCollapsed && selection.anchorNode].filter(Boolean);
  const leaving = [...byId("calls").children].filter((row) => !calls.some((call) => row.dataset.key === `${call.number}`));
  return leaving.some((row) => inUse.some((node) => row.contains(node)));
}

function holdList() {
  list.before ??= list.listing.count + 1;
}

// New rows would push away a call that is being read, so the list holds still until the last one is closed.
function toggleCall(number) {
  if (!list.opened.delete(number)) {
    list.opened.add(number);
    list.heldByOpening ||= !list.before;
    holdList();
  } else if (list.heldByOpening && !list.opened.size) {
    Object.assign(list, { before: null, heldByOpening: false });
  }
}

function drawFilters(modelNames) {
  const filters = filtersInUrl();
  for (const [name, known] of [["model", modelNames], ["reason", ["truncated", "abnormal", ...reasons.keys()]]]) {
    const values = [...new Set(["", ...known, filters[name] ?? ""])];
    patchChildren(filterInput(name), values.map((value) => keyed(value, new Option(value || "any", value))));
  }
  for (const name of FILTERS) {
    if (filterInput(name).value !== (filters[name] ?? "")) filterInput(name).value = filters[name] ?? "";
  }
}

function drawCalls(lengths) {
  if (!list.listing) return;
  const { calls, count, kept, newer, older } = list.listing;
  const filters = filtersInUrl();
  const isFiltered = Object.keys(filters).length > 0;
  draw("calls-title", filters.session ? "Session " : "Calls ", el("small", filters.session ? "its steps in order" : "newest first"));
  draw(
    "hold",
    list.before && el("small.held", "Paused", newer > 0 && `, with ${counted(newer, "newer call")}`),
    list.before ? button("resume", "", "Resume") : button("pause", "", "Pause"),
  );
  const matching = older + calls.length + newer;
  draw(
    "found",
    isFiltered && el("small", `${number(matching)} of ${counted(kept, "recent call")}. `, filterLink({}, "Clear the filters")),
    lengths.filter((each) => each.tokens).map(lengthsNote),
  );
  const rows = calls.map((call) => callRow(call, filters.session && call.step));
  draw("calls", filters.session ? rows : rows.reverse(), !calls.length && el("li.muted", "No recent call matches."));
  draw(
    "older",
    older > 0 && button("older", calls[0].number, `Show earlier calls (${number(older)})`),
    kept < count && el("small", `${counted(count - kept, "earlier call")} can no longer be listed. Rare abnormal endings are kept longest.`),
  );
}

function lengthsNote({ provider, tokens, limit }) {
  const figures = Object.entries(tokens).map(([name, value]) => `${name} ${number(value)}`);
  return el("small", `Output tokens at ${provider}: ${figures.join(", ")}. Suggested limit: ${limit}.`);
}

function tokensText({ output_tokens: all, other_runs_output_tokens: others = 0, max_tokens: limit }) {
  const used = all && all - others;
  if (limit === undefined) return used !== undefined && counted(used, "token");
  return used === undefined ? `limit ${number(limit)}` : `${number(used)} of ${counted(limit, "token")}`;
}

// `step` is the call's place in the session that is being read.
function callRow(call, step) {
  const { fields } = call;
  const isOpen = list.opened.has(call.number);
  const heading = button(
    "toggle",
    call.number,
    el("small.position", step ? `Step ${step}` : `#${call.number}`),
    toned(el("span", el("span.reason", call.ending)), fields.reason, call.abnormal),
    el("bdi", fields.model),
    el("time", clock(fields.timestamp)),
  );
  const facts = [
    step && `#${call.number}`,
    fields.status >= 400 && `HTTP ${fields.status}`,
    tokensText(fields),
    fields.duration_seconds !== undefined && `${fields.duration_seconds.toFixed(2)} s`,
    call.cost,
    ...call.labels.map((name) => filterLink({ label: `${name}=${fields[name]}` }, `${name}=${fields[name]}`)),
    !step && fields.session_id && filterLink({ session: fields.session_id }, `session ${fields.session_id}`),
  ];
  return keyed(
    call.number,
    el(
      "li",
      having({ class: "line call", "aria-expanded": isOpen }, heading),
      el("div.line.facts", facts.filter(Boolean).map((fact) => el("small", fact))),
      isOpen && callDetails(call),
    ),
  );
}

function callDetails({ number: callNumber, fields, guidance }) {
  const field = ([name, value]) => {
    const text = typeof value === "string" ? value : JSON.stringify(value);
    return el("div", el("dt", name), el("dd", el("code", text), value && name.endsWith("_id") && copyButton(text, name)));
  };
  // An id finds the same call or none after a restart, where a number would find another.
  const id = fields.span_id ?? fields.request_id ?? fields.response_id ?? `#${callNumber}`;
  const link = new URL(`?${new URLSearchParams({ id })}`, location);
  return el(
    "div.details",
    el("p", el("b", "Why: "), reasons.get(fields.reason).meaning),
    el("p", el("b", "What to do: "), guidance),
    el("div.line", copyButton(JSON.stringify(fields), "record", "Copy record"), copyButton(link, "link", "Copy link")),
    el("dl.fields", Object.entries(fields).map(field)),
  );
}
