"""Many requests through the real bot, with everything going wrong that can."""

import random
import re
from collections import Counter
from dataclasses import dataclass, field

from harness.forge.interface import Unavailable
from tests.support.forge.runners import REPORT, Exit
from tests.support.forge.server import Reply

#: The mix of requests. A `pair` and a `conflict` each come as two, of which only one can land.
MIX = {"good": 70, "bad": 6, "mended": 5, "swapped": 5, "withdrawn": 4, "pair": 3, "conflict": 4}
#: The seconds that GitHub may take to list the run of a dispatch.
RUN_DELAYS = (0, 0, 5, 100)


class Killed(BaseException):
    pass


@dataclass
class Simulation:
    """Rounds in which people act, the bot polls and runners work, with each landing checked."""

    scene: object
    seed: int
    count: int = 200
    #: The chances of an error and of a kill at each call, and of a bad runner for each job.
    errors: float = 0.01
    kills: float = 0.003
    bad_runners: float = 0.15
    kinds: dict = field(default_factory=dict)
    rivals: list = field(default_factory=list)
    #: The commits that may land, by request, and those that may not since an `r-`.
    approved: dict = field(default_factory=dict)
    events: Counter = field(default_factory=Counter)
    dying: bool = False

    def run(self):
        scene, self.random, self.later = self.scene, random.Random(self.seed), []
        self.checked, quiet = 0, 0
        scene.intercept = self.intercept
        while quiet < 6:
            self.events["rounds"] += 1
            assert self.events["rounds"] < 20 * self.count, "the queue is stuck"
            busy = len(scene.requests) < self.count or self.later or scene.running()
            before = scene.head("bors/state")
            self.people_act()
            if scene.name == "github":
                scene.run_delay = self.random.choice(RUN_DELAYS)
            clean = self.poll()
            self.check_landings()
            for pipeline in scene.running():
                if self.random.random() < 0.02:
                    self.events["cancelled pipelines"] += 1
                    scene.cancel(pipeline)
                elif self.random.random() < 0.8:
                    scene.run(pipeline, self.runner)
            scene.tick(60 if busy else 1200)
            quiet = quiet + clean if not busy and before == scene.head("bors/state") else 0
        self.check_end()
        return self

    def people_act(self):
        scene, chance = self.scene, self.random.random
        due, self.later = self.later, []
        for action in due:
            if chance() < 0.5:
                action()
            else:
                self.later.append(action)
        for _ in range(self.random.choice([0, 1, 1, 2, 3])):
            if len(scene.requests) < self.count:
                self.arrive()
        if len(scene.requests) < self.count and chance() < 0.04:
            self.events["direct pushes"] += 1
            scene.commit("main", {f"direct{scene.now}": "good"})
        for iid, request in scene.requests.items():
            if request.state == "opened" and "only after" in request.notes[-1].body:
                scene.say(iid, "bors retry")

    def arrive(self):
        scene, number = self.scene, len(self.scene.requests) + 1
        [kind] = self.random.choices(list(MIX), MIX.values())
        if kind in ("pair", "conflict") and number < self.count:
            first = {f"f{number}": f"clash {number}" if kind == "pair" else "mine"}
            second = {f"g{number}": f"clash {number}"} if kind == "pair" else {f"f{number}": "no"}
            self.rivals.append([self.submit(first, kind), self.submit(second, kind)])
        elif kind in ("bad", "mended"):
            iid = self.submit({f"f{number}": "bad"}, kind)
            if kind == "mended":
                self.later.append(lambda: self.mend(iid))
        else:
            iid = self.submit({f"f{number}": "good"}, "good")
            if kind in ("swapped", "withdrawn"):
                self.later.append(lambda: self.take_back(iid, kind))
            if self.random.random() < 0.1:
                scene.say(iid, "bors try", "developer")

    def submit(self, changes, kind):
        iid = self.scene.open(changes)
        self.kinds[iid] = kind
        self.approve(iid, self.random.choices(["", " p=5", " single"], [90, 6, 4])[0])
        return iid

    def approve(self, iid, more=""):
        self.scene.say(iid, f"bors r+{more}")
        self.approved[iid] = self.scene.requests[iid].sha

    def mend(self, iid):
        self.scene.push(iid, {f"f{iid}": "good"})
        self.approve(iid)

    def take_back(self, iid, kind):
        """Withdraw an approval, or swap its commit for one that passes but was never reviewed."""
        if self.scene.requests[iid].state != "opened":
            return
        self.kinds[iid], self.approved[iid] = kind, None
        if kind == "swapped":
            self.scene.push(iid, {f"f{iid}": "unreviewed"})
            self.scene.say(iid, "bors r+", "author")
        else:
            self.scene.say(iid, "bors r-")

    def runner(self, pipeline, job):
        if job.name != REPORT and self.random.random() < self.bad_runners:
            self.events["bad runners"] += 1
            return self.random.choice([Exit(3), Exit(1, "runner_system_failure")])
        return self.scene.by_files(pipeline, job)

    def intercept(self, method, path, act):
        """Fail some calls, half of them after they have taken effect."""
        roll = self.random.random()
        is_write = method != "GET" and "upload-pack" not in path
        if roll >= (self.errors + self.kills) * (4 if is_write else 1) and not self.dying:
            return act()
        if not self.dying and self.random.random() < 0.5:
            act()
        if self.dying or self.random.random() < self.kills / (self.errors + self.kills):
            return self.kill()
        self.events["API errors"] += 1
        return self.random.choice([Reply(500, {}), Reply(502, {}), None])

    def kill(self):
        """Kill the bot. Over HTTP, the server refuses it until it has been replaced."""
        self.dying = True
        if self.scene.folder is None:
            raise Killed
        return Reply(401, {})

    def poll(self):
        clean = False
        try:
            problems = self.scene.bot.poll()
            assert self.dying or all(isinstance(one, Unavailable) for one in problems), problems
            clean = not problems
        except (Killed, Unavailable):
            pass
        except Exception:
            if not self.dying:
                raise
        if self.dying:
            self.events["kills"] += 1
            self.dying = False
            self.scene.restart()
        return clean

    def check_landings(self):
        scene = self.scene
        for user, old, new in scene.moves[self.checked :]:
            if user == "bot":
                base, *heads = scene.repo.parents(new)
                assert base == old, "the target did not fast-forward to what was tested"
                assert set(heads) <= set(self.approved.values()), "an unapproved commit landed"
                # A build has a second pipeline only if its first was late to appear.
                own = [p for p in scene.builds("bors/staging/") if p.sha == new]
                tested = next((p for p in own if p.status == "success"), own[0])
                assert {job.status for job in tested.jobs} == {"success"} == {tested.status}
                self.events["landings"] += 1
        self.checked = len(scene.moves)

    def check_end(self):
        scene, merged = self.scene, set(self.scene.merged())
        for iid, kind in self.kinds.items():
            answers = scene.answers(iid)
            keys = [re.search(r"harness-bot (\S+)", body)[1] for body in answers]
            assert len(keys) == len(set(keys)), f"request {iid} got a comment twice"
            assert sum("**Landed**" in body for body in answers) == (iid in merged), (iid, answers)
            if kind not in ("pair", "conflict"):
                assert (iid in merged) == (kind in ("good", "mended")), (iid, kind, answers)
            if kind in ("good", "swapped", "withdrawn"):
                assert not any("Build failed" in body for body in answers), (
                    f"request {iid} was blamed"
                )
        red = {str(pipeline.id) for pipeline in scene.pipelines if scene.is_bad(pipeline.sha)}
        for body in (body for iid in self.kinds for body in scene.answers(iid)):
            if re.match(r"\*\*(Try|Build) failed|The batch", body):
                assert re.search(r"/(?:pipelines|runs)/(\d+)", body)[1] in red, (
                    "a runner's fault counted"
                )
        assert not scene.repeated_builds(), "a build was started twice"
        assert all(len(merged.intersection(rivals)) == 1 for rivals in self.rivals)
        builds = scene.builds()
        self.events.update(merged=len(merged), pipelines=len(scene.builds("bors/staging/")))
        self.events["second runs of late ones"] = len(builds) - len({p.ref for p in builds})


def pipelines_for_a_full_queue(scene, seed, count=200, share_bad=0.05):
    """Return how many pipelines empty a full queue. One request at a time would need `count`."""
    bad = set(random.Random(seed).sample(range(1, count + 1), round(count * share_bad)))
    scene.use_own_token()  # GitHub allows the default token too few calls to read them in one poll.
    scene.approve(*({f"f{n}": "bad" if n in bad else "good"} for n in range(1, count + 1)))
    scene.poll()
    while scene.running():
        scene.tick(600)
        scene.finish()
    assert set(scene.merged()) == set(scene.requests) - bad
    return len(scene.builds())
