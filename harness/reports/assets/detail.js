// The box that shows all that is known about one result.

function rerunCommand(column, tests) {
  const timed = tests.some((test) => data.outcomes[column.outcome[column.at[test]]] === "timeout");
  const quoted = tests.map((test) => data.selectors[test] ?? `'${ids[test].replaceAll("'", "'\\''")}'`);
  return [timed ? column.rerunTimed : column.rerun, ...quoted].join(" ").trim();
}

function commandBox(command) {
  const code = el("code", command);
  const button = el("button.copy", "Copy");
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(command);
    } catch {
      // A page served over plain HTTP has no clipboard object.
      getSelection().selectAllChildren(code);
      if (!document.execCommand("copy")) return;
    }
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  };
  return el("div.command", code, button);
}

function textBox(text) {
  const lines = text.split(/^/m).map((line) => {
    const kind = /^E( |$)/m.test(line) ? "raised" : line.startsWith("> ") ? "at" : "";
    return kind ? el(`span.${kind}`, line) : line;
  });
  return el("pre.text", { tabIndex: 0 }, lines);
}

function entryBox([line, reason, issue]) {
  const link = /^https?:\/\//i.test(issue) ? el("a", { href: issue, rel: "noreferrer" }, issue) : issue;
  return el("div.entry", el("h3", `Ledger entry, line ${line}`), el("p.lines", reason), el("p", link));
}

// Makes the box of one result. `groupCorrelation` is already shown above it, and is not repeated.
function resultBox(column, test, groupCorrelation) {
  const at = column.at[test];
  const detail = data.details[column.detail[at]];
  const facts = [
    several && column.name,
    seconds(column.time[at]),
    data.outcomes[column.outcome[at]] !== "not-run" && `worker ${column.worker[at]}`,
    detail.memory && `${(detail.memory / 2 ** 20).toFixed(1)} MiB on the GPU`,
  ];
  const correlation = isRed[column.heading[at]] && data.correlations[test];
  return el(
    "div.stack.result",
    el("p", badge(column, at), " ", el("code", ids[test]), el("span.dim", ` · ${facts.filter(Boolean).join(" · ")}`)),
    !detail.failures && detail.line && el("p.mono", detail.line),
    correlation && correlation !== groupCorrelation && el("p.broken.tone", `Fails ${correlation}`),
    (detail.remarks ?? []).map((remark) => el("p.broken.tone.lines", remark)),
    detail.entry && entryBox(detail.entry),
    detail.reason && el("p.lines", `Marked xfail: ${detail.reason}`),
    (detail.failures ?? []).map(([place, text]) => [place && el("h3", `In ${place}`), textBox(text)]),
    detail.moreFailures && el("p.dim", `${count(detail.moreFailures, "more failure")} in report.json.`),
    detail.cut && el("p.dim", "This page had no room for the traceback. It is in report.json."),
    detail.output && [el("h3", "Output"), textBox(detail.output)],
    commandBox(rerunCommand(column, [test])),
  );
}
