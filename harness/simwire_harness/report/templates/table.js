// The task table: sorting, filtering, and choosing the episode that the player shows.

const PLAYER_PIXELS = 480;
const body = $("#tasks tbody");
const visibleChips = () => $$("tr:not([hidden]) a.chip:not(.dimmed)", body);
const mostTelling = (root) => ["a.error", "a.lost, a.gained", "a.failure:not(.practice)", "a.chip"].map((kind) => $(`:is(${kind}):not(.dimmed)`, root)).find(Boolean);

function sortBy(heading) {
  const ascending = heading.ariaSort !== "ascending";
  for (const other of $$("#tasks th")) other.ariaSort = null;
  heading.ariaSort = ascending ? "ascending" : "descending";
  const key = (row) => row.cells[heading.cellIndex].dataset.key;
  const order = (a, b) => (Number.isNaN(a - b) ? a.localeCompare(b) : a - b);
  body.append(...[...body.rows].sort((a, b) => order(key(a), key(b)) * (ascending ? 1 : -1)));
}

function filter() {
  const words = $("#search").value.toLowerCase().split(/[\s_]+/);
  const [bucket, state] = [$("#bucket").value, $("#state").value];
  for (const row of body.rows) {
    const named = words.every((word) => row.dataset.task.includes(word));
    row.hidden = !named || Boolean(bucket && row.dataset.bucket !== bucket) || Boolean(state && !$(state, row));
  }
  const stage = state.startsWith("[data-stage") && state;
  for (const chip of $$("a.chip", body)) chip.classList.toggle("dimmed", Boolean(stage) && !chip.matches(stage));
  $("#shown").value = `${$$("tr:not([hidden])", body).length} of ${body.rows.length}`;
}

// Where a row's squares would not fit beside its figures, they go beneath them. The top row stays where it is.
function fit() {
  const box = $(".scroll");
  const top = [...body.rows].find((row) => row.getBoundingClientRect().bottom > box.getBoundingClientRect().top);
  const offset = () => top.getBoundingClientRect().top - box.getBoundingClientRect().top;
  const before = box.scrollTop && top ? offset() : null;
  box.classList.remove("stacked");
  box.style.setProperty("--figures", $$("th", box).length - 2);
  box.classList.toggle("stacked", box.scrollWidth > box.clientWidth);
  if (before !== null) box.scrollTop += offset() - before;
}

// The page stays where it is if it was opened with no episode's name, or if enough of the player shows.
function reveal() {
  const { top, height } = $("#player").getBoundingClientRect();
  if (location.hash && (top < 0 || top + Math.min(height, PLAYER_PIXELS) > innerHeight)) $("#player").scrollIntoView();
}

async function showChosen() {
  const link = location.hash ? $$("a.chip", body).find((chip) => chip.hash === location.hash) : mostTelling(body);
  $("[aria-current]")?.removeAttribute("aria-current");
  if (!link) {
    player.refuse(`This page has no episode named ${location.hash.slice(1)}. Choose one in the table.`);
    return reveal();
  }
  link.ariaCurrent = "true";
  const [box, row] = [$(".scroll"), link.closest("tr")].map((part) => part.getBoundingClientRect());
  if (row.top < box.top + 30 || row.bottom > box.bottom) $(".scroll").scrollTop += row.top - box.top - box.height / 2;
  await player.open(link);
  reveal();
}

function move(by) {
  const chips = visibleChips();
  chips[clamp(chips.indexOf($("[aria-current]")) + by, 0, chips.length - 1)]?.click();
}

for (const button of $$("th button")) button.onclick = () => sortBy(button.parentElement);
$(".filters").oninput = filter;
$("#previous").onclick = () => move(-1);
$("#next").onclick = () => move(1);
body.onclick = (event) => event.target.closest("a") || mostTelling(event.target.closest("tr")).click();
document.addEventListener("click", (event) => event.target.hash === location.hash && reveal());
onhashchange = showChosen;
onresize = fit;
onpageshow = () => setTimeout(filter); // after Back, the browser fills in the filters last
onkeydown = (event) => {
  if (event.target.matches("#search") || event.ctrlKey || event.metaKey || event.altKey) return;
  const step = (by) => player.seek(Math.floor(player.at) + by);
  const keys = { n: () => move(1), p: () => move(-1), k: () => player.toggle(), ArrowLeft: () => step(-1), ArrowRight: () => step(1) };
  if (event.key in keys) {
    event.preventDefault();
    keys[event.key]();
  }
};
filter();
fit();
showChosen();
