// All in ms.
const slow = 300; // after which a press is said to be waiting
const patience = 3000; // after which it is given up
const readingTime = 4000; // for which a refusal is shown

const buttons = document.querySelectorAll("button");
const answer = document.getElementById("answer");
let serverAhead; // of this browser's clock
let nextAnswer;

// Unlike disabled, aria-disabled leaves the keyboard's focus where it is.
export function enableButtons(serverTime) {
  serverAhead = serverTime - Date.now();
  for (const button of buttons) button.ariaDisabled = "false";
}

export function disableButtons() {
  for (const button of buttons) button.ariaDisabled = "true";
}

function say(text, className = "") {
  clearTimeout(nextAnswer);
  Object.assign(answer, { textContent: text, className });
}

function sayBriefly(text) {
  say(text);
  nextAnswer = setTimeout(say, readingTime, "");
}

// send returns why nothing happened, or no text. The deadline keeps a server that was
// only paused from acting on a press that has been given up.
async function send(action) {
  try {
    const response = await fetch(action, {
      method: "POST",
      headers: { "Press-Deadline": Date.now() + serverAhead + patience },
      signal: AbortSignal.timeout(patience),
    });
    return (await response.text()).trim();
  } catch {
    return "The server did not answer, so the press was called off.";
  }
}

async function press(button) {
  if (button.ariaBusy === "true") return;
  if (button.ariaDisabled === "true") {
    sayBriefly("Nothing can be done until the game is back.");
    return;
  }
  button.ariaBusy = "true";
  say("");
  nextAnswer = setTimeout(say, slow, "Waiting for the server…", "waiting");
  sayBriefly(await send(button.id));
  button.ariaBusy = "false";
}

for (const button of buttons) button.addEventListener("click", () => press(button));
