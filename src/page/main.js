// Puts the views together, and draws them whenever the state or the time has moved on.
import { lockedView, tokenOfferView } from "./access.js";
import { choicesIn } from "./address.js";
import { nowNs } from "./api.js";
import { diagnosisView } from "./diagnosis.js";
import { h, patch } from "./dom.js";
import { refresh } from "./feeds.js";
import { backToFleet, fleetView } from "./fleet.js";
import { downloadsView, hasJobEnded, headerView, noticesView } from "./header.js";
import { identityView } from "./identity.js";
import { isFiltered } from "./query.js";
import { rosterView, waitingView } from "./roster.js";
import { runView } from "./run.js";
import { runsView } from "./runs.js";
import { changed, focusOn, isCollector, jobDiagnosis, jobRun, news, state } from "./state.js";
import { labelTab } from "./tab.js";
import { welcomeView } from "./welcome.js";

let now = nowNs();
let isDrawDue = false;

function sidecarView() {
  const { roster, open } = state;
  const diagnosis = jobDiagnosis();
  // Once commands wait to start again, the last failure is among the past attempts.
  const waiting = roster.value && diagnosis?.is_final ? waitingView(roster.value) : null;
  return [
    diagnosis &&
      h("section.card", { id: "diagnosis" }, waiting ?? diagnosisView(diagnosis, 2, now, jobRun())),
    roster.value &&
      roster.value.expected > 1 &&
      rosterView(roster.value, waiting ? null : diagnosis, now),
    h(
      "div.columns",
      {},
      runsView(now),
      open ? runView(open, now) : !isFiltered() && welcomeView(),
      identityView(),
    ),
  ];
}

const collectorView = () =>
  state.open ? [backToFleet(), runView(state.open, now)] : fleetView(now);

function mainView() {
  if (state.runs.refusal?.isAboutAccess) return lockedView(state.runs.refusal);
  return h(
    "main",
    { class: state.outage && !hasJobEnded() && "stale" },
    tokenOfferView(),
    state.isLoaded && (isCollector() ? collectorView() : sidecarView()),
  );
}

function moveFocus() {
  const target = state.focus.map((selector) => document.querySelector(selector)).find(Boolean);
  state.focus = [];
  if (!(target instanceof HTMLElement)) return;
  if (target.tabIndex < 0) target.tabIndex = -1;
  target.focus();
}

function draw() {
  isDrawDue = false;
  // While the sidecar is lost, nothing says that its runs are still going.
  if (!state.outage) now = nowNs();
  patch(/** @type {Element} */ (document.getElementById("page")), [
    headerView(),
    noticesView(),
    mainView(),
    downloadsView(),
  ]);
  moveFocus();
}

/**
 * The link that was followed may be gone, so the focus goes to what it led to.
 * @param {HashChangeEvent} event
 */
async function followLink({ oldURL, newURL }) {
  const [before, after] = [choicesIn(oldURL), choicesIn(newURL)];
  const [closed, opened] = [before.get("run"), after.get("run")];
  const reading = refresh();
  if (opened && opened !== closed) return focusOn("#run h2");
  await reading;
  const closedRow = closed && !opened ? [`#runs a[title="${CSS.escape(closed)}"]`] : [];
  if (location.href === newURL) focusOn(...closedRow, "#runs .rows a", "#runs h2");
}

news.addEventListener("change", () => {
  labelTab(); // A hidden tab is given no frames.
  if (!isDrawDue) requestAnimationFrame(draw);
  isDrawDue = true;
});
addEventListener("hashchange", followLink);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
setInterval(changed, 1000);
refresh();
