// The bar at the top: which job this is, whether the page is live, and the snapshot.
import { Refusal, hasToken, request, setToken } from "./api.js";
import { h } from "./dom.js";
import { dotted, moment } from "./format.js";
import { state, update } from "./state.js";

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
    update(state, { downloadError: "" });
  } catch (error) {
    const needsToken = error instanceof Refusal && error.status === 401;
    const reason = needsToken ? "it needs the token" : /** @type {Error} */ (error).message;
    update(state, { downloadError: `The snapshot was not downloaded: ${reason}.` });
  }
}

/** The reload also forgets all that the token let the page read. */
function forgetToken() {
  setToken("");
  location.reload();
}

function connection() {
  if (state.outage) return ["bad", "Offline"];
  if (state.runs.refusal) return ["off", "Locked"];
  return state.runs.value ? ["done", "Live"] : ["waiting", "Connecting"];
}

export function headerView() {
  const task = state.task.value;
  const [tone, word] = connection();
  return h(
    "header.top",
    {},
    h("h1", {}, h("img", { src: "page/icon.svg", alt: "", width: 22, height: 22 }), "rollcall"),
    h("span.where", {}, dotted(task?.job, task?.host)),
    h("span.connection", { class: tone, role: "status" }, word),
    state.runs.value &&
      h(
        "div.downloads",
        { role: "group", "aria-label": "Download a snapshot" },
        h("span.quiet", {}, "Snapshot"),
        SNAPSHOTS.map((kind) => h("button", { onclick: () => download(kind) }, kind.label)),
      ),
    hasToken() && h("button", { onclick: forgetToken }, "Forget token"),
  );
}

export function noticesView() {
  const { outage, downloadError } = state;
  return h(
    "div.notices",
    { role: "alert" },
    outage &&
      h(
        "p.notice.bad",
        {},
        h("strong", {}, "The sidecar is out of reach"),
        ` since ${moment(outage.sinceMs * 1e6)} (${outage.reason}). This is the last that it said. `,
        "The page keeps trying.",
      ),
    downloadError &&
      h(
        "p.notice.bad",
        {},
        downloadError,
        " ",
        h("button", { onclick: () => update(state, { downloadError: "" }) }, "Dismiss"),
      ),
  );
}
