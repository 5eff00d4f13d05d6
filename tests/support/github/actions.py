"""Reads workflow files as GitHub Actions does: what an event starts, and which jobs then run.

It is written from GitHub's documentation, and takes nothing from the harness. `files` always maps
the paths of a commit to their text.
"""

import itertools
import re
from dataclasses import dataclass, field, replace
from functools import cache
from graphlib import TopologicalSorter

import yaml

from tests.support.github import expressions
from tests.support.github.expressions import Scope, holds, interpolate

FOLDER = ".github/workflows/"
_WORKFLOW_KEYS = {"name", "run-name", "on", "permissions", "env", "defaults", "concurrency", "jobs"}
_CALLER_KEYS = {"name", "needs", "if", "permissions", "concurrency", "uses", "with", "secrets"}
_JOB_KEYS = {"name", "needs", "if", "permissions", "concurrency", "strategy", "runs-on", "steps"}
_JOB_KEYS |= {"container", "environment", "env", "defaults", "timeout-minutes", "outputs"}
_USUAL_TYPES = {"pull_request": ["opened", "synchronize", "reopened"]}


@dataclass(frozen=True, eq=False)
class JobSpec:
    """One job of a run. The jobs of a matrix share their `id`."""

    #: For a job of a called workflow, this is `caller/job`.
    id: str
    name: str
    #: GitHub shows this name for a job that it skips, since it then fills nothing in.
    raw_name: str
    #: The ids that it waits for. A called workflow is here with each of its jobs.
    needs: tuple[str, ...]
    matrix: dict
    spec: dict = field(repr=False)
    #: The whole file that holds it.
    document: dict = field(repr=False)
    #: The ids behind each name in its own `needs`.
    needed: dict = field(repr=False)
    #: The job that calls its workflow, if one does.
    caller: "JobSpec | None" = field(default=None, repr=False)


def triggered(files, event_name, payload, ref):
    """Return the names of the workflow files that an event starts. An invalid file starts none."""
    started = []
    for path in sorted(files):
        if not re.fullmatch(rf"{re.escape(FOLDER)}[^/]+\.ya?ml", path):
            continue
        try:
            triggers = load(files[path])["on"]
        except ValueError:
            continue
        if event_name in triggers and _passes(triggers[event_name], event_name, payload, ref):
            started.append(path.removeprefix(FOLDER))
    return started


def _passes(filters, event_name, payload, ref):
    if event_name == "schedule":
        return "schedule" not in payload or {"cron": payload["schedule"]} in filters
    types = filters.get("types", _USUAL_TYPES.get(event_name))
    if types and payload.get("action") not in _listed(types):
        return False
    if event_name == "workflow_run":
        return payload["workflow_run"]["name"] in filters["workflows"]
    if "branches" not in filters:
        return True
    if event_name == "pull_request":
        ref = f"refs/heads/{payload['pull_request']['base']['ref']}"
    return any(re.fullmatch(_pattern(f"refs/heads/{one}"), ref) for one in filters["branches"])


def _pattern(glob):
    return re.escape(glob).replace(r"\*\*", ".*").replace(r"\*", "[^/]*")


class Workflow:
    """One run of a workflow. `context` has the contexts `github` and `inputs`, and maybe others."""

    def __init__(self, files, file_name, context):
        self.document = _load_file(files, f"{FOLDER}{file_name}")
        self.name = self.document.get("name", f"{FOLDER}{file_name}")
        self.context = {**context, "inputs": self._inputs(context)}
        called = [job["uses"] for job in self.document["jobs"].values() if "uses" in job]
        texts = tuple((one, files.get(one.removeprefix("./"))) for one in called)
        #: Each job comes after those that it needs.
        self.jobs = list(map(self._named, _jobs(files[f"{FOLDER}{file_name}"], texts)))

    def _named(self, job):
        if "github." not in job.raw_name:
            return job
        return replace(job, name=interpolate(job.raw_name, Scope(self.contexts(job))))

    def _inputs(self, context):
        given = context.get("inputs") or {}
        if context["github"]["event_name"] != "workflow_dispatch":
            declared = {}
        elif "workflow_dispatch" in self.document["on"]:
            declared = self.document["on"]["workflow_dispatch"].get("inputs", {})
        else:
            raise ValueError("Workflow does not have 'workflow_dispatch' trigger")
        if unknown := sorted(set(given) - set(declared)):
            raise ValueError(f"Unexpected inputs provided: {unknown}")
        return {name: given.get(name, one.get("default", "")) for name, one in declared.items()}

    def should_run(self, job, results, *, is_cancelled=False):
        """Say whether a job starts, given the result of each job before it, by id.

        `success()` and `failure()` look at all its ancestors, so a skip spreads down a chain.
        """
        if job.caller and not self.should_run(job.caller, results, is_cancelled=is_cancelled):
            return False
        ancestors = [results[one] for one in self._ancestors(job)]
        scope = Scope(
            self.contexts(job, results),
            success=not is_cancelled and all(result == "success" for result in ancestors),
            failure="failure" in ancestors,
            cancelled=is_cancelled,
        )
        return holds(job.spec.get("if"), scope)

    def _ancestors(self, job):
        found, new = set(), {one for ids in job.needed.values() for one in ids}
        while new:
            found |= new
            parents = [other.needed for other in self.jobs if other.id in new]
            new = {one for needed in parents for ids in needed.values() for one in ids} - found
        return found

    def contexts(self, job, results=None):
        """Return the contexts of a job. Without `results`, it has no `needs`."""
        needs = {
            name: {"result": combined(results[one] for one in ids), "outputs": {}}
            for name, ids in (job.needed.items() if results else ())
        }
        return {**self.context, "matrix": job.matrix, "needs": needs}

    def uploads(self, job):
        """Return the name and the folder of each artifact that a job's steps upload."""
        scope = Scope(self.contexts(job))
        return [
            (interpolate(step["with"]["name"], scope), interpolate(step["with"]["path"], scope))
            for step in job.spec["steps"]
            if step.get("uses", "").startswith("actions/upload-artifact@")
        ]


