"""How a culprit is shown, wherever it is shown."""

from harness.base.text import gist, some
from harness.bisect.result import BriefCulprit
from harness.reports.markdown import code


def as_line(culprit: BriefCulprit) -> str:
    def name(words: str | None) -> str:
        return code(gist(words or "absent"))

    said = [
        f"{name(culprit.package)}: last good {name(culprit.last_good)}, "
        f"first bad {name(culprit.first_bad)}"
    ]
    if culprit.commit:
        said.append(f"commit {name(culprit.commit)}")
    if culprit.untestable:
        said.append(f"untestable {some(list(map(name, culprit.untestable)))}")
    if culprit.tests:
        said.append(f"breaks {some(list(map(name, culprit.tests)))}")
    return "; ".join(said)
