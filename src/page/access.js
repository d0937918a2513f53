// Asking for the token: in place of the page if nothing can be read, and else only on request.
import { hasToken, setToken } from "./api.js";
import { h } from "./dom.js";
import { refresh } from "./feeds.js";
import { focusOn, isLimited, state, update } from "./state.js";

/** @import { Refusal } from "./api.js" */

/** @param {SubmitEvent & {target: HTMLFormElement}} event */
async function submitToken(event) {
  event.preventDefault();
  setToken(String(new FormData(event.target).get("token")));
  event.target.reset();
  await refresh();
  focusOn("[name=token]", "#diagnosis h2", "#run h2", "main h2");
}

/**
 * @param {Refusal} refusal
 * @param {string} heading
 */
const tokenForm = (refusal, heading) =>
  h(
    "form.card.refusal",
    { onsubmit: submitToken },
    h("h2", {}, heading),
    h(
      "p.quiet",
      {},
      "Enter the value of ",
      h("code", {}, "ROLLCALL_TOKEN"),
      ", of the token file, of the read token or of your team's. It is kept in this tab only.",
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
    h("p.error", { role: "alert" }, refusal.hadToken && "That token was refused."),
  );

/** @param {Refusal} refusal */
export const lockedView = (refusal) =>
  h(
    "main.locked",
    {},
    refusal.status === 401 || refusal.hadToken
      ? tokenForm(refusal, "These runs need a token")
      : h(
          "div.card.refusal",
          {},
          h("h2", {}, "These runs are not available"),
          h("p", {}, `rollcall says: ${refusal.message}`),
        ),
  );

/** The reload also forgets all that the token let the page read. */
function forgetToken() {
  setToken("");
  location.reload();
}

function toggleOffer() {
  update(state, { asksForToken: !state.asksForToken });
  focusOn("[name=token]");
}

export function tokenButton() {
  if (hasToken()) return h("button", { onclick: forgetToken }, "Forget token");
  return (
    state.runs.value &&
    state.addresses.refusal?.status === 401 &&
    h(
      "button",
      { onclick: toggleOffer, "aria-expanded": String(state.asksForToken) },
      "Unlock details",
    )
  );
}

export function tokenOfferView() {
  const { refusal } = state.addresses;
  return (
    refusal &&
    isLimited() &&
    (state.asksForToken || hasToken()) &&
    tokenForm(refusal, "Errors, stacks, plots and settings need the token")
  );
}
