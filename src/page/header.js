// The frame of the page: which job this is, whether the page is live, and the snapshot.
import { tokenButton } from "./access.js";
import { request } from "./api.js";
import { h } from "./dom.js";
import { dotted, moment } from "./format.js";
import {
  focusOn,
  isCollector,
  isLimited,
  isTeam,
  jobDiagnosis,
  serverNoun,
  state,
  update,
} from "./state.js";

const SNAPSHOTS = [
  { format: "proto", ending: "pb", label: "Protobuf" },
  { format: "json", ending: "json", label: "JSON" },
  { format: "export", ending: "log", label: "Ray export log" },
];

/**
 * A plain link could not send the token.
 * @param {typeof SNAPSHOTS[number]} kind
 */
async function download({ format, ending }) {
  try {
    const response = await request(`v1/snapshot?format=${format}`);
    const link = document.createElement("a");
    link.href = URL.createObjectURL(await response.blob());
    link.download = `rollcall-snapshot.${ending}`;
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60000);
    update(state, { error: "" });
  } catch (error) {
    const { message } = /** @type {Error} */ (error);
    update(state, { error: `The snapshot was not downloaded: ${message}.` });
  }
}

/** A `run` exits with its job, and what it said last is then the whole story. */
export const hasJobEnded = () => state.outage !== null && jobDiagnosis()?.is_final === true;

function dismiss() {
  update(state, { error: "" });
  focusOn("main h2", "h1");
}

function connection() {
  if (hasJobEnded()) return ["off", "Ended"];
  if (state.outage) return ["bad", "Offline"];
  if (state.runs.refusal?.isAboutAccess) return ["off", "Locked"];
  return state.isLoaded ? ["done", "Live"] : ["waiting", "Connecting"];
}

export function headerView() {
  const task = state.task.value;
  const [tone, word] = connection();
  return h(
    "header.top",
    {},
    h("h1", {}, h("img", { src: "page/icon.svg", alt: "", width: 22, height: 22 }), "rollcall"),
    h("span.where", {}, dotted(isCollector() ? "collector" : task?.job, task?.host)),
    h("span.connection", { class: tone, role: "status" }, word),
    tokenButton(),
  );
}

export function noticesView() {
  const { outage, error } = state;
  return h(
    "div.notices",
    { role: "alert" },
    hasJobEnded() &&
      h(
        "p.notice.off",
        {},
        "This is the job's last verdict, and its rollcall has gone. The page keeps trying.",
      ),
    outage &&
      !hasJobEnded() &&
      h(
        "p.notice.bad",
        {},
        h("strong", {}, `The ${serverNoun()} is out of reach`),
        ` since ${moment(outage.sinceMs * 1e6)} (${outage.reason}). This is the last that it said. `,
        "The page keeps trying.",
      ),
    error && h("p.notice.bad", {}, error, " ", h("button", { onclick: dismiss }, "Dismiss")),
  );
}

export const downloadsView = () =>
  state.isLoaded &&
  !isLimited() &&
  !isTeam() &&
  h(
    "footer.downloads",
    {},
    h("span.quiet", {}, "Download a snapshot as"),
    SNAPSHOTS.map((kind) => h("button", { onclick: () => download(kind) }, kind.label)),
  );
