// Sends the form as it changes, and swaps in the parts marked data-live. No arithmetic happens here.

const form = document.getElementById("inputs");
const trouble = document.getElementById("trouble");
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
let latest = 0;
let answered;
let filing = false;

async function send(extra = {}) {
  const ticket = ++latest;
  const overtaken = () => ticket !== latest && !extra.file;
  await answered; // one request at a time, however fast the typing
  if (overtaken()) return;
  const body = new URLSearchParams([...new FormData(form), ...Object.entries(extra)]);
  const asked = fetch(location.pathname, { method: "POST", body });
  answered = Promise.allSettled([asked]);
  let problem = "The service could not be reached. Press Update to try again.";
  try {
    const response = await asked;
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    // A number that gives no score may be only half typed.
    if (document.activeElement.matches("input") && !page.querySelector("#figure b")) await pause(400);
    if (overtaken()) return;
    if (response.ok) return show(page);
    const [title, advice] = page.querySelectorAll(".message > *");
    if (title) problem = `${title.textContent}. ${advice.textContent}`;
  } catch {
    if (overtaken()) return;
  }
  // The figures on show may no longer match the fields.
  document.body.classList.add("stale");
  trouble.textContent = problem;
  trouble.hidden = false;
  trouble.scrollIntoView({ block: "center" });
}

function show(page) {
  const focused = document.activeElement?.id;
  const open = [...document.querySelectorAll("[data-live] details[open]")].map((each) => each.id);
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (part.id === "results" || part.textContent !== fresh.textContent) {
      part.replaceChildren(...fresh.childNodes);
    }
  }
  for (const input of form.querySelectorAll("input[placeholder]")) {
    const fresh = page.getElementById(input.id);
    input.placeholder = fresh.placeholder;
    input.ariaInvalid = fresh.ariaInvalid;
  }
  for (const id of open) document.getElementById(id)?.setAttribute("open", "");
  document.getElementById(focused)?.focus({ preventScroll: true });
  document.body.classList.remove("stale");
  trouble.hidden = true;
}

form.addEventListener("input", ({ target }) => (target.id === "units" ? form.submit() : send()));

form.addEventListener("submit", (event) => {
  event.preventDefault();
  send();
});

async function file(figure) {
  if (filing) return;
  filing = form.inert = true;
  await send({ file: figure });
  form.inert = false;
  document.getElementById("filed")?.focus();
  // The second click of a double click may come after the first has been answered.
  await pause(600);
  filing = false;
}

document.addEventListener("click", ({ target }) => {
  if (target.id === "file") file(target.value);
  if (target.id === "print") print();
  const field = document.getElementById(target.dataset.undo ?? target.hash?.slice(1));
  if (!field) return;
  field.closest("details")?.setAttribute("open", "");
  if (target.dataset.undo) {
    field.value = "";
    field.focus();
    send();
  }
});
