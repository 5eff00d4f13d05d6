// The timeline, with a lane for each worker, a bar for each test, and a mark where a process died.

const MARKED_DEATHS = 200;
const painters = [];

function timelineCard(column) {
  const ran = [...column.test.keys()].filter((at) => data.outcomes[column.outcome[at]] !== "not-run");
  if (!ran.length) return "";
  const workers = [...new Set(ran.map((at) => column.worker[at]))].sort((a, b) => a - b);
  const lanes = new Map(workers.map((worker, lane) => [worker, lane]));
  const laneHeight = workers.length > 16 ? 16 : 24;
  const endOf = (at) => column.start[at] + column.time[at];
  const end = ran.reduce((latest, at) => Math.max(latest, endOf(at)), 0.001);
  const topOf = (at) => lanes.get(column.worker[at]) * laneHeight;

  const canvas = el("canvas", { role: "img", ariaLabel: `${count(ran.length, "test")} on ${count(workers.length, "worker")}` });
  canvas.style.height = `${workers.length * laneHeight}px`;
  painters.push(() => paint(canvas, column, ran, end, topOf, laneHeight));

  const pointedAt = (event) => {
    const perPixel = end / canvas.clientWidth;
    const [time, worker] = [event.offsetX * perPixel, workers[Math.floor(event.offsetY / laneHeight)]];
    const near = ran.filter(
      (at) => column.worker[at] === worker && column.start[at] - perPixel <= time && time <= endOf(at) + perPixel,
    );
    return near.find((at) => isRed[column.heading[at]]) ?? near[0];
  };
  canvas.onmousemove = (event) => {
    const at = pointedAt(event);
    byId("pointed").textContent = at === undefined ? "" : `${ids[column.test[at]]} · ${seconds(column.time[at])}`;
  };
  const shown = el("div.stack", { hidden: true });
  const show = (at) => {
    if (at === undefined) return;
    shown.hidden = false;
    shown.replaceChildren(resultBox(column, column.test[at]));
  };
  canvas.onclick = (event) => show(pointedAt(event));

  const deaths = ran.filter((at) => ["crashed", "timeout"].includes(data.outcomes[column.outcome[at]]));
  const marks = deaths.slice(0, MARKED_DEATHS).map((at) => {
    const title = `${data.outcomes[column.outcome[at]]}: ${ids[column.test[at]]}`;
    const mark = el("button.death", { title, ariaLabel: title, onclick: () => show(at) }, "×");
    Object.assign(mark.style, { left: `${(100 * endOf(at)) / end}%`, top: `${topOf(at) + (laneHeight - 22) / 2}px` });
    return mark;
  });
  const chart = el(
    "div.lanes",
    several && el("h3", column.name),
    el("div.names.dim", workers.map((worker) => el("div", `worker ${worker}`))),
    el("div.plot", canvas, marks),
    el("div.axis.dim", [0, 1, 2, 3, 4].map((quarter) => el("span", quarter ? seconds((end * quarter) / 4) : "0"))),
  );
  chart.style.setProperty("--lane", `${laneHeight}px`);
  return el("div.card", chart, shown);
}

function paint(canvas, column, ran, end, topOf, laneHeight) {
  const [width, scale] = [canvas.clientWidth, devicePixelRatio];
  Object.assign(canvas, { width: width * scale, height: canvas.clientHeight * scale });
  const context = canvas.getContext("2d");
  context.scale(scale, scale);
  const use = (name) => {
    canvas.style.color = `var(--${name})`;
    context.fillStyle = getComputedStyle(canvas).color;
  };
  use("well");
  for (let top = 0; top < canvas.clientHeight; top += laneHeight) context.fillRect(0, top, width, laneHeight - 4);
  // Red goes on top, and is wide enough to see however short the test was.
  for (const heading of [...tones.keys()].sort((a, b) => isRed[a] - isRed[b])) {
    use(tones[heading]);
    const painted = new Set();
    for (const at of ran) {
      if (column.heading[at] !== heading || !matches(column, at)) continue;
      const length = (column.time[at] / end) * width;
      const wide = Math.max(length > 4 ? length - 1 : length, isRed[heading] ? 2 : 1);
      const left = Math.min((column.start[at] / end) * width, width - wide);
      const pixel = topOf(at) * width + Math.floor(left);
      if (wide <= 2 && painted.has(pixel)) continue;
      painted.add(pixel);
      context.fillRect(Math.floor(left), topOf(at), wide, laneHeight - 4);
    }
  }
}

function paintTimelines() {
  for (const painter of painters) painter();
}
