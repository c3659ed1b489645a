import { disableButtons, enableButtons } from "./buttons.js";
import { drawChart } from "./chart.js";
import { follow } from "./connection.js";

const verdicts = {
  agrees: "✓ The board agrees with SQL",
  behind: "Catching up with SQL",
  lost: "The board is lost; rebuilding",
  differs: "✗ The board differs from SQL",
  reconnecting: "Reconnecting to the server…",
  redis: "Redis is not answering",
  database: "The database is not answering",
  overloaded: "The game is overloaded",
};

const byID = id => document.getElementById(id);
const number = n => n.toLocaleString("en");
const sum = totals => totals.reduce((all, t) => all + t.points, 0);

// A string child becomes a text node, so a player's name is never read as markup.
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function showVerdict(state) {
  const verdict = byID("verdict");
  if (verdict.textContent !== verdicts[state]) { // a screen reader announces each write
    verdict.dataset.state = state;
    verdict.textContent = verdicts[state];
  }
}

// Players whom only SQL knows, as after a wipe, follow those on the board.
function showBoard({ board, sql }) {
  const inRedis = new Map(board.map(t => [t.player, t.points]));
  const inSQL = new Map(sql.map(t => [t.player, t.points]));
  const best = Math.max(1, ...inRedis.values(), ...inSQL.values());
  const players = [...new Set([...inRedis.keys(), ...inSQL.keys()])];
  byID("board").replaceChildren(...players.map((player, i) => {
    const ranked = inRedis.has(player);
    const name = element("th", element("bdi", player));
    name.scope = "row";
    name.style.setProperty("--share", (inRedis.get(player) ?? 0) / best);
    const row = element("tr",
      element("td", ranked ? i + 1 : "–"),
      name,
      element("td", ranked ? number(inRedis.get(player)) : "–"),
      element("td", number(inSQL.get(player) ?? 0)));
    row.classList.toggle("apart", inRedis.get(player) !== inSQL.get(player));
    return row;
  }));
  byID("board-total").textContent = number(sum(board));
  byID("sql-total").textContent = number(sum(sql));
}

function showPlayers({ rooms, waiting }) {
  for (const [room, players] of Object.entries(rooms)) {
    byID(room).replaceChildren(...players.map(player => element("li", player)));
  }
  byID("online").textContent = Object.values(rooms).flat().length;
  byID("waiting").textContent = waiting;
}

// Notes that are on the page stay untouched, so that only new ones are announced. Those go
// on top: they are in sight without scrolling, and the browser keeps a reader's place below.
function showNotes({ notes }) {
  const journal = byID("journal");
  const wanted = new Map(notes.map(note => [`${note.number} ${note.at}`, note]));
  for (const line of [...journal.children]) {
    if (!wanted.delete(line.dataset.key)) line.remove();
  }
  for (const [key, note] of wanted) {
    const line = element("p", element("time", new Date(note.at).toLocaleTimeString("en-GB")), note.text);
    line.dataset.key = key;
    line.className = note.mended ? "mended" : "broke";
    journal.prepend(line);
  }
}

function showPipeline({ workerDown, readings }) {
  byID("worker").textContent = workerDown ? "worker down" : "worker running";
  byID("worker").classList.toggle("down", workerDown);
  byID("lag").textContent = number(readings.at(-1).lag);
  byID("unsent").textContent = number(readings.at(-1).unsent);
  for (const figure of document.querySelectorAll("figure")) {
    drawChart(figure, readings.map(reading => reading[figure.dataset.series]));
  }
}

follow({
  onView(view) {
    document.body.classList.remove("stale");
    enableButtons(view.at);
    showVerdict(view.verdict);
    showBoard(view);
    showPlayers(view);
    showNotes(view);
    showPipeline(view);
  },
  onSilence(cause) {
    document.body.classList.add("stale");
    disableButtons();
    showVerdict(cause);
  },
});
