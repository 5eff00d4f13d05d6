"""The part of GitLab CI that the generated jobs use: includes, rules, needs, caches, retries."""

import hashlib
import re
import shlex
import subprocess
from dataclasses import dataclass, field
from functools import lru_cache

import yaml

from tests.support.forge.runners import Exit

KEYWORDS = {"include", "stages", "workflow", "variables", "default", "image", "spec"}
TOKEN = re.compile(r'\s*(\$\w+|"[^"]*"|/(?:\\.|[^/\\])+/|==|!=|=~|!~|&&|\|\||[()])')


@dataclass
class Job:
    id: int
    name: str
    spec: dict
    variables: dict
    #: The place of its stage among the pipeline's.
    stage: int = 0
    status: str = "pending"
    failure_reason: str | None = None
    runner: dict | None = None
    retried: bool = False
    trace: str = ""
    artifacts: dict = field(default_factory=dict)
    #: The files that it found from earlier jobs, in its cache or in the runner's work tree.
    inherited: dict = field(default_factory=dict)

    @property
    def group(self):
        """Its name in the CI file, which all its shards share."""
        return re.sub(r" \d+/\d+$", "", self.name)

    @property
    def needs(self):
        """Whether it gets the artifacts of each job that it waits for, by that job's name."""
        return _needs(self.spec)

    @property
    def allow_failure(self):
        return self.spec.get("allow_failure", self.spec.get("when") == "manual") is True


@dataclass
class Pipeline:
    id: int
    sha: str
    ref: str
    source: str
    user: str
    status: str = "running"
    yaml_errors: str | None = None
    attempts: list = field(default_factory=list)

    @property
    def jobs(self):
        return [job for job in self.attempts if not job.retried]

    def job(self, name):
        return next(job for job in self.jobs if job.name == name)

    def sources(self, job):
        """Return the jobs whose artifacts and dotenv variables a job gets."""
        if "needs" in job.spec:
            found = [other for other in self.jobs if job.needs.get(other.group)]
        else:
            found = [other for other in self.jobs if other.stage < job.stage]
        named = job.spec.get("dependencies")
        return [other for other in found if named is None or other.group in named]


@lru_cache(64)
def _load(text):
    document = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    if not isinstance(document, dict):
        raise ValueError("Invalid configuration format")
    return document


def read_config(files, readable):
    """Return a CI file with all that it includes. `readable` has other projects' files, by path."""
    own, config = _load(files[".gitlab-ci.yml"]), {}
    for include in own.get("include", []):
        if "project" in include:
            if include["project"] not in readable:
                raise ValueError(f"Project `{include['project']}` not found or access denied!")
            config |= _load(readable[include["project"]][include["file"]])
        elif include["local"] in files:
            config |= _load(files[include["local"]])
        else:
            raise ValueError(f"Local file `{include['local']}` does not exist!")
    return _deep_merge(config, own)


def specs(config):
    """Return every job of a CI file by its name, whatever its rules say."""
    names = [name for name in config if name not in KEYWORDS and not name.startswith(".")]
    return {name: {**config.get("default", {}), **_extended(config, name)} for name in names}


def plan(config, variables):
    """Return (name, spec, variables, stage) for each job, in the order of the stages."""
    if _by_rules(config.get("workflow", {}), variables) is None:
        return []
    stages = [".pre", *config.get("stages", ["build", "test", "deploy"]), ".post"]
    ruled = {name: _by_rules(spec, variables) for name, spec in specs(config).items()}
    chosen, jobs = {name: spec for name, spec in ruled.items() if spec}, []
    for name, spec in chosen.items():
        for absent in _needs(spec).keys() - chosen.keys():
            raise ValueError(f"'{name}' job needs '{absent}' job, which is not in the pipeline")
        total = spec.get("parallel")
        for index in range(1, (total or 1) + 1):
            title = f"{name} {index}/{total}" if total else name
            given = {**config.get("variables", {}), **spec.get("variables", {}), **variables}
            given |= {"CI_NODE_INDEX": str(index)} if total else {}
            given |= {"CI_NODE_TOTAL": str(total or 1), "CI_JOB_NAME": title}
            given["CI_JOB_NAME_SLUG"] = re.sub(r"[^a-z0-9]", "-", title.lower())
            jobs.append((title, spec, given, stages.index(spec.get("stage", "test"))))
    jobs.sort(key=lambda job: job[3])
    return jobs if any(0 < job[3] < len(stages) - 1 for job in jobs) else []


