// Polls the sidecar, says what state it is in, and answers the controls.

const POLL_MS = 2000;
const PATIENCE_MS = 5000;
const TOAST_MS = 2000;
const REFUSALS = {
  unknown_route: "The path matches no route. Check the application's base URL against the list on this page.",
  unknown_upstream: "The request named a host that is no upstream. Use whystop as the base URL, not as a proxy.",
  connect_refused: "The client asked for a tunnel. Use whystop as the base URL, not as a proxy.",
  unknown_host: "whystop does not know the Host name. Allow it with --allow-host.",
  bad_path: "The path holds a '..' segment.",
  bad_target: "The request to the proxy named no valid http:// or https:// URL.",
  malformed: "The request was not valid HTTP. Check that the base URL has the right scheme.",
};

let figures = null; // the latest that came
let latestRequest = null;
let pollTimer, toastTimer;

function drawState(answered) {
  const state = !answered ? "Disconnected" : figures.draining ? "Shutting down" : "Live";
  document.body.dataset.state = state;
  draw("state", state);
  draw("in-flight", answered && figures.in_flight > 0 && `${number(figures.in_flight)} in flight`);
  const age = figures ? ` What you see is from ${clock(figures.now * 1000)}.` : "";
  const notices = {
    Disconnected: `whystop is not answering.${age} This page will resume when it is back.`,
    "Shutting down": "whystop is shutting down. It takes no new connection, and lets the calls in flight finish.",
  };
  draw("notice", notices[state]);
}

function drawRefusals(refusals) {
  const refusal = ([cause, count]) => el("p", el("code", cause), ` (${number(count)}) `, REFUSALS[cause]);
  const all = sum(Object.values(refusals));
  draw("refused", all > 0 && [el("h2", `whystop refused ${counted(all, "request")}`), Object.entries(refusals).map(refusal)]);
}

function drawConnecting({ base_urls: routes, totals, in_flight: inFlight, refusals, mappings }) {
  const isUnused = !totals.calls && !inFlight && !Object.keys(refusals).length;
  const isWaiting = !totals.calls && inFlight > 0;
  draw("connect-title", isUnused ? "No calls yet" : isWaiting ? `${counted(inFlight, "request")} in flight` : "Base URLs");
  // Under `whystop run` there are no base URLs, and the application is already connected.
  const invitation = routes.length ? "Give your application one of these base URLs." : isUnused && "Your command's LLM calls will appear here.";
  draw("invitation", isWaiting && "A call is listed when it ends. ", invitation);
  draw(
    "base-urls",
    routes.map(({ variable, url, upstream }) => {
      const text = variable ? `export ${variable}=${url}` : url;
      return el("div.line", el("code", text), el("small", `to ${upstream}`), copyButton(text, text));
    }),
  );
  byId("try-demo").hidden = !isUnused || !routes.length;
  byId("connect").hidden = !routes.length && !isUnused && !isWaiting;
  // Until a call has got through, the base URL is the first thing to check.
  byId("connect").classList.toggle("first", mappings.every((row) => row.reason === "error"));
}

function drawAll() {
  document.querySelector("main").hidden = false;
  byId("traffic").hidden = !figures.totals.calls;
  drawRefusals(figures.refusals);
  drawConnecting(figures);
  drawTotals(figures.totals);
  drawModels(figures);
  drawFilters(figures.model_names);
  drawCalls(figures.lengths);
  drawChart(figures);
  drawMappings(figures.mappings);
  const started = new Date(figures.started_at * 1000).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
  draw("about", `whystop ${figures.version}, started ${started}. It keeps no prompt, output or key.`);
}

async function poll() {
  clearTimeout(pollTimer);
  const view = { before: list.before ?? "", sort: modelsView.sort, models: modelsView.all ? "all" : "" };
  const query = new URLSearchParams(Object.entries({ ...filtersInUrl(), ...view }).filter(([, value]) => value));
  const request = (latestRequest = fetch(`live.json?${query}`, { signal: AbortSignal.timeout(PATIENCE_MS) }));
  const answer = await request.then((response) => (response.ok ? response.json() : null)).catch(() => null);
  if (request !== latestRequest) return; // the reader has asked for something else since
  pollTimer = setTimeout(poll, POLL_MS);
  if (answer) {
    const hasRestarted = figures && figures.started_at !== answer.started_at;
    figures = answer;
    reasons = new Map(figures.reasons.map((entry) => [entry.name, entry]));
    if (hasRestarted) return showCalls(); // the calls' numbers have begun again
    takeListing(figures.listing);
    drawAll();
  }
  drawState(Boolean(answer));
}

function showCalls(before = null) {
  list = { ...newList(), before };
  poll();
}

function changeView(change) {
  change();
  drawAll(); // at once, and also when the sidecar is gone
  poll();
}

function toast(text) {
  draw("toast", text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(draw, TOAST_MS, "toast");
}

const revealCalls = () => byId("filters").scrollIntoView({ block: "nearest" });

const ACTIONS = {
  toggle: ({ value }) => list.listing && changeView(() => toggleCall(Number(value))),
  pause: () => list.listing && changeView(holdList),
  resume: () => showCalls(),
  sort: ({ value }) => changeView(() => (modelsView.sort = value)),
  allModels: () => changeView(() => (modelsView.all = !modelsView.all)),
  copy: async ({ value }) => toast((await copy(value)) ? "Copied" : "The browser refused to copy."),
  older({ value }) {
    showCalls(Number(value));
    revealCalls();
  },
  follow({ href }, event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return; // the browser opens it elsewhere
    event.preventDefault();
    history.pushState(null, "", href);
    showCalls();
    revealCalls();
  },
};

document.addEventListener("click", (event) => {
  const control = event.target.closest("[data-action]");
  if (control) ACTIONS[control.dataset.action](control, event);
});
byId("filters").addEventListener("input", () => {
  const filters = FILTERS.map((name) => [name, filterInput(name).value]).filter(([, value]) => value);
  history.replaceState(null, "", `?${new URLSearchParams(filters)}`);
  showCalls();
});
addEventListener("popstate", () => showCalls());
poll();
