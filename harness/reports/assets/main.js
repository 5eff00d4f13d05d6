// The header, the environment and the controls. The last lines draw the whole page.

const pairs = (kind, entries) => el(kind, entries.map(([name, value]) => el("div", el("dt", name), el("dd", value))));

function drawHeader() {
  byId("name").textContent = data.name;
  byId("status").textContent = data.status;
  byId("status").classList.add(data.code ? "fail" : "pass");
  byId("tally").textContent = data.tally;
  const brief = ["Python", "GPU", "Driver", "Packages", "Commit", "Shard"]
    .map((name) => [name, columns[0].facts[name]])
    .filter(([name, value]) => value && columns.every((column) => column.facts[name] === value));
  if (!several) brief.push(["Time", seconds(columns[0].duration)]);
  byId("brief").append(...pairs("dl", brief).children);
  for (const heading of [...totals.keys()].sort((a, b) => isRed[b] - isRed[a])) {
    if (!totals[heading]) continue;
    const share = el(`span.${tones[heading]}`);
    share.style.flexGrow = totals[heading];
    byId("share").append(share);
    const label = [el("b", number(totals[heading])), ` ${headings[heading]}`];
    const button = el(`button.${tones[heading]}`, { type: "button", heading }, label);
    button.onclick = () => {
      if (!filter.only.delete(heading)) filter.only.add(heading);
      applyFilter();
    };
    byId("filters").append(button);
  }
}

function environmentCard(column) {
  const [packages, variables] = [column.packages, column.variables].map(Object.entries);
  const body = () => [
    pairs("dl.facts", Object.entries(column.facts).filter(([name]) => name !== "Packages")),
    variables.length > 0 && [el("h3", "Variables"), pairs("dl.facts.mono", variables)],
    packages.length > 0 && [el("h3", count(packages.length, "package")), pairs("dl.packages.mono", packages.sort())],
    column.plugins && [el("h3", "From pytest's plugins"), textBox(column.plugins)],
  ];
  return column.facts.Run ? fold("", el("span.grow", column.name), body, !several) : "";
}

// The filter is kept in the address, so that a link shows what its sender saw.
function readAddress() {
  if (location.hash && !location.hash.includes("=")) return false;
  const query = new URLSearchParams(location.hash.slice(1));
  byId("search").value = query.get("q") ?? "";
  filter.only = new Set(query.getAll("only").map((tone) => tones.indexOf(tone)).filter((h) => totals[h]));
  return true;
}

function writeAddress() {
  const query = new URLSearchParams([...filter.only].map((heading) => ["only", tones[heading]]));
  if (filter.words.length) query.set("q", byId("search").value);
  if (String(query) || location.hash.includes("=")) history.replaceState(null, "", `#${query}`);
}

function applyFilter() {
  filter.words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const button of byId("filters").children) button.ariaPressed = String(filter.only.has(button.heading));
  drawFindings();
  drawTable();
  paintTimelines();
  writeAddress();
}

function setUpTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const { dataset } = document.documentElement;
  const isDark = () => (dataset.theme ? dataset.theme === "dark" : system.matches);
  const update = () => {
    byId("theme").textContent = isDark() ? "Light" : "Dark";
    paintTimelines();
  };
  byId("theme").onclick = () => {
    dataset.theme = isDark() ? "light" : "dark";
    update();
  };
  system.onchange = update;
  update();
}

function setUpControls() {
  let typing;
  byId("search").oninput = () => {
    clearTimeout(typing);
    if (ids.length < 5000) applyFilter();
    else typing = setTimeout(applyFilter, 120);
  };
  byId("slowest").onclick = () => {
    filter.slowest = !filter.slowest;
    byId("slowest").ariaPressed = String(filter.slowest);
    drawTable();
  };
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === byId("search") || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    byId("search").focus();
  });
  addEventListener("hashchange", () => readAddress() && applyFilter());
  addEventListener("resize", paintTimelines);
}

byId("plain").remove();
byId("app").hidden = false;
drawHeader();
drawProblems();
drawNotices();
setUpTable();
setUpTheme();
byId("lanes").append(...columns.map(timelineCard));
byId("timeline").hidden = !painters.length;
byId("environment").append(...columns.map(environmentCard));
setUpControls();
readAddress();
applyFilter();