def _extended(config, name):
    spec = config[name]
    return _deep_merge(_extended(config, spec["extends"]), spec) if "extends" in spec else spec


def _needs(spec):
    listed = [need if isinstance(need, dict) else {"job": need} for need in spec.get("needs", [])]
    return {need["job"]: need.get("artifacts", True) for need in listed}


def cache_key(job, files):
    """Return the key of a job's cache before GitLab adds its suffix, or None if it has no cache."""
    if not job.spec.get("cache"):
        return None
    key = job.spec["cache"].get("key", "default")
    if isinstance(key, dict):
        texts = repr([files.get(name) for name in key["files"]])
        key = f"{key['prefix']}-{hashlib.sha1(texts.encode()).hexdigest()}"
    return _expand(key, job.variables)


def cache_policy(job):
    """Return `pull`, `push` or `pull-push`. A variable that is not set gives the last."""
    return _expand(job.spec["cache"].get("policy", ""), job.variables) or "pull-push"


def _expand(text, variables):
    return re.sub(r"\$(\w+)", lambda found: variables.get(found[1], ""), text)


def _deep_merge(base, over):
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return {**base, **{key: _deep_merge(base.get(key), value) for key, value in over.items()}}


def _by_rules(spec, variables):
    if "rules" not in spec:
        return spec
    for rule in spec["rules"]:
        if "if" not in rule or holds(rule["if"], variables):
            when = rule.get("when", "on_success")
            own = {**spec.get("variables", {}), **rule.get("variables", {})}
            return None if when == "never" else {**spec, "when": when, "variables": own}
    return None


def holds(expression, variables):
    tokens = TOKEN.findall(expression)
    if TOKEN.sub("", expression).strip():
        raise ValueError(f"invalid expression syntax: {expression}")

    def value(token):
        return variables.get(token[1:]) if token[0] == "$" else token[1:-1]

    def chain(operand, operator, combine):
        results = [operand()]
        while tokens[:1] == [operator]:
            tokens.pop(0)
            results.append(operand())
        return combine(results)

    def either():
        return chain(lambda: chain(comparison, "&&", all), "||", any)

    def comparison():
        if (token := tokens.pop(0)) == "(":
            return (either(), tokens.pop(0))[0]
        if not tokens or tokens[0] in ("&&", "||", ")"):
            return bool(value(token))
        operator, left, right = tokens.pop(0), value(token), value(tokens.pop(0))
        found = re.search(right, left or "") if "~" in operator else left == right
        return bool(found) == (operator[0] == "=")

    return either()


def as_a_runner_would(lines):
    """Return the command for a job's script, whose pipe may lose the exit code to bash."""
    script = shlex.quote("\n".join(lines))
    return ["bash", "-eo", "pipefail", "-c", f": | eval {script}\nexit 0"]


def shell_runner(repo, folder, environ):
    """Return a runner that really runs a job's `script`, in a fresh checkout and in `environ`."""

    def run(pipeline, job):
        if not folder.exists():
            subprocess.run(["git", "init", "-q", folder], check=True)
        for args in (
            ["fetch", "-q", repo.folder, pipeline.sha],
            ["checkout", "-qf", "--detach", pipeline.sha],
            ["clean", "-qfdx", "-e", ".harness/envs"],
        ):
            subprocess.run(["git", "-C", folder, *args], check=True)
        for other in pipeline.sources(job):
            for path, data in other.artifacts.items():
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(data)
        # The rest of `before_script` would install the harness, which is here already.
        before = [line for line in job.spec.get("before_script", []) if "harness_out" in line]
        done = subprocess.run(
            as_a_runner_would([*before, *job.spec["script"]]),
            cwd=folder,
            env={**environ, **job.variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        kept = [
            file
            for path in job.spec.get("artifacts", {}).get("paths", [])
            for file in (folder / path).rglob("*")
            if file.is_file()
        ]
        artifacts = {str(file.relative_to(folder)): file.read_bytes() for file in kept}
        return Exit(done.returncode, output=done.stdout, artifacts=artifacts)

    return run
