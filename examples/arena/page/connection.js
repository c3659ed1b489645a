const patience = 2500; // ms to wait for a view, or for word of the server's health
const pause = 500; // ms between attempts

// follow calls onView with each view. When they stop it calls onSilence at once with
// "reconnecting", and again whenever the server names a cause, such as "redis".
export async function follow({ onView, onSilence }) {
  for (;;) {
    await listen(onView);
    let health = "reconnecting";
    do {
      onSilence(health);
      await new Promise(resume => setTimeout(resume, pause));
      health = await askHealth();
    } while (health !== "ok");
  }
}

// listen settles when the stream breaks or falls silent. There is no need to resume it
// later, because each view is whole and a new stream begins with the latest.
function listen(onView) {
  return new Promise(resolve => {
    const events = new EventSource("events");
    let silence = setTimeout(end, patience);
    function end() {
      clearTimeout(silence);
      events.close();
      resolve();
    }
    events.addEventListener("error", end);
    events.addEventListener("view", event => {
      clearTimeout(silence);
      silence = setTimeout(end, patience);
      onView(JSON.parse(event.data));
    });
  });
}

async function askHealth() {
  try {
    const response = await fetch("health", { signal: AbortSignal.timeout(patience) });
    const health = (await response.text()).trim();
    return ["ok", "redis", "database", "overloaded"].includes(health) ? health : "reconnecting";
  } catch {
    return "reconnecting";
  }
}
