// The frame of the page: which job this is, whether the page is live, and the snapshot.
import { tokenButton } from "./access.js";
import { request } from "./api.js";
import { h } from "./dom.js";
import { dotted, moment } from "./format.js";
import { isCollector, isLimited, state, update } from "./state.js";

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

function connection() {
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
    outage &&
      h(
        "p.notice.bad",
        {},
        h("strong", {}, "The sidecar is out of reach"),
        ` since ${moment(outage.sinceMs * 1e6)} (${outage.reason}). This is the last that it said. `,
        "The page keeps trying.",
      ),
    error &&
      h(
        "p.notice.bad",
        {},
        error,
        " ",
        h("button", { onclick: () => update(state, { error: "" }) }, "Dismiss"),
      ),
  );
}

export const downloadsView = () =>
  state.isLoaded &&
  !isLimited() &&
  h(
    "footer.downloads",
    {},
    h("span.quiet", {}, "Download a snapshot as"),
    SNAPSHOTS.map((kind) => h("button", { onclick: () => download(kind) }, kind.label)),
  );