_RESULTS = ("failure", "abandoned", "cancelled", "success", "skipped")


def combined(results):
    """Return the one result of the jobs of a matrix, or of a called workflow."""
    results = set(results)
    return next(one for one in _RESULTS if one in results)


def _load_file(files, path):
    if path not in files:
        raise ValueError(f"{path} does not exist")
    return load(files[path])


@cache
def load(text):
    """Return a checked workflow, whose `on` is a mapping. It is shared, so nobody may edit it."""
    try:
        document = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except yaml.YAMLError as error:
        raise ValueError(f"invalid YAML: {error}") from None
    if isinstance(document, dict) and True in document:
        document["on"] = document.pop(True)  # PyYAML reads the bare word as a boolean.
    _check_keys("the workflow", document, _WORKFLOW_KEYS, ["on", "jobs"])
    on = (
        document["on"]
        if isinstance(document["on"], dict)
        else dict.fromkeys(_listed(document["on"]))
    )
    document["on"] = {event: filters or {} for event, filters in on.items()}
    for key, job in document["jobs"].items():
        _check_job(key, job, document["jobs"])
    _check_expressions(document)
    return document


def _check_job(key, job, jobs):
    if not re.fullmatch(r"[A-Za-z_][\w-]{0,99}", str(key), re.ASCII):
        raise ValueError(f"{key!r} can't be the id of a job")
    if isinstance(job, dict) and "uses" in job:
        _check_keys(key, job, _CALLER_KEYS, [])
    else:
        _check_keys(key, job, _JOB_KEYS, ["runs-on", "steps"])
    if unknown := [one for one in _listed(job.get("needs")) if one not in jobs]:
        raise ValueError(f"{key} depends on unknown job {unknown[0]}")


def _check_keys(what, mapping, known, required):
    if not isinstance(mapping, dict):
        raise ValueError(f"{what} is no mapping")
    if unknown := [key for key in mapping if key not in known]:
        raise ValueError(f"{what} has the unexpected key {unknown[0]!r}")
    if missing := [key for key in required if not mapping.get(key)]:
        raise ValueError(f"{what} lacks {missing[0]!r}")


def _check_expressions(value, key=None):
    if isinstance(value, dict | list):
        for name, one in value.items() if isinstance(value, dict) else enumerate(value):
            _check_expressions(one, name)
    elif isinstance(value, str):
        for text in expressions.embedded(value) or ([value] if key == "if" else []):
            expressions.parse(text)


@cache
def _jobs(text, called):
    return tuple(_expand(load(text), dict(called), None))


def _expand(document, called, caller):
    """Return the jobs of a file, with one for each row of a matrix and each job that is called."""
    specs, jobs, ids = document["jobs"], [], {}
    graph = {key: _listed(spec.get("needs")) for key, spec in specs.items()}
    for key in TopologicalSorter(graph).static_order():  # A cycle raises a kind of ValueError.
        needed = {name: ids[name] for name in graph[key]}
        new = [_job(key, row, needed, document, caller) for row in _rows(specs[key])]
        if "uses" in specs[key]:
            text = called.get(specs[key]["uses"])
            if text is None or "workflow_call" not in load(text)["on"]:
                raise ValueError(f"{specs[key]['uses']} is missing or is not reusable")
            new = _expand(load(text), {}, new[0])
        ids[key] = tuple(dict.fromkeys(job.id for job in new))
        jobs += new
    return jobs


def _rows(spec):
    matrix = spec.get("strategy", {}).get("matrix", {})
    rows = [dict(zip(matrix, row, strict=True)) for row in itertools.product(*matrix.values())]
    if len(rows) > 256 or {"include", "exclude"} & set(matrix):
        raise ValueError("the matrix is too large, or has keys that are not modelled")
    return rows


def _job(key, row, needed, document, caller):
    spec = document["jobs"][key]
    raw_name = spec.get("name", key)
    name = interpolate(raw_name, Scope({"matrix": row, "github": {}}))
    if row and name == raw_name:
        name += f" ({', '.join(map(expressions.to_text, row.values()))})"
    needs = tuple(one for ids in needed.values() for one in ids)
    if caller:
        key, needs = f"{caller.id}/{key}", (*caller.needs, *needs)
        name, raw_name = f"{caller.name} / {name}", f"{caller.name} / {raw_name}"
    return JobSpec(key, name, raw_name, needs, row, spec, document, needed, caller)


def _listed(value):
    return [] if value is None else value if isinstance(value, list) else [value]
