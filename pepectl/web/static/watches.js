// The server draws everything. This puts what it sends in place, and handles filters and keys.

import { submit, toast } from "./actions.js";
import { follow, sendFilter } from "./live.js";
import { arrange, morph } from "./morph.js";
import { setClock, showTimes } from "./times.js";

const APPROVAL_DELAY_MS = 700;
const byId = (id) => document.getElementById(id);
const rows = byId("rows");
const search = byId("search").elements.q;
const title = document.title;
let approvalTimer;

function apply({ now, html, order }) {
  setClock(now);
  const focused = document.activeElement;
  const focusedRow = focused.closest(".watch");
  const approvals = approvalIds();
  for (const text of html) place(text);
  arrange(rows, order.map(byId));
  if (document.activeElement !== focused && focusedRow?.isConnected) {
    const next = focused.isConnected ? focused : focusedRow.querySelector("summary");
    next.focus({ preventScroll: true });
  }
  if (approvalIds() !== approvals) holdApprovals();
  showLink(byId("status").hidden ? "Live" : "Daemon away");
}

function place(text) {
  const template = document.createElement("template");
  template.innerHTML = text;
  showTimes(template.content);
  const fresh = template.content.firstElementChild;
  const old = byId(fresh.id);
  if (!old) return rows.append(fresh);
  const hasFired = old.dataset.state === "pending" && ["done", "failed"].includes(fresh.dataset.state);
  if (hasFired || old.classList.contains("fired")) fresh.classList.add("fired");
  if (hasFired) toast(`${fresh.dataset.id} fired.`);
  morph(old, fresh);
}

function approvalIds() {
  return [...byId("approvals").children].map((each) => each.id).join();
}

// A request that has just slid under the pointer must not get a click meant for something else.
function holdApprovals() {
  const disable = (is) => {
    for (const button of byId("approvals").querySelectorAll(".primary")) button.disabled = is;
  };
  disable(true);
  clearTimeout(approvalTimer);
  approvalTimer = setTimeout(disable, APPROVAL_DELAY_MS, false);
}

function showLink(words) {
  const link = byId("link");
  if (link.textContent !== words) link.textContent = words;
  link.toggleAttribute("data-live", words === "Live");
  document.body.classList.toggle("stale", words !== "Live");
  byId("offline").hidden = words !== "Offline";
  const mark = words === "Live" ? byId("approvals").children.length : words;
  document.title = mark ? `(${mark}) ${title}` : title;
}

function filterChanged() {
  search.value = new URLSearchParams(location.search).get("q") ?? "";
  sendFilter();
}

search.addEventListener("input", () => {
  const address = new URL(location);
  address.searchParams.delete("page");
  if (search.value) address.searchParams.set("q", search.value);
  else address.searchParams.delete("q");
  history.replaceState(null, "", address);
  sendFilter();
});

addEventListener("popstate", filterChanged);

addEventListener("click", (event) => {
  const link = event.target.closest("main a[href]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  const address = new URL(link.href);
  // The link was drawn by the server, which may not have seen the last keystrokes yet.
  if (link.closest("#tabs") && search.value) address.searchParams.set("q", search.value);
  history.pushState(null, "", address);
  filterChanged();
  if (link.rel) scrollTo(0, 0);
});

addEventListener("submit", (event) => {
  const form = event.target;
  if (form.matches("#search")) {
    event.preventDefault();
    rows.querySelector("summary")?.focus();
  } else if (form.matches("[data-action]")) {
    event.preventDefault();
    submit(form, event.submitter);
  }
});

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, dialog")) return;
  const step = { j: 1, k: -1 }[event.key];
  if (event.key === "/") {
    event.preventDefault();
    search.focus();
    search.select();
  } else if (step) {
    const at = [...rows.children].indexOf(event.target.closest(".watch"));
    rows.children[at < 0 ? 0 : at + step]?.querySelector("summary").focus();
  }
});

setClock(Number(document.querySelector("main").dataset.now));
showTimes();
setInterval(() => document.hidden || showTimes(), 1000);
follow(apply, () => showLink("Offline"));
