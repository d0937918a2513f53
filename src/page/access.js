// What is shown in place of something that the sidecar refuses.
import { setToken } from "./api.js";
import { h } from "./dom.js";
import { restartFeeds } from "./feeds.js";

/** @import { Refusal } from "./api.js" */

/** @param {SubmitEvent & {target: HTMLFormElement}} event */
function submitToken(event) {
  event.preventDefault();
  setToken(String(new FormData(event.target).get("token")));
  event.target.reset();
  restartFeeds();
}

/**
 * @param {Refusal} refusal
 * @param {string} subject What was asked for, in the plural.
 */
export function refusalView(refusal, subject) {
  if (refusal.status !== 401) {
    return h(
      "div.refusal",
      {},
      h("h3", {}, `${subject} are not available`),
      h("p", {}, `The sidecar says: ${refusal.message}`),
    );
  }
  return h(
    "form.refusal",
    { onsubmit: submitToken },
    h("h3", {}, `${subject} need the token`),
    h(
      "p.quiet",
      {},
      "Enter the value of ",
      h("code", {}, "ROLLCALL_TOKEN"),
      " or of the token file. It is kept in this tab only.",
    ),
    h(
      "div.row",
      {},
      h("input", {
        type: "password",
        name: "token",
        required: true,
        autocomplete: "off",
        placeholder: "Token",
        "aria-label": "Token",
      }),
      h("button.primary", {}, "Unlock"),
    ),
    h("p.error", { role: "alert" }, refusal.hadToken && "The sidecar refused that token."),
  );
}
