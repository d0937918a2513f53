// Puts the views together, and draws them whenever the state or the time has moved on.
import { refusalView } from "./access.js";
import { nowNs } from "./api.js";
import { h, patch } from "./dom.js";
import { reloadOpenRun, restartFeeds } from "./feeds.js";
import { capitalized, dotted } from "./format.js";
import { headerView, noticesView } from "./header.js";
import { identityView } from "./identity.js";
import { rosterView } from "./roster.js";
import { runView } from "./run.js";
import { runsView } from "./runs.js";
import { changed, news, state } from "./state.js";
import { welcomeView } from "./welcome.js";

let now = nowNs();
let isDrawDue = false;

function mainView() {
  const { runs, roster, open } = state;
  if (runs.refusal)
    return h(
      "main.locked",
      {},
      h("div.card", {}, refusalView(runs.refusal, "This sidecar's runs")),
    );
  return (
    runs.value &&
    h(
      "main",
      { class: state.outage && "stale" },
      roster.value && rosterView(roster.value, now),
      h(
        "div.columns",
        {},
        runsView(runs.value, now),
        open ? runView(open, now) : !state.runFilter.statuses && welcomeView(),
        identityView(),
      ),
    )
  );
}

function draw() {
  isDrawDue = false;
  // While the sidecar is lost, nothing says that its runs are still going.
  if (!state.outage) now = nowNs();
  const status = state.outage ? "Offline" : capitalized(state.open?.summary?.status ?? "");
  document.title = dotted(status, state.task.value?.job, "rollcall");
  patch(/** @type {Element} */ (document.getElementById("page")), [
    headerView(),
    noticesView(),
    mainView(),
  ]);
}

news.addEventListener("change", () => {
  if (!isDrawDue) requestAnimationFrame(draw);
  isDrawDue = true;
});
addEventListener("hashchange", reloadOpenRun);
document.addEventListener("visibilitychange", restartFeeds);
setInterval(changed, 1000);
restartFeeds();
changed();
